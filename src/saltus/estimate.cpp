#include "saltus/estimate.h"

#include <algorithm>
#include <cmath>

#include "saltus/correction.h"
#include "saltus/starts.h"

namespace saltus::stages {

Matrix difference_hessian(const Problem& problem, const Integration& settings, const Vector& x,
                          double step, bool central, Runner& runner) {
  std::vector<Objective> objectives(runner.threads());
  objectives[0] = make_objective(problem.specification, problem.cells, settings);
  Vector here = Vector::Zero(x.size());
  objectives[0](x, here);
  Matrix hessian(x.size(), x.size());
  runner.for_each(static_cast<int>(x.size()), [&](int j, int slot) {
    Objective& objective = objectives[slot];
    if (!objective) objective = make_objective(problem.specification, problem.cells, settings);
    Vector moved(x.size());
    if (!central && std::isfinite(objective(x + step * Vector::Unit(x.size(), j), moved))) {
      hessian.col(j) = (moved - here) / step;
    } else {
      hessian.col(j) = hessian_column(objective, x, j, step);
    }
  });
  return 0.5 * (hessian + hessian.transpose());
}

Matrix penalty_hessian(const Specification& specification, const Vector& x, Runner& runner) {
  Coordinates coordinates(specification);
  const Penalty penalty(specification);
  const Objective objective = [&](const Vector& at, Vector& gradient) {
    Parameters slopes(specification.shape);
    const double value = -penalty(coordinates.constrain(at.data()), slopes);
    coordinates.differentiate(at.data(), slopes, gradient.data());
    gradient = -gradient;
    return value;
  };
  Matrix hessian = Matrix::Zero(x.size(), x.size());
  Vector gradient(x.size());
  if (objective(x, gradient) == 0) return hessian;
  for (int j = 0; j < x.size(); ++j) {
    hessian.col(j) = hessian_column(objective, x, j, 1e-4);
    runner.poll();
  }
  return 0.5 * (hessian + hessian.transpose());
}

// On the grid so short a step never changes the nodes, and a large model can then do with fewer.
// Sites of expectation propagation settle only roughly, and need a longer step.
Matrix find_hessian(const Problem& problem, const Vector& x, Runner& runner) {
  Integration settings = problem.integration.precise();
  if (settings.propagate) {
    const Matrix hessian = difference_hessian(problem, settings, x, 1e-4, true, runner);
    return problem.specification.prior.flat ? corrected_hessian(problem, x, hessian, runner)
                                            : hessian;
  }
  const double work = Posterior(problem.specification, problem.cells, settings).work(x);
  if (work * static_cast<double>(x.size()) < 2e8)
    return difference_hessian(problem, settings, x, 1e-4, true, runner);
  settings.tolerance = 1e-6;
  return difference_hessian(problem, settings, x, 1e-7, false, runner);
}

// The step is long enough to see past the rounding of the integrals.
Matrix rough_hessian(const Problem& problem, const Vector& x, Runner& runner) {
  const double step = 0.2 * std::sqrt(std::min(Starts(problem).variance(), 0.1));
  return difference_hessian(problem, problem.integration, x, step, true, runner);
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

}  // namespace saltus::stages
