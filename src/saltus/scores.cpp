#include "saltus/scores.h"

#include <cmath>
#include <stdexcept>

#include "model/patterns.h"
#include "saltus/classes.h"

namespace saltus::stages {
namespace {

Integration lenient(Integration settings) {
  settings.largest_log = kLargestLog;
  settings.must_settle = false;
  return settings;
}

// An estimate that has run off may be beyond the precise rule, and on the edge of the one that
// found it.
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

template <typename Probability>
int draw_category(int categories, const Probability& probability, Rng& rng) {
  int k = 0;
  for (double rest = rng.uniform(); k < categories - 1 && (rest -= probability(k)) > 0;) ++k;
  return k;
}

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

Vector residual_excess(const Problem& problem, const Parameters& parameters, Runner& runner) {
  const Shape& shape = problem.specification.shape;
  const IntMatrix& codes = problem.persons.codes;
  const CellPosterior cells = describe_cells(problem, {parameters}, true, runner);
  Rng rng(runner.seed(), 0);
  Vector excess = Vector::Zero(shape.item_count());
  Doubles traits(shape.dimensions);
  ByCategory p;
  for (Eigen::Index person = 0; person < codes.rows(); ++person) {
    const int c = problem.cells.cell_of[person];
    const int g = draw_category(
        shape.classes, [&](int k) { return cells.probability(c, k); }, rng);
    for (int k = 0; k < shape.dimensions; ++k) {
      const double mean = cells.first(c, shape.mean_at(g, k)) / cells.probability(c, g);
      const double variance =
          cells.second(c, shape.mean_at(g, k)) / cells.probability(c, g) - square(mean);
      traits[k] = mean + std::sqrt(std::max(variance, 0.0)) * rng.normal();
    }
    for (int i = 0; i < shape.item_count(); ++i) {
      if (codes(person, i) < 0) continue;
      const Item& item = shape.items[i];
      const double level = parameters.slope[i] * traits[item.dimension] +
                           parameters.tau[shape.tau_at(g, item.group, item.dimension)];
      const double expected = answer_curve(item, parameters, level, p);
      const int again = draw_category(
          item.steps + 1, [&](int k) { return p[k]; }, rng);
      excess[i] += square(again - expected) - square(codes(person, i) - expected);
    }
  }
  return excess;
}

Matrix mean_class_shares(const Matrix& gamma, const Matrix& design, const Vector& weights,
                         Runner& runner) {
  const Eigen::Index terms = design.cols();
  const auto classes = static_cast<int>(gamma.cols() / terms);
  const auto rows = group_by<double>(static_cast<int>(design.rows()), [&](int p, Doubles& key) {
    for (Eigen::Index j = 0; j < terms; ++j) key.push_back(design(p, j));
  });
  const Doubles totals = rows.totals(weights.data());
  Matrix shares(gamma.rows(), classes);
  runner.for_each(static_cast<int>(gamma.rows()), [&](int draw, int /*slot*/) {
    const Vector own = gamma.row(draw);
    Vector sum = Vector::Zero(classes);
    Vector p(classes);
    for (int r = 0; r < rows.size(); ++r) {
      for (int g = 0; g < classes; ++g)
        p[g] = std::inner_product(rows.key(r), rows.key(r + 1), &own[g * terms], 0.0);
      softmax(p.data(), classes);
      sum += totals[r] * p;
    }
    shares.row(draw) = sum / sum.sum();
  });
  return shares;
}

}  // namespace saltus::stages
