#ifndef SALTUS_SALTUS_LIKELIHOOD_H
#define SALTUS_SALTUS_LIKELIHOOD_H

#include <memory>
#include <vector>

#include "saltus/integral.h"

namespace saltus::stages {

// The marginal likelihood. With t_hk a person's score on item group h in dimension k,
//
//   P(y) = exp(-sum of the difficulties of the steps passed) sum_g P(g) exp(sum_hk tau_ghk t_hk)
//   J_g
//
// The first factor needs only item totals; the sum is the same for all persons of a cell.
class Likelihood {
 public:
  Likelihood(const Shape& shape, const Cells& cells, const Integration& settings);

  // The log-likelihood; minus infinity if the parameters are out of bounds.
  double forward(const Parameters& parameters);

  // After forward(): overwrites `gradient`.
  void backward(const Parameters& parameters, Parameters& gradient);

  // After forward(), by cell: the log of the sum over classes, and P(g | y).
  const double* cell_logs() const { return values_of(cell_logs_.data()); }
  const double* class_posterior(int g) const { return values_of(&posterior_[g * width_]); }

  // After forward(): the mean and variance of trait k less its prior mean, given class g, by joint.
  void moments(const Parameters& parameters, int g, int k, Doubles& mean, Doubles& variance) {
    integrals_[g]->moments(parameters, k, mean, variance);
  }

  // After forward(): the standard error that sampling leaves in the log-likelihood.
  double error() const;

  // After forward(): roughly the operations on packs that one gradient takes.
  double work() const;

 private:
  SALTUS_INLINE void set_class_priors(const Parameters& parameters);
  SALTUS_INLINE void add_class_terms(const Parameters& parameters, int g);
  SALTUS_INLINE void differentiate_class(int g, Parameters& gradient);

  const Shape& shape_;
  const Cells& cells_;
  bool simd_;
  int width_;        // packs over the cells
  int prior_width_;  // the same, or one when no covariate makes the priors differ
  std::vector<std::unique_ptr<Integral>> integrals_;
  Packs by_joint_;
  Packs log_prior_;  // class, cell
  Packs prior_;      // class, cell
  Packs posterior_;  // class, cell
  Packs cell_logs_;
  Packs persons_;  // of one class, by cell
};

}  // namespace saltus::stages

#endif
