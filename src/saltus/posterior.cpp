#include "saltus/posterior.h"

#include <algorithm>
#include <cmath>

#include "core/special.h"

namespace saltus::stages {

Vector report(const Shape& shape, Parameters parameters) {
  const int size = shape.dimensions;
  Doubles shares(shape.classes);
  for (int g = 0; g < shape.classes; ++g) {
    Eigen::Map<Matrix> factor(&parameters.factor[shape.factor_at(g)], size, size);
    const Matrix by_axis = factor;
    for (int k = 0; k < size; ++k) factor.col(k) = by_axis.col(shape.axis_of[k]);
    const Vector sds = factor.colwise().norm();
    const Matrix directions = factor * sds.cwiseMax(1e-100).cwiseInverse().asDiagonal();
    factor = directions.transpose().lazyProduct(directions);
    factor.diagonal() = sds;
    shares[g] = parameters.gamma[g * shape.class_terms];
  }
  softmax(shares.data(), shape.classes);
  Doubles values;
  for (const Doubles* block : parameters.blocks())
    values.insert(values.end(), block->begin(), block->end());
  for (const double share : shares) values.push_back(logit(share));
  return Eigen::Map<Vector>(values.data(), static_cast<Eigen::Index>(values.size()));
}

Coordinates::Coordinates(const Specification& specification)
    : parameters_(specification.shape), report_([this, &specification](const Vector& x) {
        return report(specification.shape, constrain_all(x.data()));
      }) {
  add_difficulty_part(specification, parts_);
  add_slope_parts(specification, parts_);
  add_class_parts(specification, parts_);
  add_covariance_parts(specification, parts_);
  for (const auto& part : parts_) size_ += part->size();
  std::fill(parameters_.slope.begin(), parameters_.slope.end(), 1.0);
  if (!specification.constrained()) return;
  Vector reference(size_);
  for (int j = 0; j < size_; ++j) reference[j] = 0.4 + 0.1 * std::sin(j);
  chart_.emplace(report_, specification.constraints, reference);
}

const Parameters& Coordinates::constrain(const double* x) {
  if (!chart_) return constrain_all(x);
  place_ = chart_->expand(Eigen::Map<const Vector>(x, size()));
  return constrain_all(place_.x.data());
}

double Coordinates::differentiate(const double* x, Parameters& slopes, double* gradient) {
  if (!chart_) return differentiate_all(x, slopes, gradient);
  Vector all(size_);
  const double log_prior = differentiate_all(place_.x.data(), slopes, all.data());
  Eigen::Map<Vector>(gradient, size()) = chart_->pull_back(place_, all);
  return place_.valid ? log_prior : -kInfinity;
}

const Parameters& Coordinates::constrain_all(const double* x) {
  x += size_;
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
    x -= (*part)->size();
    (*part)->constrain(x, parameters_);
  }
  return parameters_;
}

double Coordinates::differentiate_all(const double* x, Parameters& slopes, double* gradient) {
  double log_prior = 0;
  for (const auto& part : parts_) {
    log_prior += part->differentiate(x, parameters_, slopes, gradient);
    x += part->size();
    gradient += part->size();
  }
  return log_prior;
}

Vector Coordinates::approximate(const Parameters& parameters, const Constraints& wanted) {
  Vector x(size_);
  double* next = x.data();
  for (const auto& part : parts_) {
    part->approximate(parameters, next);
    next += part->size();
  }
  x = approach(report_, wanted, x);
  return chart_ ? chart_->reduce(x) : x;
}

Posterior::Posterior(const Specification& specification, const Cells& cells,
                     const Integration& settings)
    : coordinates_(specification),
      likelihood_(specification.shape, cells, settings),
      penalty_(specification),
      slopes_(specification.shape) {}

double Posterior::operator()(const Vector& x, Vector& gradient) {
  const Parameters& parameters = coordinates_.constrain(x.data());
  const double log_likelihood = likelihood_.forward(parameters);
  if (!std::isfinite(log_likelihood)) return kInfinity;
  likelihood_.backward(parameters, slopes_);
  double log_prior = penalty_(parameters, slopes_);
  log_prior += coordinates_.differentiate(x.data(), slopes_, gradient.data());
  gradient = -gradient;
  return std::isfinite(log_prior + gradient.sum()) ? -log_likelihood - log_prior : kInfinity;
}

double Posterior::log_likelihood(const Vector& x) {
  return likelihood_.forward(coordinates_.constrain(x.data()));
}

double Posterior::work(const Vector& x) {
  const bool inside = std::isfinite(log_likelihood(x));
  return (inside ? likelihood_.work() : 0) + square(coordinates_.size()) + 1e4;
}

Objective make_objective(const Specification& specification, const Cells& cells,
                         const Integration& settings) {
  const auto posterior = std::make_shared<Posterior>(specification, cells, settings);
  return [posterior](const Vector& x, Vector& gradient) { return (*posterior)(x, gradient); };
}

}  // namespace saltus::stages
