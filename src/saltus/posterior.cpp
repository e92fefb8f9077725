#include "saltus/posterior.h"

#include <algorithm>
#include <cmath>

#include "core/special.h"

namespace saltus::stages {

Coordinates::Coordinates(const Specification& specification) : parameters_(specification.shape) {
  add_item_parts(specification, parts_);
  add_class_parts(specification, parts_);
  add_covariance_parts(specification, parts_);
  for (const auto& part : parts_) size_ += part->size();
  std::fill(parameters_.slope.begin(), parameters_.slope.end(), 1.0);
}

const Parameters& Coordinates::constrain(const double* x) {
  for (const auto& part : parts_) {
    part->constrain(x, parameters_);
    x += part->size();
  }
  return parameters_;
}

double Coordinates::differentiate(const double* x, Parameters& slopes, double* gradient) {
  double log_prior = 0;
  for (const auto& part : parts_) {
    log_prior += part->differentiate(x, parameters_, slopes, gradient);
    x += part->size();
    gradient += part->size();
  }
  return log_prior;
}

Vector Coordinates::approximate(const Parameters& parameters) const {
  Vector x(size_);
  double* next = x.data();
  for (const auto& part : parts_) {
    part->approximate(parameters, next);
    next += part->size();
  }
  return x;
}

Posterior::Posterior(const Specification& specification, const Cells& cells,
                     const Integration& settings)
    : coordinates_(specification),
      likelihood_(specification.shape, cells, settings),
      slopes_(specification.shape) {}

double Posterior::operator()(const Vector& x, Vector& gradient) {
  const Parameters& parameters = coordinates_.constrain(x.data());
  const double log_likelihood = likelihood_.forward(parameters);
  if (!std::isfinite(log_likelihood)) return kInfinity;
  likelihood_.backward(parameters, slopes_);
  const double log_prior = coordinates_.differentiate(x.data(), slopes_, gradient.data());
  gradient = -gradient;
  return std::isfinite(log_prior + gradient.sum()) ? -log_likelihood - log_prior : kInfinity;
}

double Posterior::log_likelihood(const Vector& x) {
  return likelihood_.forward(coordinates_.constrain(x.data()));
}

Objective make_objective(const Specification& specification, const Cells& cells,
                         const Integration& settings) {
  const auto posterior = std::make_shared<Posterior>(specification, cells, settings);
  return [posterior](const Vector& x, Vector& gradient) { return (*posterior)(x, gradient); };
}

}  // namespace saltus::stages
