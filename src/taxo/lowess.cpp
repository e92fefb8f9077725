#include "taxo/lowess.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/special.h"

namespace saltus::taxo {
namespace {

constexpr int kRobustPasses = 3;

double cube(double x) { return x * x * x; }

// Both weight functions are taken as flat this near their centre and their edge.
constexpr double kNear = 0.001;

double tricube(double u) { return u <= kNear ? 1 : u <= 1 - kNear ? cube(1 - cube(u)) : 0; }
double bisquare(double u) { return u <= kNear ? 1 : u <= 1 - kNear ? square(1 - square(u)) : 0; }

}  // namespace

const std::vector<double>& Lowess::fit(const double* x, const double* y, int n) {
  x_ = x;
  y_ = y;
  n_ = n;
  fitted_.resize(n);
  residuals_.resize(n);
  robustness_.assign(n, 1);
  smooth();
  for (int pass = 0; pass < kRobustPasses && reweight(); ++pass) smooth();
  return fitted_;
}

void Lowess::smooth() {
  const int span = std::max(2, 2 * n_ / 3);
  const double skip = 0.01 * (x_[n_ - 1] - x_[0]);
  int left = 0;
  int done = -1;
  for (int at = 0; done < n_ - 1;) {
    while (left + span < n_ && x_[at] - x_[left] > x_[left + span] - x_[at]) ++left;
    fitted_[at] = fit_at(at, std::max(x_[at] - x_[left], x_[left + span - 1] - x_[at]));
    for (int i = done + 1; i < at; ++i) {
      const double share = (x_[i] - x_[done]) / (x_[at] - x_[done]);
      fitted_[i] = share * fitted_[at] + (1 - share) * fitted_[done];
    }
    for (done = at; done + 1 < n_ && x_[done + 1] == x_[at];) fitted_[++done] = fitted_[at];
    const int reached = static_cast<int>(std::upper_bound(x_, x_ + n_, x_[at] + skip) - x_) - 1;
    at = std::max(done + 1, reached);
  }
}

// The weighted line through the cases within `radius`. It takes tied cases all or none, and falls
// back on their mean, so that their order cannot matter.
double Lowess::fit_at(int at, double radius) const {
  const double centre = x_[at];
  const auto begin = std::lower_bound(x_, x_ + n_, centre - radius) - x_;
  const auto end = std::upper_bound(x_, x_ + n_, centre + radius) - x_;
  const double per_radius = radius > 0 ? 1 / radius : 0;
  double total = 0;
  double sum_x = 0;
  double sum_y = 0;
  double sum_xx = 0;
  double sum_xy = 0;
  for (auto i = begin; i < end; ++i) {
    const double offset = x_[i] - centre;
    const double weight = tricube(std::abs(offset) * per_radius) * robustness_[i];
    total += weight;
    sum_x += weight * offset;
    sum_y += weight * y_[i];
    sum_xx += weight * offset * offset;
    sum_xy += weight * offset * y_[i];
  }
  if (total <= 0) {
    const auto [first, last] = std::equal_range(x_, x_ + n_, centre);
    return std::accumulate(y_ + (first - x_), y_ + (last - x_), 0.0) /
           static_cast<double>(last - first);
  }
  const double mean_x = sum_x / total;
  const double mean_y = sum_y / total;
  const double variance = sum_xx / total - square(mean_x);
  if (variance <= square(kNear * (x_[n_ - 1] - x_[0]))) return mean_y;
  return mean_y - mean_x * (sum_xy / total - mean_x * mean_y) / variance;
}

// Weights by residual over six median absolute residuals. False once most cases fit exactly.
bool Lowess::reweight() {
  for (int i = 0; i < n_; ++i) residuals_[i] = std::abs(y_[i] - fitted_[i]);
  const double mean = std::accumulate(residuals_.begin(), residuals_.end(), 0.0) / n_;
  const auto middle = residuals_.begin() + n_ / 2;
  std::nth_element(residuals_.begin(), middle, residuals_.end());
  const double lower = n_ % 2 == 0 ? *std::max_element(residuals_.begin(), middle) : *middle;
  const double limit = 3 * (lower + *middle);
  if (limit <= 1e-7 * mean || limit < 1e-12) return false;
  for (int i = 0; i < n_; ++i) robustness_[i] = bisquare(std::abs(y_[i] - fitted_[i]) / limit);
  return true;
}

}  // namespace saltus::taxo
