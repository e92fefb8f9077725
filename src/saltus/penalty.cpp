#include "saltus/penalty.h"

#include <algorithm>

#include "core/special.h"

namespace saltus::stages {
namespace {

// Flat within the limit, and normal with this SD beyond it. Both are in logits.
struct Tail {
  double limit;
  double sd;

  double operator()(double x, double& slope) const {
    const double excess = std::copysign(std::max(std::abs(x) - limit, 0.0), x) / sd;
    slope = -excess / sd;
    return -0.5 * square(excess);
  }
};

constexpr Tail kEffect{10, 2};
constexpr Tail kSpread{6, 1};

// Whether each of the `count` values from `first` on stands alone in a constraint.
std::vector<bool> fixed_values(const Constraints& constraints, std::size_t first,
                               std::size_t count) {
  std::vector<bool> fixed(count);
  for (Eigen::Index r = 0; r < constraints.targets.size(); ++r) {
    Eigen::Index column = 0;
    constraints.rows.row(r).cwiseAbs().maxCoeff(&column);
    const auto at = static_cast<std::size_t>(column);
    if ((constraints.rows.row(r).array() != 0).count() == 1 && at >= first && at < first + count)
      fixed[at - first] = true;
  }
  return fixed;
}

}  // namespace

// See report() for the order of the values.
Penalty::Penalty(const Specification& specification)
    : shape_(specification.shape), active_(specification.prior.flat), items_(shape_.dimensions) {
  for (int i = 0; i < shape_.item_count(); ++i) {
    for (const int k : shape_.items[i].dimensions) items_[k].push_back(i);
  }
  const Parameters sizes(shape_);
  std::size_t first = sizes.difficulty.size() + sizes.slope.size();
  fixed_tau_ = fixed_values(specification.constraints, first, sizes.tau.size());
  first += sizes.tau.size();
  fixed_mean_ = fixed_values(specification.constraints, first, sizes.mean.size());
  first += sizes.mean.size() + sizes.factor.size();
  fixed_gamma_ = fixed_values(specification.constraints, first, sizes.gamma.size());
}

// On `scale` times the difference between each two classes in their value `at`. A class that is far
// from all the others pays once.
double Penalty::on_differences(const Doubles& values, int at, const std::vector<bool>& fixed,
                               double scale, Doubles& slopes, double& scale_slope) const {
  const auto size = static_cast<int>(values.size());
  const int stride = size / shape_.classes;
  const double share = 1.0 / std::max(shape_.classes - 1, 1);
  double sum = 0;
  for (int g = at + stride; g < size; g += stride) {
    for (int h = at; h < g; h += stride) {
      const double gap = values[g] - values[h];
      if (std::abs(scale * gap) <= kEffect.limit || fixed[g] || fixed[h]) continue;
      double slope = 0;
      sum += share * kEffect(scale * gap, slope);
      slopes[g] += share * slope * scale;
      slopes[h] -= share * slope * scale;
      scale_slope += share * slope * gap;
    }
  }
  return sum;
}

// A trait acts through the slopes of its items. The eighth root of their mean eighth power stands
// for the steepest, and is 1 where they are equal.
double Penalty::on_trait(const Parameters& parameters, int k, Parameters& slopes) const {
  const auto count = static_cast<double>(items_[k].size());
  double power = 0;
  for (const int i : items_[k]) power += square(square(square(parameters.slope[i]))) / count;
  const double scale = std::sqrt(std::sqrt(std::sqrt(power)));
  double scale_slope = 0;
  double sum = on_differences(parameters.mean, k, fixed_mean_, scale, slopes.mean, scale_slope);
  double slope = 0;
  const double share = shape_.equal_covariance ? 1.0 / shape_.classes : 1;
  for (int g = 0; g < shape_.classes; ++g) {
    const int row = shape_.row_at(g, k);
    const double sd = Eigen::Map<const Vector>(&parameters.factor[row], shape_.dimensions).norm();
    if (scale * sd <= kSpread.limit) continue;
    sum += share * kSpread(scale * sd, slope);
    for (int d = 0; d < shape_.dimensions; ++d)
      slopes.factor[row + d] += share * slope * scale * parameters.factor[row + d] / sd;
    scale_slope += share * slope * sd;
  }
  for (int j = k * shape_.trait_terms; j < (k + 1) * shape_.trait_terms; ++j) {
    sum += kEffect(scale * parameters.delta[j], slope);
    slopes.delta[j] += slope * scale;
    scale_slope += slope * parameters.delta[j];
  }
  for (std::size_t at = 0; scale_slope != 0 && at < items_[k].size(); ++at) {
    const int i = items_[k][at];
    slopes.slope[i] += scale_slope * std::pow(parameters.slope[i] / scale, 7) / count;
  }
  return sum;
}

// An item that is answered no better than by chance would be infinitely hard. The penalty is on its
// log odds, averaged over the classes.
double Penalty::on_guessed_items(const Parameters& parameters, Parameters& slopes) const {
  double sum = 0;
  for (int i = 0; i < shape_.item_count(); ++i) {
    const Item& item = shape_.items[i];
    if (item.guessing == 0) continue;
    double level = -parameters.difficulty[item.first_step];
    for (int g = 0; g < shape_.classes; ++g)
      level += mean_level(shape_, parameters, g, i) / shape_.classes;
    double slope = 0;
    sum += kEffect(level, slope);
    slopes.difficulty[item.first_step] -= slope;
    slope /= shape_.classes;
    for (int g = 0; slope != 0 && g < shape_.classes; ++g) {
      for (const int k : item.dimensions) {
        slopes.tau[shape_.tau_at(g, item.group, k)] += slope;
        slopes.mean[shape_.mean_at(g, k)] += slope * parameters.slope[i];
        slopes.slope[i] += slope * parameters.mean[shape_.mean_at(g, k)];
      }
    }
  }
  return sum;
}

double Penalty::operator()(const Parameters& parameters, Parameters& slopes) const {
  if (!active_) return 0;
  double sum = on_guessed_items(parameters, slopes);
  double slope = 0;
  for (const int at : shape_.free_taus)
    sum += on_differences(parameters.tau, at, fixed_tau_, 1, slopes.tau, slope);
  for (int j = 1; j < shape_.class_terms; ++j)
    sum += on_differences(parameters.gamma, j, fixed_gamma_, 1, slopes.gamma, slope);
  for (int k = 0; k < shape_.dimensions; ++k) sum += on_trait(parameters, k, slopes);
  for (int t = 0; t < shape_.testlets; ++t) {
    sum += kSpread(parameters.testlet_sd[t], slope);
    slopes.testlet_sd[t] += slope;
  }
  return sum;
}

}  // namespace saltus::stages
