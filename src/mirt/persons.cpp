#include "mirt/persons.h"

#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

#include "core/lattice.h"
#include "core/special.h"
#include "mirt/fit.h"

namespace saltus::mirt {
namespace {

Likelihood grid_likelihood(const Data& data, const Point& point, double tolerance, Runner& runner) {
  Likelihood result{};
  for (const double fineness : {1.0, 0.75, 0.56}) {
    const Evaluation plain = make_grid(data, point, runner, fineness)->evaluate(point, {});
    const Evaluation moved = make_grid(data, point, runner, fineness, 0.5)->evaluate(point, {});
    result = {0.5 * (plain.by_pattern + moved.by_pattern),
              std::abs(plain.log_likelihood - moved.log_likelihood), 0};
    if (result.error < 1e-3 * tolerance) break;
  }
  return result;
}

// Averages each pattern's likelihood over independent shifts. With V the squared relative standard
// error of that average, adding V / 2 removes the bias of its logarithm. `variances` gets each
// group's share of the squared error.
Likelihood average_replicates(const Data& data, const Matrix& logs,
                              std::vector<double>& variances) {
  const auto count = static_cast<double>(logs.cols());
  Likelihood result{Vector(logs.rows()), 0, 0};
  std::fill(variances.begin(), variances.end(), 0.0);
  for (int i = 0; i < logs.rows(); ++i) {
    const double top = logs.row(i).maxCoeff();
    double sum = 0;
    double squares = 0;
    for (int r = 0; r < logs.cols(); ++r) {
      const double value = std::exp(logs(i, r) - top);
      sum += value;
      squares += value * value;
    }
    const double variance = std::max(count * squares / square(sum) - 1, 0.0) / (count - 1);
    result.by_pattern[i] = top + std::log(sum / count) + 0.5 * variance;
    variances[i / kGroup] += square(data.weights[i]) * variance;
  }
  result.error = std::sqrt(std::accumulate(variances.begin(), variances.end(), 0.0));
  return result;
}

// Doubles the lattices that remove the most variance per point, until the error is expected to be
// `target`. False if all are at their largest.
bool add_points(std::vector<int>& pairs, std::vector<double> variances, double target) {
  constexpr double kLeft = 0.42;  // the share of its variance that a doubled lattice keeps
  std::priority_queue<std::pair<double, std::size_t>> queue;
  for (std::size_t g = 0; g < pairs.size(); ++g) queue.emplace(variances[g] / pairs[g], g);
  double total = std::accumulate(variances.begin(), variances.end(), 0.0);
  bool added = false;
  while (total > square(target) && !queue.empty()) {
    const std::size_t g = queue.top().second;
    queue.pop();
    if (pairs[g] == kMaxLattice) continue;
    total -= (1 - kLeft) * variances[g];
    variances[g] *= kLeft;
    pairs[g] *= 2;
    queue.emplace(variances[g] / pairs[g], g);
    added = true;
  }
  return added;
}

// A pilot finds which patterns are hard. The result comes from fresh shifts, so that the choice of
// lattices cannot bias it.
Likelihood sampled_likelihood(const Data& data, const Point& point, double tolerance,
                              Runner& runner) {
  constexpr int kReplicates = 4;
  const std::unique_ptr<Posterior> posterior = make_posterior(data, point.traits(), runner);
  posterior->freeze();
  std::vector<int> pairs = pairs_by_weight(data, data.n_patterns() < 1000 ? 128 : 16);
  std::vector<double> variances(pairs.size());
  Matrix logs(data.n_patterns(), kReplicates);
  for (int round = 0;; ++round) {
    for (int r = 0; r < kReplicates; ++r) {
      posterior->sample(point, pairs, 1 + round * kReplicates + r);
      logs.col(r) = posterior->evaluate(point, {}).by_pattern;
    }
    Likelihood result = average_replicates(data, logs, variances);
    result.points =
        2 * kReplicates * std::accumulate(pairs.begin(), pairs.end(), 0.0) / pairs.size();
    if (!std::isfinite(result.error) || (round > 0 && result.error < tolerance)) return result;
    // The pilot is too small to trust where it looked good, so every lattice grows at least once.
    for (std::size_t g = 0; round == 0 && g < pairs.size(); ++g) {
      pairs[g] = std::min(4 * pairs[g], kMaxLattice);
      variances[g] *= 0.18;
    }
    if (!add_points(pairs, variances, 0.7 * tolerance) && round > 0) return result;
  }
}

}  // namespace

Likelihood likelihood(const Data& data, const Point& point, bool allow_grid, double tolerance,
                      Runner& runner) {
  const bool grid = allow_grid && grid_suits(data, point);
  return (grid ? grid_likelihood : sampled_likelihood)(data, point, tolerance, runner);
}

Evaluation posterior_means(const Data& data, const Point& point, const Matrix& basis,
                           bool allow_grid, Runner& runner) {
  Request request;
  request.basis = basis;
  return make_engine(data, point, allow_grid, 1024, runner)->evaluate(point, request);
}

}  // namespace saltus::mirt
