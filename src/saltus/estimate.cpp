#include "saltus/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/rank.h"
#include "core/special.h"
#include "saltus/classes.h"

namespace saltus::stages {
namespace {

constexpr int kChainStream = -1;      // no start has this stream
constexpr double kLeastShare = 0.02;  // of the posterior, for a mode to get a chain

}  // namespace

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

// Persons of one cell differ only in the steps that they passed.
Matrix person_scores(const Problem& problem, const Vector& x, Runner& runner) {
  constexpr double kStep = 1e-4;
  const Shape& shape = problem.specification.shape;
  const IntMatrix& codes = problem.persons.codes;
  Matrix scores = Matrix::Zero(codes.rows(), x.size());
  runner.for_each(static_cast<int>(x.size()), [&](int j, int /*slot*/) {
    Coordinates coordinates(problem.specification);
    Likelihood likelihood(shape, problem.cells, problem.integration.precise());
    Doubles costs(shape.step_count());
    for (const double side : {0.5 / kStep, -0.5 / kStep}) {
      const Vector moved = x + std::copysign(kStep, side) * Vector::Unit(x.size(), j);
      const Parameters& parameters = coordinates.constrain(moved.data());
      if (!std::isfinite(likelihood.forward(parameters))) return void(scores.col(j).setZero());
      for (Eigen::Index p = 0; p < codes.rows(); ++p)
        scores(p, j) += side * likelihood.cell_logs()[problem.cells.cell_of[p]];
      for (std::size_t l = 0; l < costs.size(); ++l) costs[l] += side * parameters.difficulty[l];
    }
    for (int i = 0; i < shape.item_count(); ++i) {
      for (int l = 0; l < shape.items[i].steps; ++l) {
        const double cost = costs[shape.items[i].first_step + l];
        if (cost != 0) scores.col(j) -= cost * (codes.col(i).array() > l).cast<double>().matrix();
      }
    }
  });
  return scores;
}

// By Laplace's method a mode's mass is its density times the determinant of its scale.
Sample sample(const Problem& problem, const Matrix& modes, int chains, const ChainOptions& options,
              Runner& runner) {
  const Specification& specification = problem.specification;
  const auto count = static_cast<int>(modes.cols());
  Sample result{std::vector<std::unique_ptr<Chain>>(chains), Doubles(count), {}};
  std::vector<Matrix> scales;
  for (int m = 0; m < count; ++m) {
    // No direction starts wider than the default priors.
    const Inverse inverse =
        invert_information(find_hessian(problem, modes.col(m), runner), 0.1, runner);
    scales.emplace_back(modes.rows(), modes.rows()) << inverse.root, inverse.flat;
    Vector gradient(modes.rows());
    result.shares[m] = inverse.log_volume - Posterior(specification, problem.cells,
                                                      problem.integration)(modes.col(m), gradient);
  }
  softmax(result.shares.data(), count);
  Ints heaviest(count);
  std::iota(heaviest.begin(), heaviest.end(), 0);
  std::stable_sort(heaviest.begin(), heaviest.end(),
                   [&](int a, int b) { return result.shares[a] > result.shares[b]; });
  for (int c = 0; c < chains; ++c) {
    const bool matters = c < count && result.shares[heaviest[c]] >= kLeastShare;
    result.mode_of.push_back(heaviest[matters ? c : 0]);
  }

  runner.expect(static_cast<std::int64_t>(chains) * (options.warmup + options.draws));
  runner.until_done(chains, [&](int c, int /*slot*/) {
    std::unique_ptr<Chain>& chain = result.chains[c];
    if (!chain) {
      const auto coordinates = std::make_shared<Coordinates>(specification);
      const auto in_order = [coordinates, &specification](const Vector& x) {
        const Ints order =
            class_order(specification.shape, coordinates->constrain(x.data()), specification.ranks);
        return std::is_sorted(order.begin(), order.end());
      };
      chain =
          std::make_unique<Chain>(make_objective(specification, problem.cells, problem.integration),
                                  in_order, modes.col(result.mode_of[c]), scales[result.mode_of[c]],
                                  options, Rng(runner.seed(), kChainStream, c));
    }
    if (chain->advance()) runner.advance();
    return chain->done();
  });
  return result;
}

}  // namespace saltus::stages
