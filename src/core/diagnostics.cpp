#include "core/diagnostics.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/special.h"

namespace saltus {
namespace {

// Interpolates between order statistics.
double quantile(Vector values, double share) {
  const double place = share * static_cast<double>(values.size() - 1);
  double* const end = values.data() + values.size();
  double* const below = values.data() + static_cast<Eigen::Index>(place);
  std::nth_element(values.data(), below, end);
  return *below + (place - std::floor(place)) * (*std::min_element(below + 1, end) - *below);
}

constexpr auto kByValue = [](const auto& a, const auto& b) { return a.first < b.first; };

Ranking rank(const Matrix& values) {
  Ranking sorted(values.size());
  for (Eigen::Index i = 0; i < values.size(); ++i) sorted[i] = {values(i), i};
  std::sort(sorted.begin(), sorted.end(), kByValue);
  return sorted;
}

// The ranking of the distances from `centre`. Each side of it is in order already.
Ranking fold(Ranking sorted, double centre) {
  const auto middle =
      std::lower_bound(sorted.begin(), sorted.end(), Ranking::value_type{centre, 0}, kByValue);
  for (auto& entry : sorted) entry.first = std::abs(entry.first - centre);
  std::reverse(sorted.begin(), middle);
  std::inplace_merge(sorted.begin(), middle, sorted.end(), kByValue);
  return sorted;
}

// Chains as columns, centred, with the mean variance within them and the pooled variance.
struct Spread {
  Matrix centred;
  double within;
  double pooled;

  explicit Spread(const Matrix& chains) : centred(chains) {
    const auto n = static_cast<double>(chains.rows());
    const auto m = static_cast<double>(chains.cols());
    const Vector means = chains.colwise().mean();
    centred.rowwise() -= means.transpose();
    within = centred.squaredNorm() / (m * (n - 1));
    pooled = within * (n - 1) / n + (means.array() - means.mean()).square().sum() / (m - 1);
  }

  double rhat() const { return std::sqrt(pooled / within); }

  double autocorrelation(Eigen::Index lag) const {
    if (lag == 0) return 1;
    const Eigen::Index length = centred.rows() - lag;
    double sum = 0;
    for (Eigen::Index c = 0; c < centred.cols(); ++c) {
      sum += centred.col(c).head(length).dot(centred.col(c).tail(length));
    }
    return 1 - (within - sum / static_cast<double>(centred.size())) / pooled;
  }

  // Geyer's rule: sum pairs of autocorrelations while they are positive, and keep them decreasing.
  double effective_size() const {
    if (!(pooled > 0)) return std::numeric_limits<double>::quiet_NaN();
    double time = -1;
    double smallest = kInfinity;
    for (Eigen::Index lag = 0;; lag += 2) {
      const double even = autocorrelation(lag);
      const double pair = even + autocorrelation(lag + 1);
      if (pair <= 0 || lag >= centred.rows() - 5) {
        time += pair >= 0 ? even : std::max(even, 0.0);
        break;
      }
      smallest = std::min(smallest, pair);
      time += 2 * smallest;
    }
    const auto total = static_cast<double>(centred.size());
    return total / std::max(time, 1 / std::log10(total));
  }
};

}  // namespace

Diagnoser::Diagnoser(int draws, int chains)
    : draws_(draws), chains_(chains), scores_(draws / 2 * 2 * chains) {
  const auto count = static_cast<double>(scores_.size());
  for (Eigen::Index r = 0; r < scores_.size(); ++r)
    scores_[r] = normal_quantile((r + 0.625) / (count + 0.25));
}

// The first and last half of each chain, as columns.
Matrix Diagnoser::split(const Vector& values) const {
  const int half = draws_ / 2;
  Matrix halves(half, 2 * chains_);
  for (int c = 0; c < chains_; ++c) {
    halves.col(2 * c) = values.segment(c * draws_, half);
    halves.col(2 * c + 1) = values.segment((c + 1) * draws_ - half, half);
  }
  return halves;
}

// Tied values share the score of their middle rank.
Matrix Diagnoser::normal_scores(const Ranking& sorted) const {
  Matrix scores(draws_ / 2, 2 * chains_);
  for (Eigen::Index first = 0, end = 1; first < scores.size(); first = end++) {
    while (end < scores.size() && sorted[end].first == sorted[first].first) ++end;
    const double score =
        end == first + 1 ? scores_[first]
                         : normal_quantile((0.5 * (first + end) + 0.125) / (scores_.size() + 0.25));
    for (Eigen::Index r = first; r < end; ++r) scores(sorted[r].second) = score;
  }
  return scores;
}

Diagnostics Diagnoser::operator()(const double* values) const {
  const Vector all = Eigen::Map<const Vector>(values, draws_ * chains_);
  if (!all.allFinite()) return {NAN, NAN, NAN};
  const Matrix halves = split(all);
  const Ranking sorted = rank(halves);
  const Spread bulk(normal_scores(sorted));
  const Spread folded(normal_scores(fold(sorted, quantile(all, 0.5))));
  const auto tail = [&](double share) {
    return Spread((halves.array() <= quantile(all, share)).cast<double>()).effective_size();
  };
  return {std::max(bulk.rhat(), folded.rhat()), bulk.effective_size(),
          std::min(tail(0.05), tail(0.95))};
}

}  // namespace saltus
