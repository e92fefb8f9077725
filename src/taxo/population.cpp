#include "taxo/population.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/pack.h"
#include "core/special.h"
#include "taxo/factor.h"
#include "taxo/moments.h"

namespace saltus::taxo {
namespace {

constexpr int kTerms = 32;
using Series = std::array<double, kTerms>;

// The step function from a normal to a column's m sorted values, in orthonormal Hermite
// polynomials H: with t_i = Phi^-1(i / m), a_r = sum_i (v_{i+1} - v_i) phi(t_i) H_{r-1}(t_i) /
// (sd sqrt(r)). Two columns whose normals correlate rho then correlate sum_r a_r b_r rho^r.
std::vector<Series> hermite_series(const std::vector<double>& sorted, int m,
                                   const std::vector<double>& sds) {
  const std::size_t k = sds.size();
  Series roots{};
  Series inverse_roots{};
  for (int r = 0; r < kTerms; ++r) {
    roots[r] = std::sqrt(r);
    inverse_roots[r] = 1 / std::sqrt(r + 1);
  }
  std::vector<Series> series(k, Series{});
  Series terms{};
  for (int i = 1; i < m; ++i) {
    const auto rise = [&](std::size_t j) { return sorted[j * m + i] - sorted[j * m + i - 1]; };
    bool rises = false;
    for (std::size_t j = 0; j < k; ++j) rises = rises || rise(j) > 0;
    if (!rises) continue;
    const double t = normal_quantile(static_cast<double>(i) / m);
    double before = 0;
    double term = normal_density(t);
    for (int r = 0; r < kTerms; ++r) {
      terms[r] = term;
      term = (t * term - roots[r] * before) * inverse_roots[r];
      before = terms[r];
    }
    for (std::size_t j = 0; j < k; ++j) {
      const double height = rise(j);
      for (int r = 0; r < kTerms; r += 4) (Pack::load(&terms[r]) * height).add_to(&series[j][r]);
    }
  }
  for (std::size_t j = 0; j < k; ++j) {
    const double scale = sds[j] > 0 ? 1 / (sds[j] * std::sqrt((m - 1.0) / m)) : 0;
    for (int r = 0; r < kTerms; ++r) series[j][r] *= scale * inverse_roots[r];
  }
  return series;
}

double correlation_after(const Series& a, const Series& b, double rho) {
  double sum = 0;
  for (int r = kTerms - 1; r >= 0; --r) sum = (sum + a[r] * b[r]) * rho;
  return sum;
}

// The correlations that the principal axes of `trial` imply, with no communality above 1.
std::vector<double> factor_correlations(const std::vector<double>& trial, int k, int factors) {
  const std::vector<double> loadings = principal_axes(trial, k, factors);
  const auto shared = [&](int a, int b) {
    double sum = 0;
    for (int f = 0; f < factors; ++f) sum += loadings[f * k + a] * loadings[f * k + b];
    return sum;
  };
  std::vector<double> lengths(k);
  std::vector<double> implied(k * k, 1.0);
  for (int a = 0; a < k; ++a) {
    lengths[a] = std::sqrt(std::max(shared(a, a), 1.0));
    for (int b = 0; b < a; ++b) {
      implied[a * k + b] = implied[b * k + a] = shared(a, b) / (lengths[a] * lengths[b]);
    }
  }
  return implied;
}

// The normals' correlations. Each round adds what the best trial so far fell short of the target,
// and halves that step after a round that brought nothing.
std::vector<double> tune_correlations(const std::vector<double>& target,
                                      const std::vector<Series>& series) {
  constexpr int kMaxRounds = 60;
  constexpr int kMaxFailures = 5;
  constexpr double kLeastGain = 1e-5;
  const int k = static_cast<int>(series.size());
  const int factors = count_factors(target, k);
  std::vector<double> trial = target;
  std::vector<double> shortfall(k * k);
  std::vector<double> best_trial;
  std::vector<double> best_shortfall;
  std::vector<double> best;
  double least_error = kInfinity;
  for (int round = 0, failures = 0; round < kMaxRounds && failures < kMaxFailures; ++round) {
    const std::vector<double> implied = factor_correlations(trial, k, factors);
    double squares = 0;
    for (int a = 0; a < k; ++a) {
      for (int b = 0; b < a; ++b) {
        shortfall[a * k + b] = shortfall[b * k + a] =
            target[a * k + b] - correlation_after(series[a], series[b], implied[a * k + b]);
        squares += square(shortfall[a * k + b]);
      }
    }
    const double error = std::sqrt(2 * squares / (k * (k - 1)));
    ++failures;
    if (round == 0 || error < least_error - kLeastGain) {
      least_error = error;
      best_trial = trial;
      best_shortfall = shortfall;
      best = implied;
      failures = 0;
    }
    for (int i = 0; i < k * k; ++i) {
      trial[i] = best_trial[i] + std::ldexp(best_shortfall[i], -failures);
    }
  }
  return best;
}

// Phi by linear interpolation, with an error under 1e-6.
struct NormalTable {
  static constexpr int kPerUnit = 200;
  static constexpr int kCentre = 6 * kPerUnit;
  std::array<double, 2 * kCentre + 2> cdf{};

  NormalTable() noexcept {
    for (int i = 0; i < 2 * kCentre + 2; ++i) cdf[i] = normal_cdf((i - kCentre) * 1.0 / kPerUnit);
  }

  // Always under 1.
  double operator()(double z) const {
    const double position = std::min(std::max(z * kPerUnit + kCentre, 0.0), 2.0 * kCentre);
    const int i = static_cast<int>(position);
    return cdf[i] + (position - i) * (cdf[i + 1] - cdf[i]);
  }
};

const NormalTable kNormalTable;

// Cases are drawn this many at a time.
constexpr int kBatch = 32;

// mixed = sum_j weights[j] normals[j, ], for one batch.
SALTUS_INLINE void mix(const double* normals, const double* weights, int k, double* mixed) {
  Pack sums[kBatch / 4] = {};
  for (int j = 0; j < k; ++j) {
#pragma GCC unroll 8
    for (int v = 0; v < kBatch / 4; ++v)
      sums[v] += Pack::load(normals + j * kBatch + 4 * v) * weights[j];
  }
#pragma GCC unroll 8
  for (int v = 0; v < kBatch / 4; ++v) sums[v].store(mixed + 4 * v);
}

bool has_constant_column(const Sample& sample) {
  for (int j = 0; j < sample.indicators; ++j) {
    const int* end = sample.column_levels(j) + sample.cases;
    if (std::adjacent_find(sample.column_levels(j), end, std::not_equal_to<>()) == end) return true;
  }
  return false;
}

}  // namespace

Group::Group(const Sample& data, const std::vector<int>& members)
    : size_(static_cast<int>(members.size())) {
  if (members.empty()) return;
  const int k = data.indicators;
  std::vector<double> rows;
  rows.reserve(members.size() * k);
  for (const int i : members) rows.insert(rows.end(), data.row(i), data.row(i) + k);
  const Moments moments = find_moments(rows.data(), size_, k);
  std::vector<bool> is_member(data.cases);
  for (const int i : members) is_member[i] = true;
  values_.reserve(rows.size());
  levels_.reserve(rows.size());
  Ordering ordering;
  for (int j = 0; j < k; ++j) {
    ordering.sort(data, {j});
    for (int position = 0; position < data.cases; ++position) {
      if (!is_member[ordering.cases()[position]]) continue;
      values_.push_back(ordering.inputs()[position]);
      levels_.push_back(data.column_levels(j)[ordering.cases()[position]]);
    }
  }
  const std::vector<Series> series = hermite_series(values_, size_, moments.sds);
  root_ = symmetric_root(tune_correlations(moments.correlations, series), k);
}

void Group::draw(Rng& rng, Block rows, bool simd, Sample& sample) const {
  const int k = sample.indicators;
  const double size = size_;
  std::vector<double> normals(k * kBatch);
  std::array<double, kBatch> mixed{};
  std::vector<std::size_t> picks(k * kBatch);
  for (int begin = rows.begin; begin < rows.end; begin += kBatch) {
    const int count = std::min(kBatch, rows.end - begin);
    for (int i = 0; i < count; ++i) {
      for (int j = 0; j < k; ++j) normals[j * kBatch + i] = rng.normal();
    }
    for (int j = 0; j < k; ++j) {
      dispatch(simd, [&] { mix(normals.data(), &root_[j * k], k, mixed.data()); });
      const std::size_t column = static_cast<std::size_t>(j) * size_;
      for (int i = 0; i < count; ++i) {
        const std::size_t at = column + static_cast<int>(kNormalTable(mixed[i]) * size);
        picks[j * kBatch + i] = at;
        __builtin_prefetch(&values_[at]);
        __builtin_prefetch(&levels_[at]);
      }
    }
    for (int j = 0; j < k; ++j) {
      double* values = sample.row(begin) + j;
      int* levels = sample.column_levels(j) + begin;
      for (int i = 0; i < count; ++i) {
        values[i * k] = values_[picks[j * kBatch + i]];
        levels[i] = levels_[picks[j * kBatch + i]];
      }
    }
  }
}

// A sample with a constant column is drawn again. Where that keeps happening it stands, and the
// curves treat the column as unrelated to the others.
int Population::draw(Rng& rng, bool simd, Sample& sample) const {
  constexpr int kMaxAttempts = 20;
  for (int attempt = 1;; ++attempt) {
    int members = 0;
    for (int i = 0; i < sample.cases; ++i) members += static_cast<int>(rng.uniform() < taxon_share);
    groups[kTaxon].draw(rng, {0, members}, simd, sample);
    groups[kComplement].draw(rng, {members, sample.cases}, simd, sample);
    if (attempt == kMaxAttempts || !has_constant_column(sample)) return members;
  }
}

std::vector<int> members_of(const int* marks, int cases, int side) {
  std::vector<int> members;
  for (int i = 0; i < cases; ++i) {
    if ((marks != nullptr ? marks[i] : Population::kComplement) == side) members.push_back(i);
  }
  return members;
}

}  // namespace saltus::taxo
