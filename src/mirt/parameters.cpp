#include "mirt/parameters.h"

#include <cmath>
#include <utility>

#include "core/special.h"
#include "mirt/correlations.h"

namespace saltus::mirt {
namespace {

constexpr double kTiedScale = 2.5;  // puts a tied slope on about the scale of a loading
constexpr double kLeastSlack = 5e-4;

bool is_guess(const Item& item, int c) { return item.kind == Kind::kGuessing && c > item.first; }

double pair_product(const Estimate& estimate, int k) {
  return square(estimate.slopes.row(k).sum()) - estimate.slopes.row(k).squaredNorm();
}

}  // namespace

Parameters::Parameters(const std::vector<Item>& items, Model model, const Constraints& constraints)
    : items_(items),
      model_(std::move(model)),
      traits_(static_cast<int>(model_.index.rows())),
      uses_(model_.index.maxCoeff() + 1, 0),
      first_intercept_(static_cast<int>(uses_.size())),
      first_angle_(first_intercept_ + items.back().end()),
      size_(first_angle_ +
            (traits_ - model_.independent) * (traits_ - model_.independent - 1) / 2) {
  for (Eigen::Index cell = 0; cell < model_.index.size(); ++cell) {
    if (model_.index(cell) >= 0) ++uses_[model_.index(cell)];
  }
  if (constraints.targets.size() == 0) return;
  Vector reference(size_);
  for (int p = 0; p < size_; ++p)
    reference[p] = (0.4 + 0.1 * std::sin(p)) / (p < first_intercept_ ? std::sqrt(traits_) : 1);
  // The report outlives this object's address, so it has a copy of its own.
  const Report report = [plain = *this](const Vector& x) {
    return plain.values(plain.unpack_all(x).estimate);
  };
  chart_.emplace(report, constraints, reference);
}

Vector Parameters::pack(const Estimate& estimate, const Constraints& wanted) const {
  const Report report = [&](const Vector& x) { return values(unpack_all(x).estimate); };
  const Vector x = approach(report, wanted, pack_all(estimate));
  return chart_ ? chart_->reduce(x) : x;
}

Parameters::State Parameters::unpack(const Vector& x) const {
  if (!chart_) return unpack_all(x);
  const Chart::Place place = chart_->expand(x);
  State state = unpack_all(place.x);
  state.valid = state.valid && place.valid;
  state.place = place;
  return state;
}

Vector Parameters::pack_all(const Estimate& estimate) const {
  Vector x = Vector::Zero(size_);
  for (int j = 0; j < model_.index.cols(); ++j) {
    const double scale = std::sqrt(square(kLogit) + estimate.slopes.col(j).squaredNorm());
    for (int k = 0; k < traits_; ++k) {
      const int p = model_.index(k, j);
      if (p < 0) continue;
      const bool pair = model_.folded.row(k).any();
      const double slope = pair ? std::copysign(estimate.slopes(k, j), pair_product(estimate, k))
                                : estimate.slopes(k, j);
      x[p] += slope / (tied(k, j) ? kTiedScale * uses_[p] : scale);
    }
    for (int c = items_[j].first; c < items_[j].end(); ++c) {
      const double value = estimate.intercepts[c];
      x[first_intercept_ + c] = is_guess(items_[j], c) ? guess_angle(value) : value / scale;
    }
  }
  for (int r = model_.independent + 1, p = first_angle_; p < size_; ++r) {
    for (int c = model_.independent; c < r; ++c) {
      const double partial = estimate.root(r, c) / estimate.root.row(r).tail(traits_ - c).norm();
      x[p++] = correlation_angle(partial);
    }
  }
  return x;
}

Parameters::State Parameters::unpack_all(const Vector& x) const {
  const auto items = static_cast<int>(items_.size());
  State state{x,
              {Matrix::Zero(traits_, items), Vector(first_angle_ - first_intercept_),
               Matrix::Identity(traits_, traits_)},
              Vector(items),
              Vector(items),
              true,
              {}};
  for (int j = 0; j < items; ++j) state.valid = unpack_item(j, state) && state.valid;
  unpack_root(state);
  return state;
}

Vector Parameters::loosen(const Vector& x) const {
  Estimate estimate = unpack(x).estimate;
  for (int k = 0; k < traits_; ++k) {
    auto slopes = estimate.slopes.row(k);
    if (slopes.cwiseAbs().maxCoeff() >= 0.1) continue;
    slopes.array() += 1e-9 * (model_.index.row(k).array() >= 0).cast<double>();
    slopes *= 0.2 / slopes.cwiseAbs().maxCoeff();
  }
  for (const Item& item : items_) {
    double& last = estimate.intercepts[item.end() - 1];
    if (item.kind == Kind::kGuessing) last = std::max(last, 0.01);
  }
  if (estimate.root.diagonal().minCoeff() < 0.1) shrink_root(estimate.root, 0.98);
  return pack(estimate);
}

bool Parameters::flip_collapsed_pairs(Vector& x) const {
  bool flipped = false;
  Vector all = unpack(x).x;
  for (Eigen::Index cell = 0; cell < model_.index.size(); ++cell) {
    if (model_.folded(cell) == 0) continue;
    double& size = all[model_.index(cell)];
    if (kTiedScale * std::abs(size) >= 0.15) continue;
    size = -std::copysign(0.3 / kTiedScale, size);
    flipped = true;
  }
  if (flipped) x = chart_ ? chart_->reduce(all) : all;
  return flipped;
}

// With tied slopes t and untied loadings l, the scale is sqrt((1.702^2 + |t|^2) / (1 - |l|^2)).
bool Parameters::unpack_item(int j, State& state) const {
  auto slopes = state.estimate.slopes.col(j);
  double slack = 1;
  for (int k = 0; k < traits_; ++k) {
    const int p = model_.index(k, j);
    if (p < 0) continue;
    if (tied(k, j)) {
      slopes[k] = kTiedScale * tied_sign(k, j, state.x[p]) * state.x[p];
    } else {
      slack -= square(state.x[p]);
    }
  }
  bool valid = slack > kLeastSlack;
  state.slack[j] = std::max(slack, kLeastSlack);
  const double scale = std::sqrt((square(kLogit) + slopes.squaredNorm()) / state.slack[j]);
  state.scale[j] = scale;
  for (int k = 0; k < traits_; ++k) {
    if (model_.index(k, j) >= 0 && !tied(k, j)) slopes[k] = scale * state.x[model_.index(k, j)];
  }
  const Item& item = items_[j];
  Vector& intercepts = state.estimate.intercepts;
  for (int c = item.first; c < item.end(); ++c) {
    const double x = state.x[first_intercept_ + c];
    intercepts[c] = is_guess(item, c) ? guess_at(x) : scale * x;
    if (item.kind == Kind::kGraded && c > item.first) {
      valid = valid && intercepts[c] < intercepts[c - 1];
    }
  }
  return valid;
}

// Each entry of a row of C takes the share rho of the length that the earlier ones left.
void Parameters::unpack_root(State& state) const {
  for (int r = model_.independent + 1, p = first_angle_; p < size_; ++r) {
    double left = 1;
    for (int c = model_.independent; c < r; ++c) {
      const double rho = kMostCorrelation * std::sin(state.x[p++]);
      state.estimate.root(r, c) = rho * left;
      left *= std::sqrt(1 - rho * rho);
    }
    state.estimate.root(r, r) = left;
  }
}

// The engine's slopes are B = C'A, so a gradient G for B is CG for A and AG' for C.
Vector Parameters::pull_back(const State& state, const double* gradient) const {
  Vector out = Vector::Zero(size_);
  const double* intercepts = gradient + state.estimate.slopes.size();
  Matrix turned;
  if (size_ > first_angle_) {
    const Matrix by_item = Eigen::Map<const Matrix>(gradient, traits_, model_.index.cols());
    pull_back_root(state, tcrossprod(state.estimate.slopes, by_item), out);
    turned = product(state.estimate.root, by_item);
    gradient = turned.data();
  }
  for (int j = 0; j < model_.index.cols(); ++j) {
    pull_back_item(state, j, gradient + j * traits_, intercepts, out);
  }
  return to_free(state, out);
}

void Parameters::pull_back_item(const State& state, int j, const double* slopes,
                                const double* intercepts, Vector& out) const {
  const double scale = state.scale[j];
  double by_scale = 0;
  for (int c = items_[j].first; c < items_[j].end(); ++c) {
    const double x = state.x[first_intercept_ + c];
    const bool guess = is_guess(items_[j], c);
    out[first_intercept_ + c] = intercepts[c] * (guess ? guess_rate(x) : scale);
    if (!guess) by_scale += intercepts[c] * x;
  }
  for (int k = 0; k < traits_; ++k) {
    if (model_.index(k, j) >= 0 && !tied(k, j)) by_scale += slopes[k] * state.x[model_.index(k, j)];
  }
  by_scale /= scale * state.slack[j];
  for (int k = 0; k < traits_; ++k) {
    const int p = model_.index(k, j);
    if (p < 0) continue;
    const double total = slopes[k] + by_scale * state.estimate.slopes(k, j);
    out[p] += total * (tied(k, j) ? kTiedScale * tied_sign(k, j, state.x[p]) : scale);
  }
}

void Parameters::pull_back_root(const State& state, const Matrix& root_gradient,
                                Vector& out) const {
  const Matrix& root = state.estimate.root;
  for (int r = model_.independent + 1, p = first_angle_; p < size_; ++r) {
    double left = 1;
    for (int c = model_.independent; c < r; ++c, ++p) {
      const double rho = kMostCorrelation * std::sin(state.x[p]);
      double later = 0;
      for (int k = c + 1; k <= r; ++k) later += root_gradient(r, k) * root(r, k);
      out[p] = (root_gradient(r, c) * left - later * rho / (1 - rho * rho)) * kMostCorrelation *
               std::cos(state.x[p]);
      left *= std::sqrt(1 - rho * rho);
    }
  }
}

double Parameters::penalise(const State& state, Vector& gradient) const {
  const Point point = state.estimate.point();
  double penalty = 0;
  for (int j = 0; j < model_.index.cols(); ++j) {
    penalty += model_.penalties.on_slopes(&point.slopes(0, j), traits_, &gradient[j * traits_]);
    if (items_[j].kind != Kind::kGuessing) continue;
    const int c = items_[j].first + 1;
    penalty += model_.penalties.on_guess(point.intercepts[c], 1, gradient[point.slopes.size() + c]);
  }
  return penalty;
}

double Parameters::shrink(const State& state, Vector& gradient) const {
  const Matrix pull = model_.precision.cwiseProduct(state.estimate.slopes);
  const Vector none = Vector::Zero(first_angle_ - first_intercept_);
  Vector out = Vector::Zero(size_);
  for (int j = 0; j < pull.cols(); ++j) pull_back_item(state, j, &pull(0, j), none.data(), out);
  gradient -= to_free(state, out);
  return 0.5 * pull.cwiseProduct(state.estimate.slopes).sum();
}

// With loadings L and gradient G (items x traits), the part is LS for the skew matrix S that solves
// L'L S + S L'L = L'G - G'L. The eigenvectors of L'L uncouple that equation.
void Parameters::remove_rotation(const Vector& x, Vector& gradient) const {
  if (!model_.exploratory) return;
  const Eigen::Index items = model_.index.cols();
  Eigen::Map<Matrix> slopes(gradient.data(), items, traits_);
  const Matrix loadings = Eigen::Map<const Matrix>(x.data(), items, traits_);
  const Spectrum axes = spectrum(crossprod(loadings, loadings));
  const Matrix principal = product(loadings, axes.vectors);
  const Matrix moments = crossprod(principal, product(slopes, axes.vectors));
  Matrix skew(traits_, traits_);
  for (int r = 0; r < traits_; ++r) {
    for (int c = 0; c < traits_; ++c) {
      skew(r, c) = (moments(r, c) - moments(c, r)) / (axes.values[r] + axes.values[c] + 1e-12);
    }
  }
  slopes -= tcrossprod(product(principal, skew), axes.vectors);
}

Vector Parameters::values(const Estimate& estimate) const {
  const Matrix correlations = tcrossprod(estimate.root, estimate.root);
  Vector result(estimate.slopes.size() + size_ - first_intercept_);
  double* next = std::copy_n(estimate.slopes.data(), estimate.slopes.size(), result.data());
  next = std::copy_n(estimate.intercepts.data(), estimate.intercepts.size(), next);
  for (int r = model_.independent + 1; r < traits_; ++r) {
    next = std::copy_n(&correlations(model_.independent, r), r - model_.independent, next);
  }
  return result;
}

Matrix Parameters::jacobian(const Vector& x) const {
  constexpr double kStep = 1e-6;
  const auto moved = [&](int p, double shift) {
    return values(unpack(x + shift * Vector::Unit(size(), p)).estimate);
  };
  Matrix derivatives(model_.index.size() + size_ - first_intercept_, size());
  for (int p = 0; p < size(); ++p)
    derivatives.col(p) = (moved(p, kStep) - moved(p, -kStep)) / (2 * kStep);
  return derivatives;
}

}  // namespace saltus::mirt
