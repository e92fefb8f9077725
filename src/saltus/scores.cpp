#include "saltus/scores.h"

#include <cmath>
#include <stdexcept>

namespace saltus::stages {
namespace {

Integration lenient(Integration settings) {
  settings.largest_log = kLargestLog;
  settings.must_settle = false;
  return settings;
}

// An estimate that has run off may be beyond the precise rule, and on the edge of the one that found
// it.
class Evaluator {
 public:
  explicit Evaluator(const Problem& problem)
      : precise_(problem.specification.shape, problem.cells, problem.integration.precise()),
        coarse_(problem.specification.shape, problem.cells, lenient(problem.integration)) {}

  Likelihood& at(const Parameters& parameters) {
    if (std::isfinite(precise_.forward(parameters))) return precise_;
    if (std::isfinite(coarse_.forward(parameters))) return coarse_;
    throw std::runtime_error("the likelihood is not finite at these parameters and covariates.");
  }

 private:
  Likelihood precise_;
  Likelihood coarse_;
};

}  // namespace

CellPosterior describe_cells(const Problem& problem, const std::vector<Parameters>& draws,
                             bool traits, Runner& runner) {
  const Shape& shape = problem.specification.shape;
  const Cells& cells = problem.cells;
  const int columns = traits ? shape.classes * shape.dimensions : 0;
  CellPosterior result{Matrix::Zero(cells.count, shape.classes), Matrix::Zero(cells.count, columns),
                       Matrix::Zero(cells.count, columns)};
  Evaluator evaluator(problem);
  Doubles mean(cells.joint_count);
  Doubles mean_square(cells.joint_count);
  const double share = 1.0 / static_cast<double>(draws.size());
  runner.expect(static_cast<std::int64_t>(draws.size()));
  for (const Parameters& parameters : draws) {
    Likelihood& likelihood = evaluator.at(parameters);
    for (int g = 0; g < shape.classes; ++g) {
      const double* probability = likelihood.class_posterior(g);
      for (int c = 0; c < cells.count; ++c) result.probability(c, g) += share * probability[c];
      for (int k = 0; traits && k < shape.dimensions; ++k) {
        likelihood.moments(parameters, g, k, mean, mean_square);
        for (int c = 0; c < cells.count; ++c) {
          const double weight = share * probability[c];
          result.first(c, shape.mean_at(g, k)) += weight * mean[cells.joint_of[c]];
          result.second(c, shape.mean_at(g, k)) += weight * mean_square[cells.joint_of[c]];
        }
      }
    }
    runner.advance();
    runner.poll();
  }
  return result;
}

Matrix cell_log_likelihoods(const Problem& problem, const std::vector<Parameters>& draws,
                            Runner& runner) {
  const int count = static_cast<int>(draws.size());
  Matrix logs(count, problem.cells.count);
  std::vector<std::unique_ptr<Evaluator>> evaluators(runner.threads());
  runner.expect(count);
  runner.for_each(count, [&](int draw, int slot) {
    if (!evaluators[slot]) evaluators[slot] = std::make_unique<Evaluator>(problem);
    const double* own = evaluators[slot]->at(draws[draw]).cell_logs();
    for (int c = 0; c < problem.cells.count; ++c) logs(draw, c) = own[c];
    runner.advance();
  });
  return logs;
}

}  // namespace saltus::stages
