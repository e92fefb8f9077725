#include "saltus/scores.h"

#include <cmath>
#include <stdexcept>

#include "model/patterns.h"
#include "saltus/classes.h"
#include "saltus/correction.h"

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
  Evaluator(const Problem& problem, bool precise)
      : precise_(problem.specification.shape, problem.cells,
                 precise ? problem.integration.precise() : problem.integration),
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

void add_draw(const Problem& problem, const Parameters& parameters, Likelihood& likelihood,
              double share, CellPosterior& sums) {
  const Shape& shape = problem.specification.shape;
  const Cells& cells = problem.cells;
  Doubles mean(cells.joint_count);
  Doubles variance(cells.joint_count);
  for (int g = 0; g < shape.classes; ++g) {
    const double* probability = likelihood.class_posterior(g);
    for (int c = 0; c < cells.count; ++c) sums.probability(c, g) += share * probability[c];
    for (int k = 0; sums.first.size() > 0 && k < shape.dimensions; ++k) {
      likelihood.moments(parameters, g, k, mean, variance);
      for (int c = 0; c < cells.count; ++c) {
        const int joint = cells.joint_of[c];
        double trait = parameters.mean[shape.mean_at(g, k)] + mean[joint];
        for (int j = 0; j < shape.trait_terms; ++j) {
          trait += parameters.delta[k * shape.trait_terms + j] *
                   problem.persons.trait_design(cells.example[joint], j);
        }
        const double weight = share * probability[c];
        sums.first(c, shape.mean_at(g, k)) += weight * trait;
        sums.second(c, shape.mean_at(g, k)) += weight * (square(trait) + variance[joint]);
      }
    }
  }
}

// The chances of item i's scores for a person of class g with these `traits`, over the effects of
// its testlet. Returns their mean.
double person_curve(const Shape& shape, const Parameters& parameters, int g, int i,
                    const Doubles& traits, ByCategory& p) {
  const Item& item = shape.items[i];
  const double slope = parameters.slope[i];
  const double level =
      slope * over_dimensions(item, traits.data()) + item_tau(shape, parameters, g, item);
  if (item.testlet == kNone) return answer_curve(item, parameters, level, p);
  const Rule& rule = gauss_hermite(9);
  const double sd = slope * parameters.testlet_sd[item.testlet];
  std::fill_n(p.begin(), item.steps + 1, 0.0);
  ByCategory own;
  double mean = 0;
  for (int n = 0; n < rule.size(); ++n) {
    mean += rule.weights[n] * answer_curve(item, parameters, level + sd * rule.nodes[n], own);
    for (int l = 0; l <= item.steps; ++l) p[l] += rule.weights[n] * own[l];
  }
  return mean;
}

template <typename Probability>
int draw_category(int categories, const Probability& probability, Rng& rng) {
  int k = 0;
  for (double rest = rng.uniform(); k < categories - 1 && (rest -= probability(k)) > 0;) ++k;
  return k;
}

}  // namespace

// The draws are summed in a fixed number of parts, whatever the threads.
CellPosterior describe_cells(const Problem& problem, const std::vector<Parameters>& draws,
                             bool traits, bool precise, Runner& runner) {
  const Shape& shape = problem.specification.shape;
  const int count = static_cast<int>(draws.size());
  const int rows = problem.cells.count;
  const int columns = traits ? shape.classes * shape.dimensions : 0;
  std::vector<CellPosterior> parts(std::min(count, 4),
                                   {Matrix::Zero(rows, shape.classes), Matrix::Zero(rows, columns),
                                    Matrix::Zero(rows, columns)});
  const auto stride = static_cast<int>(parts.size());
  std::vector<std::unique_ptr<Evaluator>> evaluators(runner.threads());
  Ints done(stride);
  runner.expect(count);
  runner.until_done(stride, [&](int part, int slot) {
    if (!evaluators[slot]) evaluators[slot] = std::make_unique<Evaluator>(problem, precise);
    const Parameters& parameters = draws[part + stride * done[part]++];
    add_draw(problem, parameters, evaluators[slot]->at(parameters), 1.0 / count, parts[part]);
    runner.advance();
    return part + stride * done[part] >= count;
  });
  for (int part = 1; part < stride; ++part) {
    parts[0].probability += parts[part].probability;
    parts[0].first += parts[part].first;
    parts[0].second += parts[part].second;
  }
  return parts[0];
}

Matrix cell_log_likelihoods(const Problem& problem, const std::vector<Parameters>& draws,
                            Runner& runner) {
  const int count = static_cast<int>(draws.size());
  Matrix logs(count, problem.cells.count);
  std::vector<std::unique_ptr<Evaluator>> evaluators(runner.threads());
  runner.expect(count);
  runner.for_each(count, [&](int draw, int slot) {
    if (!evaluators[slot]) evaluators[slot] = std::make_unique<Evaluator>(problem, true);
    const double* own = evaluators[slot]->at(draws[draw]).cell_logs();
    for (int c = 0; c < problem.cells.count; ++c) logs(draw, c) = own[c];
    runner.advance();
  });
  if (problem.integration.propagate)
    logs.rowwise() += cell_corrections(problem, draws, runner).transpose();
  return logs;
}

// Swapping two classes brings a draw's class probabilities nearer to their mean over the draws if
// the difference between the two points away from its mean (Stephens, 2000). The margin passes over
// classes that are merely unlike their means.
double swapped_share(const Problem& problem, const std::vector<Parameters>& draws, Runner& runner) {
  constexpr double kLeastCosine = -0.3;
  constexpr std::size_t kPivotDraws = 25;
  std::vector<Parameters> some;
  for (std::size_t j = 0; j < kPivotDraws; ++j)
    some.push_back(draws[j * draws.size() / kPivotDraws]);
  const Cells& cells = problem.cells;
  const Matrix pivot = describe_cells(problem, some, false, false, runner).probability;
  const Eigen::Map<const Vector> weights(values_of(cells.weights.data()), cells.count);
  std::vector<std::unique_ptr<Evaluator>> evaluators(runner.threads());
  Vector swapped = Vector::Zero(static_cast<Eigen::Index>(draws.size()));
  runner.for_each(static_cast<int>(draws.size()), [&](int draw, int slot) {
    if (!evaluators[slot]) evaluators[slot] = std::make_unique<Evaluator>(problem, false);
    const Likelihood& likelihood = evaluators[slot]->at(draws[draw]);
    const auto of = [&](int g) {
      return Eigen::Map<const Vector>(likelihood.class_posterior(g), cells.count);
    };
    for (int g = 1; g < pivot.cols(); ++g) {
      for (int h = 0; h < g; ++h) {
        const Vector own = of(g) - of(h);
        const Vector usual = pivot.col(g) - pivot.col(h);
        const double lengths = weights.dot(own.cwiseAbs2()) * weights.dot(usual.cwiseAbs2());
        if (weights.dot(own.cwiseProduct(usual)) < kLeastCosine * std::sqrt(lengths))
          swapped[draw] = 1;
      }
    }
  });
  return swapped.mean();
}

Vector residual_excess(const Problem& problem, const Parameters& parameters, Runner& runner) {
  const Shape& shape = problem.specification.shape;
  const IntMatrix& codes = problem.persons.codes;
  const CellPosterior cells = describe_cells(problem, {parameters}, true, false, runner);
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
      const double expected = person_curve(shape, parameters, g, i, traits, p);
      const int again = draw_category(
          shape.items[i].steps + 1, [&](int k) { return p[k]; }, rng);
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
