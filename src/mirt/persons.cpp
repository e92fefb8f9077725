#include "mirt/persons.h"

#include <cmath>
#include <numeric>
#include <queue>
#include <utility>

#include "core/special.h"
#include "mirt/fit.h"
#include "mirt/lattice.h"

namespace saltus::mirt {
namespace {

Likelihood grid_likelihood(const Data& data, const Point& point, double tolerance, Runner& runner) {
  Vector spacing = grid_spacing(data, point);
  Likelihood result{};
  for (int attempt = 0; attempt < 3; ++attempt, spacing *= 0.75) {
    const Evaluation plain = make_grid(data, spacing, 0, runner)->evaluate(point, {});
    const Evaluation moved = make_grid(data, spacing, 0.5, runner)->evaluate(point, {});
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

// One pattern's log posterior, with its gradient and the information at theta.
struct Local {
  double value;
  Vector gradient;
  Matrix information;
};

Local expand(const Data& data, const Point& point, const std::int8_t* y, const Vector& theta) {
  Local local{-0.5 * theta.squaredNorm(), -theta, {}};
  Matrix scaled = Matrix::Zero(point.traits(), data.n_items());
  Curve curve;
  for (int j = 0; j < data.n_items(); ++j) {
    if (y[j] < 0) continue;
    evaluate_curve(data.items[j], point.intercepts.data(), point.slopes.col(j).dot(theta), curve);
    local.value += curve.log_p[y[j]];
    local.gradient += curve.score[y[j]] * point.slopes.col(j);
    scaled.col(j) = curve_information(curve, data.items[j].categories) * point.slopes.col(j);
  }
  local.information = tcrossprod(scaled, point.slopes);
  local.information.diagonal().array() += 1;
  return local;
}

// Fisher scoring with step halving. Returns the Cholesky factor of the information at the mode.
Matrix find_mode(const Data& data, const Point& point, const std::int8_t* y, Vector& theta) {
  Local local = expand(data, point, y, theta);
  Matrix lower;
  for (int iteration = 0; cholesky(local.information, lower) && iteration < 200; ++iteration) {
    Vector step = solve_lower_transposed(lower, solve_lower(lower, local.gradient));
    const double gain = step.dot(local.gradient);
    if (gain < 1e-12) break;
    Local next = expand(data, point, y, theta + step);
    for (double share = 0.5; next.value < local.value + 0.2 * share * gain && share > 1e-4;
         share /= 2) {
      step /= 2;
      next = expand(data, point, y, theta + step);
    }
    theta += step;
    local = next;
  }
  return lower;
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

// Guessing can give a posterior two modes, so the search starts from the mean.
Evaluation posterior_modes(const Data& data, const Point& point, const Matrix& basis,
                           Runner& runner) {
  Request request;
  request.basis = Matrix::Identity(point.traits(), point.traits());
  Evaluation result = make_engine(data, point, true, 32, runner)->evaluate(point, request);
  runner.for_each(data.n_patterns(), [&](int i, int) {
    Vector theta = result.means.row(i);
    const Matrix lower = find_mode(data, point, data.pattern(i), theta);
    result.means.row(i) = product(basis, theta).transpose();
    result.variances.row(i) = solve_lower(lower, basis.transpose()).colwise().squaredNorm();
  });
  return result;
}

}  // namespace saltus::mirt
