#include "taxo/lmode.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/pack.h"
#include "core/special.h"
#include "taxo/factor.h"
#include "taxo/moments.h"

namespace saltus::taxo {
namespace {

// As a loading nears 1, Bartlett's score becomes that indicator alone. Both kinds of comparison
// data copy its distribution, so L-Mode could no longer tell them apart.
constexpr double kLeastUniqueness = 0.2;

// The kernel is cut off this many bandwidths out, at under 4e-6 of its height.
constexpr double kReach = 5;

constexpr int kBuckets = 256;

// y[i] = sum_t kernel[t] masses[i + t], for 32 points at a time.
SALTUS_INLINE void convolve(const double* masses, const double* kernel, int taps, double* y) {
  for (int i = 0; i < kDensityPoints; i += 32) {
    Pack sums[8] = {};
    for (int t = 0; t < taps; ++t) {
#pragma GCC unroll 8
      for (int v = 0; v < 8; ++v) sums[v] += Pack::load(masses + i + t + 4 * v) * kernel[t];
    }
#pragma GCC unroll 8
    for (int v = 0; v < 8; ++v) sums[v].store(y + i + 4 * v);
  }
}

// exp(-(t / sd)^2 / 2) for t = -reach..reach, scaled to sum to `total`. The ratio of neighbouring
// heights is itself geometric.
void fill_kernel(double sd, int reach, double total, std::vector<double>& kernel) {
  kernel.resize(2 * reach + 1);
  double ratio = std::exp(-0.5 / square(sd));
  const double decay = square(ratio);
  double height = 1;
  double sum = -1;
  for (int t = 0; t <= reach; ++t) {
    kernel[reach - t] = kernel[reach + t] = height;
    sum += 2 * height;
    height *= ratio;
    ratio *= decay;
  }
  const double scale = total / sum;
  for (double& value : kernel) value *= scale;
}

}  // namespace

FactorScore bartlett_score(const Sample& sample) {
  const int k = sample.indicators;
  const Moments moments = find_moments(sample.values.data(), sample.cases, k);
  FactorScore score{principal_axes(moments.correlations, k, 1), std::vector<double>(k)};
  for (int j = 0; j < k; ++j) {
    const double loading = moments.sds[j] > 0 ? score.loadings[j] : 0;
    score.weights[j] = loading / std::max(1 - square(loading), kLeastUniqueness);
  }
  double variance = 0;
  for (int a = 0; a < k; ++a) {
    for (int b = 0; b < k; ++b) {
      variance += score.weights[a] * moments.correlations[a * k + b] * score.weights[b];
    }
  }
  for (int j = 0; j < k; ++j) {
    const double scale = moments.sds[j] * std::sqrt(variance);
    score.weights[j] = scale > 0 ? score.weights[j] / scale : 0;
    score.intercept -= score.weights[j] * moments.means[j];
  }
  return score;
}

void ScoreDensity::find_scores(const Sample& sample) {
  const FactorScore score = bartlett_score(sample);
  scores_.resize(sample.cases);
  double low = 0;
  double high = 0;
  for (int i = 0; i < sample.cases; ++i) {
    const double value = std::inner_product(score.weights.begin(), score.weights.end(),
                                            sample.row(i), score.intercept);
    scores_[i] = value;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  low_ = low;
  high_ = high;
}

// A histogram tells which few scores can be the quartiles, so only those are sorted.
double ScoreDensity::interquartile_range() {
  const double scale = (kBuckets - 1) / (high_ - low_ + 1e-9);
  buckets_.resize(scores_.size());
  below_.assign(kBuckets + 1, 0);
  for (std::size_t i = 0; i < scores_.size(); ++i) {
    buckets_[i] = static_cast<int>((scores_[i] - low_) * scale);
    ++below_[buckets_[i] + 1];
  }
  std::partial_sum(below_.begin(), below_.end(), below_.begin());
  return quantile(0.75) - quantile(0.25);
}

// Interpolates between two order statistics, as R's default quantile does.
double ScoreDensity::quantile(double share) {
  const int n = static_cast<int>(scores_.size());
  const double position = share * (n - 1);
  const int rank = static_cast<int>(position);
  const auto bucket_of = [&](int r) {
    return static_cast<int>(std::upper_bound(below_.begin(), below_.end(), r) - below_.begin()) - 1;
  };
  const int first = bucket_of(rank);
  const auto span = static_cast<unsigned>(bucket_of(rank + 1) - first);
  picked_.clear();
  for (int i = 0; i < n; ++i) {
    if (static_cast<unsigned>(buckets_[i] - first) <= span) picked_.push_back(scores_[i]);
  }
  const auto lower = picked_.begin() + (rank - below_[first]);
  std::nth_element(picked_.begin(), lower, picked_.end());
  const double upper = *std::min_element(lower + 1, picked_.end());
  return *lower + (position - rank) * (upper - *lower);
}

// Each score is shared between its two nearest grid points before smoothing.
void ScoreDensity::write(const Sample& sample, double* x, double* y) {
  find_scores(sample);
  const double range = interquartile_range();
  const double spread = range > 1e-9 ? std::min(1.0, range / 1.34) : 1;
  const double bandwidth = 0.9 * spread * std::pow(sample.cases, -0.2);
  const double start = low_ - 3 * bandwidth;
  const double step = (high_ + 3 * bandwidth - start) / (kDensityPoints - 1);
  const int reach = static_cast<int>(kReach * bandwidth / step) + 1;
  masses_.assign(kDensityPoints + 2 * reach, 0);
  double* grid = masses_.data() + reach;
  const double per_step = 1 / step;
  for (const double score : scores_) {
    const double position = (score - start) * per_step;
    const int point = static_cast<int>(position);
    grid[point] += 1 - (position - point);
    grid[point + 1] += position - point;
  }
  fill_kernel(bandwidth / step, reach, per_step / sample.cases, kernel_);
  dispatch(simd_, [&] { convolve(masses_.data(), kernel_.data(), 2 * reach + 1, y); });
  for (int i = 0; i < kDensityPoints; ++i) x[i] = start + i * step;
}

}  // namespace saltus::taxo
