#include "mirt/composite.h"

#include <cmath>
#include <numeric>

#include "core/optimise.h"
#include "mirt/louis.h"

namespace saltus::mirt {
namespace {

// At the nodes of the classes from cell `first` on: each class's indicator, the traits, and their
// squares.
Matrix node_functions(const Population& population, const Matrix& values, int first,
                      const Matrix& nodes) {
  const int classes = population.layout.classes;
  const int traits = population.traits;
  Matrix functions = Matrix::Zero(classes + 2 * traits, classes * nodes.cols());
  for (int c = 0; c < classes; ++c) {
    const double* cell = &values(0, first + c);
    Matrix x = Matrix::Zero(traits, nodes.cols());
    for (int k = 0; k < nodes.rows(); ++k) {
      const Bend bend(population.bend_of(cell, k), population.layout.symmetric);
      for (int q = 0; q < nodes.cols(); ++q) x(k, q) = bend(nodes(k, q)).v[0];
    }
    const Population::Traits own = population.traits_of(cell);
    auto block = functions.middleCols(c * nodes.cols(), nodes.cols());
    block.row(c).setOnes();
    block.middleRows(classes, traits) = product(own.root, x).colwise() + own.mean;
    block.bottomRows(traits) = block.middleRows(classes, traits).cwiseAbs2();
  }
  return functions;
}

}  // namespace

// The error is the change when the nodes move by half a step.
Patterns describe_patterns(const Composite& model, const Matrix& values, bool posteriors,
                           Runner& runner) {
  if (!model.on_grid()) return sampled::describe_patterns(model, values, posteriors, runner);
  const Population& population = model.population;
  const Vector raw = population.fold(values).raw;
  Patterns result{Vector(model.n_patterns()), 0,
                  Matrix(model.n_patterns(),
                         posteriors ? population.layout.classes + 2 * population.traits : 0)};
  for (int g = 0, first = 0; g < static_cast<int>(model.samples.size()); ++g) {
    const Sample& sample = model.samples[g];
    Mesh mesh = affordable_mesh(sample, model.part(raw, g));
    Grid grid(sample, mesh, 0, runner);
    const Evaluation own =
        grid.evaluate(model.part(raw, g), false,
                      posteriors ? node_functions(population, values, g, grid.nodes()) : Matrix());
    result.log_likelihood.segment(first, sample.n_patterns()) = own.by_pattern;
    result.posteriors.middleRows(first, sample.n_patterns()) = own.means;
    first += sample.n_patterns();
    if (posteriors || model.rough) continue;
    mesh.shift = 0.5;
    const Evaluation moved = Grid(sample, mesh, 0, runner).evaluate(model.part(raw, g), false);
    result.error += std::abs(own.log_likelihood - moved.log_likelihood);
  }
  return result;
}

// With J the derivatives of the folded parameters, it is J' I J for their information I, less what
// the fold's own curvature and the penalties' add. Those come from differences with the
// likelihood's gradient held still.
Matrix observed_information(const Composite& model, const Vector& x, Runner& runner) {
  if (!model.on_grid()) return sampled::observed_information(model, x, runner);
  const Population& population = model.population;
  const Population::Folded folded = population.fold(population.values(x));
  const int width = population.layout.size();
  Matrix result = Matrix::Zero(x.size(), x.size());
  Vector gradient(folded.raw.size());
  for (int g = 0; g < static_cast<int>(model.samples.size()); ++g) {
    const Vector raw = model.part(folded.raw, g);
    Mesh mesh = affordable_mesh(model.samples[g], raw);
    // Standard errors need fewer digits than the likelihood does.
    mesh.radius -= 1;
    mesh.spacing *= population.layout.traits > 1 ? 1.5 : 1.2;
    Grid grid(model.samples[g], mesh, model.pseudo, runner);
    Vector own;
    const Matrix information = grid_information(grid, raw, own, runner);
    model.part(gradient, g) = own;
    Matrix half = Matrix::Zero(width, x.size());
    for (const auto& [to, p, slope] : folded.entries) {
      if (to / width == g) half.col(p) += slope * information.col(to % width);
    }
    half.transposeInPlace();
    for (const auto& [to, p, slope] : folded.entries) {
      if (to / width == g) result.col(p) += slope * half.col(to % width);
    }
  }
  const Vector rates = population.rates(x);
  result = rates.asDiagonal() * result * rates.asDiagonal();
  const Objective rest = [&](const Vector& at, Vector& slopes) {
    runner.poll();
    const Population::Folded moved = population.fold(population.values(at));
    Vector by_raw = gradient;
    population.penalise(moved.raw, by_raw);
    slopes = population.pull_back(moved, at, by_raw);
    return moved.valid ? 0 : kInfinity;
  };
  return result - hessian(rest, x, 1e-5);
}

void carry_scores(const Composite& model, const Population::Folded& folded, const Vector& x, int g,
                  const Matrix& scores, Eigen::Ref<Matrix> to) {
  const int width = model.population.layout.size();
  const Matrix across = scores.transpose();
  for (const auto& [raw, p, slope] : model.population.chain(folded, x)) {
    if (raw / width == g) to.col(p) += slope * across.col(raw % width);
  }
}

Matrix pattern_scores(const Composite& model, const Vector& x, Runner& runner) {
  if (!model.on_grid()) return sampled::pattern_scores(model, x, runner);
  const Population::Folded folded = model.population.fold(model.population.values(x));
  Matrix scores = Matrix::Zero(model.n_patterns(), x.size());
  for (int g = 0, before = 0; g < static_cast<int>(model.samples.size()); ++g) {
    const Vector raw = model.part(folded.raw, g);
    Grid grid(model.samples[g], affordable_mesh(model.samples[g], raw), 0, runner);
    grid_scores(grid, raw, [&](int first, const Matrix& own) {
      carry_scores(model, folded, x, g, own, scores.middleRows(before + first, own.cols()));
    });
    before += model.samples[g].n_patterns();
  }
  return scores;
}

}  // namespace saltus::mirt
