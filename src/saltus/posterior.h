#ifndef SALTUS_SALTUS_POSTERIOR_H
#define SALTUS_SALTUS_POSTERIOR_H

#include "core/optimise.h"
#include "saltus/coordinates.h"
#include "saltus/likelihood.h"

namespace saltus::stages {

// All the parts of a model's coordinates, end to end.
class Coordinates {
 public:
  explicit Coordinates(const Specification& specification);

  int size() const { return size_; }
  const Parameters& constrain(const double* x);

  // After constrain(): the log prior, and the gradient of the log posterior from `slopes`.
  double differentiate(const double* x, Parameters& slopes, double* gradient);

  Vector approximate(const Parameters& parameters) const;

 private:
  Parts parts_;
  int size_ = 0;
  Parameters parameters_;
};

// Minus the log posterior over the coordinates; under a flat prior, minus the log-likelihood.
// It holds scratch space, so each task needs its own.
class Posterior {
 public:
  Posterior(const Specification& specification, const Cells& cells, const Integration& settings);

  double operator()(const Vector& x, Vector& gradient);
  double log_likelihood(const Vector& x);

 private:
  Coordinates coordinates_;
  Likelihood likelihood_;
  Parameters slopes_;
};

// An objective that owns its Posterior.
Objective make_objective(const Specification& specification, const Cells& cells,
                         const Integration& settings);

}  // namespace saltus::stages

#endif
