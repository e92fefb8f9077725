#include "model/chart.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "core/rank.h"
#include "core/special.h"

namespace saltus {
namespace {

using Ints = std::vector<int>;

constexpr double kMet = 1e-6;  // the largest miss of a constraint that holds

Ints all_of(Eigen::Index size) {
  Ints all(size);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Vector miss(const Report& report, const Constraints& constraints, const Vector& x) {
  return constraints.rows * report(x) - constraints.targets;
}

// Constraints x `columns`. Most coordinates move few values, so the others are skipped.
Matrix differentiate(const Report& report, const Constraints& constraints, Vector x,
                     const Ints& columns) {
  constexpr double kStep = 1e-6;
  Matrix jacobian =
      Matrix::Zero(constraints.rows.rows(), static_cast<Eigen::Index>(columns.size()));
  for (std::size_t c = 0; c < columns.size(); ++c) {
    const double centre = x[columns[c]];
    x[columns[c]] = centre + kStep;
    Vector change = report(x);
    x[columns[c]] = centre - kStep;
    change = (change - report(x)) / (2 * kStep);
    x[columns[c]] = centre;
    for (Eigen::Index v = 0; v < change.size(); ++v) {
      if (std::abs(change[v]) > 1e-8) jacobian.col(c) += change[v] * constraints.rows.col(v);
    }
  }
  return jacobian;
}

// (J'J)^-1 J' right, with a ridge that gives the shortest answer where there are many.
Matrix least_squares(const Matrix& jacobian, const Matrix& right, double ridge) {
  Matrix normal = crossprod(jacobian, jacobian);
  normal.diagonal() = normal.diagonal() * (1 + 1e-13) + Vector::Constant(normal.rows(), ridge);
  Matrix lower;
  if (!cholesky(normal, lower)) return Matrix::Constant(normal.rows(), right.cols(), std::nan(""));
  return solve_lower_transposed(lower, solve_lower(lower, crossprod(jacobian, right)));
}

// Gauss-Newton on the `columns` of x, with steps that are halved until the miss shrinks.
double descend(const Report& report, const Constraints& constraints, const Ints& columns,
               double ridge, Vector& x) {
  Vector now = miss(report, constraints, x);
  for (int step = 0; step < 100 && now.norm() > 1e-11; ++step) {
    const Vector move = least_squares(differentiate(report, constraints, x, columns), now, ridge);
    const double before = now.norm();
    Vector trial = x;
    for (double length = std::min(1.0, 2 / move.cwiseAbs().maxCoeff()), tries = 0; tries < 20;
         ++tries) {
      for (std::size_t c = 0; c < columns.size(); ++c)
        trial[columns[c]] = x[columns[c]] - length * move[c];
      const Vector next = miss(report, constraints, trial);
      if (next.norm() < before) {
        x = trial;
        now = next;
        break;
      }
      length /= 2;
    }
    if (!(now.norm() < (1 - 1e-4) * before)) break;
  }
  return now.norm();
}

}  // namespace

Vector approach(const Report& report, const Constraints& constraints, Vector x) {
  if (constraints.targets.size() == 0 || miss(report, constraints, x).norm() < 1e-9) return x;
  const Matrix jacobian = differentiate(report, constraints, x, all_of(x.size()));
  Ints moving;
  for (int j = 0; j < x.size(); ++j) {
    if (jacobian.col(j).norm() > 0) moving.push_back(j);
  }
  if (!moving.empty()) descend(report, constraints, moving, 1e-9, x);
  return x;
}

Chart::Chart(Report report, Constraints constraints, const Vector& reference)
    : report_(std::move(report)),
      constraints_(std::move(constraints)),
      reference_(approach(report_, constraints_, reference)),
      free_(all_of(reference.size())) {
  if (!constrains()) return;
  if (!holds_at(reference_)) {
    throw std::domain_error("The fixed and tied terms contradict each other, or the model.");
  }
  Vector elsewhere = reference_;
  for (Eigen::Index j = 0; j < elsewhere.size(); ++j)
    elsewhere[j] *= 0.9 + 0.05 * std::sin(j + 1.0);
  choose_pivots(differentiate(report_, constraints_, reference_, free_),
                differentiate(report_, constraints_, elsewhere, free_));
}

// Constraints that share no coordinate with a free one, directly or through others, hold once and
// for all. The rest are active, and are solved again at each point.
void Chart::choose_pivots(const Matrix& jacobian, const Matrix& elsewhere) {
  const Ints pivots = column_span(jacobian, {}, kMet).pivots;
  const Matrix links = jacobian.cwiseAbs() + elsewhere.cwiseAbs();
  Vector live = Vector::Ones(jacobian.cols());
  for (const int pivot : pivots) live[pivot] = 0;
  free_.erase(std::remove_if(free_.begin(), free_.end(), [&](int j) { return live[j] == 0; }),
              free_.end());
  for (double before = -1; live.sum() > before;) {
    before = live.sum();
    live = (live + links.transpose() * (links * live)).cwiseSign();
  }
  const Vector active = (links * live).cwiseSign();
  active_ = {Matrix(static_cast<int>(active.sum()), constraints_.rows.cols()),
             Vector(static_cast<int>(active.sum()))};
  for (int i = 0, at = 0; i < active.size(); ++i) {
    if (active[i] == 0) continue;
    active_.rows.row(at) = constraints_.rows.row(i);
    active_.targets[at++] = constraints_.targets[i];
  }
  std::copy_if(pivots.begin(), pivots.end(), std::back_inserter(pivots_),
               [&](int j) { return live[j] > 0; });
  std::copy_if(free_.begin(), free_.end(), std::back_inserter(movers_),
               [&](int j) { return links.col(j).sum() > 0; });
  if (!pivots_.empty() && (active.asDiagonal() * (jacobian - elsewhere)).norm() < 1e-7) {
    Place place{reference_, {}};
    solve(place);
    linear_slope_ = place.slope;
  }
}

bool Chart::holds_at(const Vector& x) const {
  return !constrains() || miss(report_, constraints_, x).cwiseAbs().maxCoeff() < kMet;
}

// By the implicit function theorem, the pivots' slope is -J_pivots^-1 J_movers.
bool Chart::solve(Place& place) const {
  const double left = descend(report_, active_, pivots_, 0, place.x);
  place.slope = -least_squares(differentiate(report_, active_, place.x, pivots_),
                               differentiate(report_, active_, place.x, movers_), 0);
  return left < kMet && place.slope.allFinite();
}

Vector Chart::reduce(const Vector& x) const {
  const Vector near = approach(report_, constraints_, x);
  Vector z(size());
  for (int j = 0; j < size(); ++j) z[j] = near[free_[j]];
  return z;
}

Chart::Place Chart::expand(const Vector& z) const {
  Place place{reference_, linear_slope_};
  for (int j = 0; j < size(); ++j) place.x[free_[j]] = z[j];
  if (pivots_.empty()) return place;
  if (linear_slope_.size() == 0) {
    place.valid = solve(place);
    return place;
  }
  for (std::size_t m = 0; m < movers_.size(); ++m) {
    const double move = place.x[movers_[m]] - reference_[movers_[m]];
    for (std::size_t p = 0; p < pivots_.size(); ++p)
      place.x[pivots_[p]] += place.slope(p, m) * move;
  }
  return place;
}

Vector Chart::pull_back(const Place& place, const Vector& gradient) const {
  if (!constrains()) return gradient;
  Vector total = gradient;
  for (std::size_t m = 0; m < movers_.size() && !pivots_.empty(); ++m) {
    for (std::size_t p = 0; p < pivots_.size(); ++p)
      total[movers_[m]] += place.slope(p, m) * gradient[pivots_[p]];
  }
  Vector reduced(size());
  for (int j = 0; j < size(); ++j) reduced[j] = total[free_[j]];
  return reduced;
}

Objective Chart::wrap(Objective objective) const {
  return [this, objective = std::move(objective)](const Vector& z, Vector& gradient) {
    const Place place = expand(z);
    if (!place.valid) return kInfinity;
    Vector full(place.x.size());
    const double value = objective(place.x, full);
    gradient = pull_back(place, full);
    return value;
  };
}

Matrix Chart::tangent(const Place& place) const {
  const Eigen::Index full = place.x.size();
  Matrix result(full, size());
  for (Eigen::Index j = 0; j < full; ++j) result.row(j) = pull_back(place, Vector::Unit(full, j));
  return result;
}

// The constraints bend, and the gradient across them is not 0. Differences of the quadratic
// expansion's gradient take in both.
Matrix Chart::information(const Vector& z, const Vector& gradient,
                          const Matrix& information) const {
  const Vector centre = expand(z).x;
  const Objective quadratic = wrap([&](const Vector& x, Vector& slope) {
    slope = information * (x - centre) - gradient;
    return 0.0;
  });
  return hessian(quadratic, z, 1e-4);
}

}  // namespace saltus
