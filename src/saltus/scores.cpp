#include "saltus/scores.h"

#include <cmath>
#include <stdexcept>

namespace saltus::stages {
namespace {

void evaluate(Likelihood& likelihood, const Parameters& parameters) {
  if (!std::isfinite(likelihood.forward(parameters))) {
    throw std::runtime_error("the likelihood is not finite at these parameters and covariates.");
  }
}

}  // namespace

CellPosterior describe_cells(const Problem& problem, const std::vector<Parameters>& draws,
                             bool traits, Runner& runner) {
  const Shape& shape = problem.specification.shape;
  const Cells& cells = problem.cells;
  const int columns = traits ? shape.classes * shape.dimensions : 0;
  CellPosterior result{Matrix::Zero(cells.count, shape.classes), Matrix::Zero(cells.count, columns),
                       Matrix::Zero(cells.count, columns)};
  Likelihood likelihood(shape, cells, problem.integration.precise());
  Doubles mean(cells.joint_count);
  Doubles mean_square(cells.joint_count);
  const double share = 1.0 / static_cast<double>(draws.size());
  runner.expect(static_cast<std::int64_t>(draws.size()));
  for (const Parameters& parameters : draws) {
    evaluate(likelihood, parameters);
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
  std::vector<std::unique_ptr<Likelihood>> likelihoods(runner.threads());
  runner.expect(count);
  runner.for_each(count, [&](int draw, int slot) {
    if (!likelihoods[slot]) {
      likelihoods[slot] = std::make_unique<Likelihood>(problem.specification.shape, problem.cells,
                                                       problem.integration.precise());
    }
    evaluate(*likelihoods[slot], draws[draw]);
    for (int c = 0; c < problem.cells.count; ++c) logs(draw, c) = likelihoods[slot]->cell_logs()[c];
    runner.advance();
  });
  return logs;
}

}  // namespace saltus::stages
