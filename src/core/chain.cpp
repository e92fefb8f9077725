#include "core/chain.h"

#include <cmath>
#include <stdexcept>
#include <utility>

namespace saltus {
namespace {

Matrix symmetric_power(const Matrix& symmetric, double power) {
  const Spectrum parts = spectrum(symmetric);
  const Vector values = parts.values.array().pow(power);
  return tcrossprod(parts.vectors * values.asDiagonal(), parts.vectors);
}

// Orthonormal columns that span those of x, leaving out directions that are lost in rounding.
Matrix spanning_basis(const Matrix& x) {
  if (x.rows() <= x.cols()) return Matrix::Identity(x.rows(), x.rows());
  const Spectrum parts = spectrum(crossprod(x, x));
  const Eigen::Index rank = (parts.values.array() > 1e-10 * parts.values[0]).count();
  const Vector scales = parts.values.head(rank).cwiseSqrt().cwiseInverse();
  return product(x, parts.vectors.leftCols(rank) * scales.asDiagonal());
}

// The covariance of the columns, shrunk towards the identity as if by a few more of them.
Matrix shrunk_covariance(Matrix columns) {
  constexpr double kPriorDraws = 10;
  const Vector mean = columns.rowwise().mean();
  columns.colwise() -= mean;
  Matrix sum = tcrossprod(columns, columns);
  sum.diagonal().array() += kPriorDraws;
  return sum / (columns.cols() + kPriorDraws);
}

}  // namespace

StepSize::StepSize(double initial, double target)
    : target_(target), anchor_(std::log(initial)), log_step_(anchor_), log_average_(anchor_) {}

void StepSize::learn(double acceptance) {
  constexpr double kShrinkage = 0.2;
  constexpr double kDelay = 10;
  ++count_;
  shortfall_ += (target_ - acceptance - shortfall_) / (count_ + kDelay);
  log_step_ = anchor_ - std::sqrt(count_) * shortfall_ / kShrinkage;
  log_average_ += std::pow(count_, -0.75) * (log_step_ - log_average_);
}

double StepSize::current() const { return std::exp(log_step_); }
double StepSize::settled() const { return std::exp(log_average_); }

Chain::Chain(Objective objective, Region region, Vector centre, Matrix scale,
             const ChainOptions& options, Rng rng)
    : objective_(std::move(objective)),
      region_(std::move(region)),
      centre_(std::move(centre)),
      scale_(std::move(scale)),
      options_(options),
      rng_(rng),
      x_(centre_.size()),
      x_gradient_(centre_.size()),
      nuts_([this](const Vector& y, Vector& gradient) { return whitened(y, gradient); },
            static_cast<int>(centre_.size()), options.max_depth),
      step_size_(std::pow(centre_.size(), -0.25), options.target_acceptance),
      window_positions_(centre_.size(), options.warmup),
      window_gradients_(centre_.size(), options.warmup),
      draws_(centre_.size(), options.draws) {
  Vector start(centre_.size());
  for (Eigen::Index i = 0; i < start.size(); ++i) start[i] = rng_.normal();
  for (int attempt = 0; !nuts_.move_to(start) || (!keep_to_region() && attempt < 10); ++attempt) {
    if (attempt == 50) throw std::runtime_error("no starting point has a finite density.");
    start /= 2;
  }
}

double Chain::whitened(const Vector& y, Vector& gradient) {
  x_ = centre_;
  x_.noalias() += scale_ * y;
  const double value = objective_(x_, x_gradient_);
  gradient.noalias() = scale_.transpose() * x_gradient_;
  return value;
}

// Leaves the position in x_, and says whether it is in the region.
bool Chain::keep_to_region() {
  x_ = centre_;
  x_.noalias() += scale_ * nuts_.position();
  if (region_(x_)) {
    last_inside_ = nuts_.position();
  } else if (last_inside_.size() > 0) {
    nuts_.move_to(last_inside_);
  }
  return last_inside_.size() > 0;
}

bool Chain::advance() {
  constexpr int kLeapfrogsPerCall = 8;
  const bool warming = iteration_ < options_.warmup;
  const double step = warming ? step_size_.current() : step_size_.settled();
  for (int i = 0; i < kLeapfrogsPerCall; ++i) {
    if (!nuts_.advance(step, rng_)) continue;
    keep_to_region();
    if (warming) {
      adapt();
    } else {
      draws_.col(iteration_ - options_.warmup) = x_;
      transitions_.push_back(nuts_.transition());
    }
    ++iteration_;
    return true;
  }
  return false;
}

// The metric is learnt in two windows, which end at 25% and 70% of the warm-up.
void Chain::adapt() {
  step_size_.learn(nuts_.transition().acceptance);
  const int length = options_.warmup;
  if (iteration_ < length / 20) return;
  window_positions_.col(window_size_) = nuts_.position();
  window_gradients_.col(window_size_++) = nuts_.gradient();
  if (iteration_ == length / 4 || iteration_ == 7 * length / 10) {
    update_metric();
    window_size_ = 0;
    step_size_ = StepSize(step_size_.settled(), options_.target_acceptance);
  }
}

// The new covariance M solves M G M = C, where C and G are the covariances of the positions and of
// the gradients. For a normal density the sampling errors of C and G cancel, so a short window
// leaves a good metric as it was. M is the identity outside the span of the window, so a model
// with many parameters is solved within that span.
void Chain::update_metric() {
  Matrix window(centre_.size(), 2 * window_size_);
  window << window_positions_.leftCols(window_size_), window_gradients_.leftCols(window_size_);
  const Matrix basis = spanning_basis(window);
  window = crossprod(basis, window);
  const Matrix root = symmetric_power(shrunk_covariance(window.leftCols(window_size_)), 0.5);
  const Matrix gradients = shrunk_covariance(window.rightCols(window_size_));
  Matrix change = product(root, symmetric_power(product(root, product(gradients, root)), -0.25));
  if (!change.allFinite()) return;
  change.diagonal().array() -= 1;
  centre_ += scale_ * nuts_.position();
  scale_ += tcrossprod(product(product(scale_, basis), change), basis);
  last_inside_.setZero();
  nuts_.move_to(Vector::Zero(centre_.size()));
}

}  // namespace saltus
