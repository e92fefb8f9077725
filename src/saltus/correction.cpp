#include "saltus/correction.h"

#include <algorithm>
#include <cmath>

#include "core/rank.h"

namespace saltus::stages {
namespace {

constexpr int kFewestPoints = 32;  // for each person
constexpr int kMostPoints = 2048;
constexpr int kMostRounds = 8;
// Gains in log-likelihood. Under the first a step is mostly noise, and under the second sampling
// could not confirm it.
constexpr double kLeastGain = 0.05;
constexpr double kTrustedGain = 0.4;
constexpr std::size_t kMostCorrectedModes = 4;
constexpr int kMostCorrectedDraws = 16;

struct Sampled {
  double log_likelihood;
  double error;
  int points;
};

// Adds points until the integration error is within the problem's limit.
Sampled sample_closely(const Problem& problem, const Parameters& parameters, int points, int seed,
                       Runner& runner) {
  while (true) {
    Likelihood likelihood(problem.specification.shape, problem.cells,
                          problem.integration.sampled(points, seed));
    const double value = likelihood.forward(parameters);
    const double error = std::isfinite(value) ? likelihood.error() : kInfinity;
    runner.poll();
    if (!std::isfinite(value) || error <= problem.largest_error || points >= kMostPoints)
      return {value, error, points};
    points = std::min(points * (error > 2 * problem.largest_error ? 4 : 2), kMostPoints);
  }
}

// The minimum of `cheap` plus the linear term that gives it the `gradient` at the peak. A slight
// pull towards the peak keeps the noise of that gradient from leading along flat directions.
Peak minimise_tilted(const Objective& cheap, const Peak& peak, const Vector& gradient, double& gain,
                     Runner& runner) {
  Vector tilt(peak.x.size());
  const double start = cheap(peak.x, tilt);
  tilt = gradient - tilt;
  const auto tilted = [&](const Vector& x, Vector& slopes) {
    const Vector move = x - peak.x;
    const double value = cheap(x, slopes) + tilt.dot(move) + 0.5 * move.squaredNorm();
    slopes += tilt + move;
    return value;
  };
  BfgsOptions options;
  options.tolerance = 1e-3;
  options.most_stalls = 2;
  Bfgs bfgs(tilted, peak.x, options, peak.inverse_hessian);
  while (!bfgs.step()) runner.poll();
  gain = start - bfgs.value();
  Peak moved = peak;
  moved.x = bfgs.x();
  return moved;
}

// Sampling is too slow to optimise on. But EP's error changes slowly, so EP with a corrected
// gradient says where to go, and sampling says whether that is better (first-order model
// management). The peak's value becomes the sampled one.
void maximise_sampled(const Problem& problem, int points, Peak& peak, Runner& runner) {
  const Objective cheap = make_objective(problem.specification, problem.cells, problem.integration);
  Posterior sampled(problem.specification, problem.cells, problem.integration.sampled(points, 0));
  Vector gradient(peak.x.size());
  peak.value = -sampled(peak.x, gradient);
  for (int round = 0; round < kMostRounds && std::isfinite(peak.value); ++round) {
    double gain = 0;
    Peak moved = minimise_tilted(cheap, peak, gradient, gain, runner);
    if (!(gain > kLeastGain)) return;
    if (gain < kTrustedGain) {
      peak.x = moved.x;
      peak.value += gain;
      return;
    }
    for (; gain > kTrustedGain; gain /= 2) {
      moved.value = -sampled(moved.x, gradient);
      runner.poll();
      if (moved.value > peak.value) break;
      moved.x = 0.5 * (moved.x + peak.x);
    }
    if (!(moved.value > peak.value)) return;
    peak = std::move(moved);
  }
}

}  // namespace

// Another mode may be the best if it trails by less than EP's error. Those that are not sampled
// keep their distance. The last value has its own random numbers, which no search has fitted.
void correct_modes(const Problem& problem, Modes& modes, Runner& runner) {
  std::vector<Peak>& peaks = modes.peaks.distinct;
  Coordinates coordinates(problem.specification);
  const auto sample_best = [&](int points, int seed) {
    return sample_closely(problem, coordinates.constrain(peaks[0].x.data()), points, seed, runner);
  };
  Sampled best = sample_best(kFewestPoints, 1);
  modes.error = best.error;
  if (!std::isfinite(best.log_likelihood)) return;
  const double shift = best.log_likelihood - modes.log_likelihood;
  if (problem.specification.prior.flat) {
    const Vector before = peaks[0].x;
    const double least = peaks[0].value - std::abs(shift);
    for (std::size_t m = 0; m < peaks.size(); ++m) {
      if (m == 0 || (m < kMostCorrectedModes && peaks[m].value > least && !peaks[m].abandoned)) {
        maximise_sampled(problem, best.points, peaks[m], runner);
      } else {
        peaks[m].value += shift;
      }
    }
    std::stable_sort(peaks.begin(), peaks.end(),
                     [](const Peak& a, const Peak& b) { return a.value > b.value; });
    if (peaks[0].x != before) best = sample_best(best.points, 1);
  }
  if (std::isfinite(best.log_likelihood)) modes.log_likelihood = best.log_likelihood;
  modes.error = best.error;
}

// EP's own gradient at the corrected estimate says how far that lies from EP's, in standard errors.
Matrix corrected_hessian(const Problem& problem, const Vector& x, Matrix hessian, Runner& runner) {
  Vector gradient = Vector::Zero(x.size());
  Posterior(problem.specification, problem.cells, problem.integration.precise())(x, gradient);
  const Inverse inverse = invert_information(hessian, 1e-4, runner);
  const double distance = inverse.root.transpose().lazyProduct(gradient).norm() +
                          inverse.flat.transpose().lazyProduct(gradient).norm();
  if (distance < 3) return hessian;
  const Integration settings = problem.integration.sampled(2 * kFewestPoints, 0);
  return difference_hessian(problem, settings, x, 1e-3, false, runner);
}

Vector gradient_correction(const Problem& problem, const Matrix& x, Runner& runner) {
  Matrix gaps = Matrix::Zero(x.rows(), x.cols());
  runner.for_each(static_cast<int>(x.cols()), [&](int draw, int /*slot*/) {
    Vector cheap(x.rows());
    Vector sampled(x.rows());
    const auto at = [&](const Integration& settings, Vector& gradient) {
      return Posterior(problem.specification, problem.cells, settings)(x.col(draw), gradient);
    };
    const double sum = at(problem.integration, cheap) +
                       at(problem.integration.sampled(kFewestPoints, draw), sampled);
    if (std::isfinite(sum)) gaps.col(draw) = cheap - sampled;
  });
  return gaps.rowwise().mean();
}

// The draws have independent random numbers, so many of them need few points each.
Vector cell_corrections(const Problem& problem, const std::vector<Parameters>& draws,
                        Runner& runner) {
  const Shape& shape = problem.specification.shape;
  const int count = std::min(static_cast<int>(draws.size()), kMostCorrectedDraws);
  const int needed = sample_closely(problem, draws[0], kFewestPoints, 0, runner).points;
  const int points = std::max(needed / count, kFewestPoints);
  Matrix gaps = Matrix::Zero(problem.cells.count, count);
  runner.for_each(count, [&](int j, int /*slot*/) {
    const Parameters& draw = draws[j * draws.size() / count];
    Likelihood cheap(shape, problem.cells, problem.integration.precise());
    Likelihood sampled(shape, problem.cells, problem.integration.sampled(points, j));
    if (!std::isfinite(cheap.forward(draw) + sampled.forward(draw))) return;
    for (int c = 0; c < problem.cells.count; ++c)
      gaps(c, j) = sampled.cell_logs()[c] - cheap.cell_logs()[c];
  });
  return gaps.rowwise().mean();
}

}  // namespace saltus::stages
