#include "saltus/estimate.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/special.h"

namespace saltus::stages {
namespace {

enum Stream { kStartStream, kChainStream };

// The log odds against passing each step, among those who reached it or the one below.
Doubles step_logits(const Problem& problem) {
  const Shape& shape = problem.specification.shape;
  const Doubles& passed = problem.cells.step_totals;
  Doubles logits(passed.size());
  for (int i = 0; i < shape.item_count(); ++i) {
    double reached = 0;
    for (Eigen::Index p = 0; p < problem.persons.codes.rows(); ++p) {
      if (problem.persons.codes(p, i) >= 0) reached += problem.persons.weights[p];
    }
    const int end = shape.items[i].first_step + shape.items[i].steps;
    for (int l = shape.items[i].first_step; l < end; ++l) {
      const double above = l + 1 < end ? passed[l + 1] : 0;
      logits[l] = std::log((reached - passed[l] + 0.5) / (passed[l] - above + 0.5));
      reached = passed[l];
    }
  }
  return logits;
}

// A random stage structure: each stage lags on the item groups that it has not reached.
// Difficulties are then set so that the classes together match the observed logits.
Parameters draw_start(const Specification& specification, const Doubles& logits, Rng& rng) {
  const Shape& shape = specification.shape;
  Parameters start(shape);
  const double lag = 1 + 3 * rng.uniform();
  const auto stage_lag = [&](int g, int h) {
    const int stage = specification.direction < 0 ? shape.classes - 1 - g : g;
    return h > stage ? -lag : 0;
  };
  for (int g = 0; g < shape.classes; ++g) {
    const double mean = g > 0 ? rng.normal() : 0;
    const double sd = 0.5 + 0.7 * rng.uniform();
    for (int k = 0; k < shape.dimensions; ++k) {
      start.mean[shape.mean_at(g, k)] = mean;
      start.factor[shape.factor_at(g) + k * (shape.dimensions + 1)] = sd;
    }
    if (g == 0) continue;
    start.gamma[g * shape.class_terms] = 0.7 * rng.normal();
    for (int h = 1; h < shape.groups; ++h) {
      const double tau = stage_lag(g, h) - stage_lag(0, h) + 0.3 * rng.normal();
      for (int k = 0; k < shape.dimensions; ++k) start.tau[shape.tau_at(g, h, k)] = tau;
    }
  }
  for (const Item& item : shape.items) {
    double level = 0;
    for (int g = 0; g < shape.classes; ++g) {
      level += start.mean[shape.mean_at(g, item.dimension)] +
               start.tau[shape.tau_at(g, item.group, item.dimension)];
    }
    for (int l = item.first_step; l < item.first_step + item.steps; ++l) {
      start.difficulty[l] = 1.3 * logits[l] + level / shape.classes;
    }
  }
  return start;
}

struct Climb {
  Vector x;
  Matrix inverse_hessian;
  double value = kInfinity;
};

std::vector<Climb> climb_from_starts(const Problem& problem, int starts, Runner& runner) {
  const Specification& specification = problem.specification;
  const Doubles logits = step_logits(problem);
  const Coordinates coordinates(specification);
  BfgsOptions options;
  options.tolerance = 1e-4;
  std::vector<std::unique_ptr<Bfgs>> running(starts);
  std::vector<Climb> climbs(starts);
  runner.until_done(starts, [&](int s, int /*slot*/) {
    if (!running[s]) {
      Rng rng(runner.seed(), kStartStream, s);
      running[s] = std::make_unique<Bfgs>(
          make_objective(specification, problem.cells, problem.integration),
          coordinates.approximate(draw_start(specification, logits, rng)), options);
    }
    if (!running[s]->step()) return false;
    climbs[s] = {running[s]->x(), running[s]->inverse_hessian(), running[s]->value()};
    running[s].reset();
    return true;
  });
  return climbs;
}

}  // namespace

Mode find_mode(const Problem& problem, int starts, Runner& runner) {
  const std::vector<Climb> climbs = climb_from_starts(problem, starts, runner);
  Mode mode;
  mode.start_values.resize(starts);
  for (int s = 0; s < starts; ++s) mode.start_values[s] = climbs[s].value;
  Eigen::Index best = 0;
  if (!std::isfinite(mode.start_values.minCoeff(&best))) {
    throw std::runtime_error(
        "no start has a finite likelihood. The model may be too large for the grid.");
  }
  Posterior posterior(problem.specification, problem.cells, problem.integration.precise(0.98));
  BfgsOptions options;
  options.tolerance = 1e-7;
  Bfgs polish(std::ref(posterior), climbs[best].x, options, climbs[best].inverse_hessian);
  while (!polish.step()) runner.poll();
  mode.x = polish.x();
  // With very wide traits the precise rule can outgrow its tables.
  mode.log_likelihood = std::isfinite(polish.value())
                            ? posterior.log_likelihood(mode.x)
                            : Posterior(problem.specification, problem.cells, problem.integration)
                                  .log_likelihood(mode.x);
  mode.converged = polish.converged();
  return mode;
}

Matrix find_hessian(const Problem& problem, const Vector& x, Runner& runner) {
  std::vector<Objective> objectives(runner.threads());
  Matrix hessian(x.size(), x.size());
  runner.for_each(static_cast<int>(x.size()), [&](int j, int slot) {
    if (!objectives[slot]) {
      objectives[slot] =
          make_objective(problem.specification, problem.cells, problem.integration.precise());
    }
    hessian.col(j) = hessian_column(objectives[slot], x, j, 1e-4);
  });
  return 0.5 * (hessian + hessian.transpose());
}

std::vector<std::unique_ptr<Chain>> sample(const Problem& problem, const Vector& mode, int chains,
                                           const ChainOptions& options, Runner& runner) {
  // No direction starts wider than the default priors.
  const Spectrum curvature = runner.spectrum(find_hessian(problem, mode, runner));
  const Vector sds = curvature.values.cwiseAbs().cwiseMax(0.1).cwiseSqrt().cwiseInverse();
  const Matrix scale = curvature.vectors * sds.asDiagonal();

  std::vector<std::unique_ptr<Chain>> result(chains);
  runner.expect(static_cast<std::int64_t>(chains) * (options.warmup + options.draws));
  runner.until_done(chains, [&](int c, int /*slot*/) {
    if (!result[c]) {
      result[c] = std::make_unique<Chain>(
          make_objective(problem.specification, problem.cells, problem.integration), mode, scale,
          options, Rng(runner.seed(), kChainStream, c));
    }
    if (result[c]->advance()) runner.advance();
    return result[c]->done();
  });
  return result;
}

}  // namespace saltus::stages
