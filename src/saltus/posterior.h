#ifndef SALTUS_SALTUS_POSTERIOR_H
#define SALTUS_SALTUS_POSTERIOR_H

#include <optional>

#include "core/optimise.h"
#include "saltus/coordinates.h"
#include "saltus/likelihood.h"
#include "saltus/penalty.h"

namespace saltus::stages {

// The values on which terms can be constrained: the blocks of Parameters end to end, with each
// class's SDs and correlations in place of its factor, and then the logit of each class's share.
Vector report(const Shape& shape, Parameters parameters);

// All the parts of a model's coordinates, end to end, less those that constraints determine.
class Coordinates {
 public:
  explicit Coordinates(const Specification& specification);
  Coordinates(const Coordinates&) = delete;
  Coordinates& operator=(const Coordinates&) = delete;

  int size() const { return chart_ ? chart_->size() : size_; }
  const Parameters& constrain(const double* x);

  // After constrain(): the log prior, and the gradient of the log posterior from `slopes`. The
  // prior is not finite where the constraints cannot be met.
  double differentiate(const double* x, Parameters& slopes, double* gradient);

  // The coordinates nearest `parameters`, after they have been moved to meet `wanted`.
  Vector approximate(const Parameters& parameters, const Constraints& wanted = {});

 private:
  const Parameters& constrain_all(const double* x);
  double differentiate_all(const double* x, Parameters& slopes, double* gradient);

  Parts parts_;
  int size_ = 0;
  Parameters parameters_;
  Report report_;
  std::optional<Chart> chart_;
  Chart::Place place_;
};

// Minus the log posterior over the coordinates; under a flat prior, minus the log-likelihood
// and the Penalty.
// It holds scratch space, so each task needs its own.
class Posterior {
 public:
  Posterior(const Specification& specification, const Cells& cells, const Integration& settings);

  double operator()(const Vector& x, Vector& gradient);
  double log_likelihood(const Vector& x);

  // Of one step of a chain at x; see Likelihood.
  double work(const Vector& x);

 private:
  Coordinates coordinates_;
  Likelihood likelihood_;
  Penalty penalty_;
  Parameters slopes_;
};

// An objective that owns its Posterior.
Objective make_objective(const Specification& specification, const Cells& cells,
                         const Integration& settings);

}  // namespace saltus::stages

#endif
