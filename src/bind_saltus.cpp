#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "bind.h"
#include "core/special.h"
#include "saltus/classes.h"
#include "saltus/scores.h"

// `model` and `persons` are the lists that saltus_core_model() and saltus_persons() make in R.
// Parameters cross as a list of draws x values matrices, one for each block of Parameters, except
// that covariance matrices stand in for their Cholesky factors.
namespace {

using namespace saltus;
using namespace saltus::stages;

constexpr std::array<const char*, Parameters::kBlocks> kBlockNames = {
    "difficulty", "slope", "tau", "mean", "covariance", "gamma", "delta", "item_sd"};

double number(const Rcpp::List& list, const char* name) { return Rcpp::as<double>(list[name]); }
int count(const Rcpp::List& list, const char* name) { return Rcpp::as<int>(list[name]); }
bool flag(const Rcpp::List& list, const char* name) { return Rcpp::as<bool>(list[name]); }

Shape read_shape(const Rcpp::List& model) {
  Shape shape{count(model, "classes"),
              count(model, "groups"),
              count(model, "dimensions"),
              count(model, "class_terms"),
              count(model, "trait_terms"),
              flag(model, "free_slopes"),
              {}};
  const Rcpp::IntegerVector dimension = model["dimension"];
  const Rcpp::IntegerVector group = model["group"];
  const Rcpp::IntegerVector steps = model["steps"];
  for (int i = 0, first_step = 0; i < steps.size(); first_step += steps[i++]) {
    shape.items.push_back({dimension[i] - 1, group[i] - 1, steps[i], first_step});
  }
  return shape;
}

Prior read_prior(const Rcpp::List& list) {
  Prior prior;
  prior.flat = list.size() == 0;
  if (prior.flat) return prior;
  prior.conjugate = Rcpp::as<std::string>(list["type"]) == "conjugate";
  prior.beta = {number(list, "betaMean"), number(list, "betaVariance")};
  prior.tau = {number(list, "tauMean"), number(list, "tauVariance")};
  prior.mu = {number(list, "muMean"), number(list, "muVariance")};
  prior.gamma.variance = number(list, "gammaVariance");
  prior.delta.variance = number(list, "deltaVariance");
  prior.step.variance = number(list, "stepVariance");
  prior.slope.variance = number(list, "slopeVariance");
  prior.dirichlet = number(list, "dirichlet");
  if (prior.conjugate) {
    prior.wishart_df = number(list, "wishartDf");
    prior.wishart_rate = 1 / number(list, "wishartScale");
    prior.item_shape = number(list, "itemShape");
    prior.item_rate = number(list, "itemRate");
  } else {
    prior.sd = {number(list, "sdDf"), number(list, "sdScale")};
    prior.item_sd = {number(list, "itemSdDf"), number(list, "itemSdScale")};
    prior.lkj = number(list, "lkj");
  }
  return prior;
}

Specification read_specification(const Rcpp::List& model) {
  const ItemDesign design{as_matrix(model["basis"]), as_vector(model["basis_means"]),
                          as_vector(model["basis_variances"]), flag(model, "item_error"),
                          number(model, "resolution")};
  return {read_shape(model), design, read_prior(model["prior"]), Rcpp::as<Ints>(model["ranks"]),
          as_constraints(model, "constraints")};
}

Problem read_problem(const Rcpp::List& model, const Rcpp::List& persons, const Runner& runner) {
  Problem problem{read_specification(model),
                  {as_int_matrix(persons["codes"]), as_vector(persons["weights"]),
                   as_matrix(persons["class_design"]), as_matrix(persons["trait_design"])},
                  {},
                  {flag(model, "propagate"), number(model, "tolerance"), runner.simd()}};
  problem.cells = collapse(problem.specification.shape, problem.persons);
  return problem;
}

// Replaces a K x K covariance by its Cholesky factor. A pivot of zero leaves its column empty.
void factorise(double* matrix, int size) {
  for (int k = 0; k < size; ++k) {
    double* row = matrix + k * size;
    for (int d = 0; d <= k; ++d) {
      const double* earlier = matrix + d * size;
      double rest = row[d];
      for (int l = 0; l < d; ++l) rest -= row[l] * earlier[l];
      row[d] = d == k ? std::sqrt(std::max(rest, 0.0)) : earlier[d] > 1e-6 ? rest / earlier[d] : 0;
    }
    std::fill(row + k + 1, row + size, 0.0);
  }
}

// The reverse.
void multiply_out(double* matrix, int size) {
  const Doubles factor(matrix, matrix + size * size);
  for (int at = 0; at < size * size; ++at) {
    matrix[at] = 0;
    for (int d = 0; d < size; ++d)
      matrix[at] += factor[at / size * size + d] * factor[at % size * size + d];
  }
}

std::vector<Parameters> read_parameters(const Rcpp::List& blocks, const Shape& shape) {
  std::vector<Parameters> draws;
  for (int b = 0; b < Parameters::kBlocks; ++b) {
    const Rcpp::NumericMatrix values = blocks[kBlockNames[b]];
    draws.resize(values.nrow(), Parameters(shape));
    for (int draw = 0; draw < values.nrow(); ++draw) {
      Doubles& block = *draws[draw].blocks()[b];
      for (int j = 0; j < values.ncol(); ++j) block.at(j) = values(draw, j);
    }
  }
  for (Parameters& draw : draws) {
    for (int g = 0; g < shape.classes; ++g)
      factorise(&draw.factor[shape.factor_at(g)], shape.dimensions);
  }
  return draws;
}

Rcpp::IntegerVector cell_numbers(const Cells& cells) {
  Rcpp::IntegerVector numbers(cells.cell_of.begin(), cells.cell_of.end());
  for (int& number : numbers) ++number;
  return numbers;
}

}  // namespace

// `given` holds the blocks of further starts, or nothing. `modes` has a column for each of the best
// peaks.
// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_mode_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                           const Rcpp::List& plan, const Rcpp::List& given, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  std::vector<Parameters> starts;
  if (given.size() > 0) starts = read_parameters(given, problem.specification.shape);
  const Modes found =
      find_modes(problem, as_plan(plan), starts, as_constraints(plan, "start"), runner);
  const Peak& best = found.peaks.distinct.front();
  Matrix modes(best.x.size(), std::min<std::size_t>(found.peaks.distinct.size(), 8));
  for (int m = 0; m < modes.cols(); ++m) modes.col(m) = found.peaks.distinct[m].x;
  return Rcpp::List::create(
      Rcpp::Named("x") = to_r(best.x), Rcpp::Named("log_likelihood") = found.log_likelihood,
      Rcpp::Named("converged") = best.converged, Rcpp::Named("peaks") = to_r(found.peaks),
      Rcpp::Named("modes") = to_r(modes));
}

// The Hessian of minus the log posterior at `x` or, with `scores`, the persons' scores there.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix saltus_derivatives_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                                           const Rcpp::NumericVector& x, bool scores,
                                           const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r((scores ? person_scores : find_hessian)(read_problem(model, persons, runner),
                                                      as_vector(x), runner));
}

// Draws x (item group, class), where the class varies fastest.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix saltus_shares_cpp(const Rcpp::List& model, const Rcpp::List& blocks,
                                      const Rcpp::List& run) {
  const Shape shape = read_shape(model);
  const std::vector<Parameters> draws = read_parameters(blocks, shape);
  Matrix shares(draws.size(), shape.classes * shape.groups);
  make_runner(run).for_each(static_cast<int>(draws.size()), [&](int draw, int /*slot*/) {
    const Matrix own = expected_shares(shape, draws[draw]);
    for (Eigen::Index at = 0; at < own.size(); ++at) shares(draw, at) = own(at);
  });
  return to_r(shares);
}

// Returns `x`, coordinates x (draw, chain), and a row of `sampler` for each chain, and the `shares`
// of the modes.
// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_sample_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                             const Rcpp::NumericMatrix& modes, const Rcpp::List& control,
                             const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  const ChainOptions options{count(control, "warmup"), count(control, "draws"),
                             count(control, "maxDepth"), number(control, "acceptance")};
  const auto [chains, shares, mode_of] =
      sample(problem, as_matrix(modes), count(control, "chains"), options, runner);
  Matrix x(modes.nrow(), chains.size() * options.draws);
  Matrix sampler = Matrix::Zero(chains.size(), 6);
  for (int c = 0; c < sampler.rows(); ++c) {
    x.middleCols(c * options.draws, options.draws) = chains[c]->draws();
    sampler(c, 5) = mode_of[c] + 1;
    sampler(c, 0) = chains[c]->step_size();
    for (const Transition& transition : chains[c]->transitions()) {
      sampler(c, 1) += transition.acceptance / options.draws;
      sampler(c, 2) += transition.leapfrogs;
      sampler(c, 3) += transition.divergent ? 1 : 0;
      sampler(c, 4) += transition.truncated ? 1 : 0;
    }
  }
  return Rcpp::List::create(Rcpp::Named("x") = to_r(x), Rcpp::Named("sampler") = to_r(sampler),
                            Rcpp::Named("shares") = shares);
}

// The parameters at each column of coordinates.
// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_constrain_cpp(const Rcpp::List& model, const Rcpp::NumericMatrix& x) {
  const Specification specification = read_specification(model);
  const Shape& shape = specification.shape;
  Coordinates coordinates(specification);
  Parameters parameters(shape);
  std::vector<Matrix> blocks;
  for (const Doubles* block : parameters.blocks()) blocks.emplace_back(x.ncol(), block->size());
  for (int draw = 0; draw < x.ncol(); ++draw) {
    parameters = coordinates.constrain(&x(0, draw));
    for (int g = 0; g < shape.classes; ++g)
      multiply_out(&parameters.factor[shape.factor_at(g)], shape.dimensions);
    for (int b = 0; b < Parameters::kBlocks; ++b) {
      for (int j = 0; j < blocks[b].cols(); ++j) blocks[b](draw, j) = (*parameters.blocks()[b])[j];
    }
  }
  Rcpp::List result;
  for (int b = 0; b < Parameters::kBlocks; ++b) result[kBlockNames[b]] = to_r(blocks[b]);
  return result;
}

// The objective and its gradient at `x`, which is recycled to the number of coordinates.
// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_objective_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                                const Rcpp::NumericVector& x, const Rcpp::List& run) {
  const Problem problem = read_problem(model, persons, make_runner(run));
  Vector point(Coordinates(problem.specification).size());
  for (int j = 0; j < point.size(); ++j) point[j] = x[j % x.size()];
  Vector gradient = Vector::Zero(point.size());
  const double value =
      Posterior(problem.specification, problem.cells, problem.integration)(point, gradient);
  return Rcpp::List::create(Rcpp::Named("x") = to_r(point), Rcpp::Named("value") = value,
                            Rcpp::Named("gradient") = to_r(gradient));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_describe_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                               const Rcpp::List& blocks, bool traits, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  const CellPosterior cells =
      describe_cells(problem, read_parameters(blocks, problem.specification.shape), traits, runner);
  return Rcpp::List::create(Rcpp::Named("cell") = cell_numbers(problem.cells),
                            Rcpp::Named("probability") = to_r(cells.probability),
                            Rcpp::Named("first") = to_r(cells.first),
                            Rcpp::Named("second") = to_r(cells.second));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_cell_logs_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                                const Rcpp::List& blocks, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  const Matrix logs =
      cell_log_likelihoods(problem, read_parameters(blocks, problem.specification.shape), runner);
  return Rcpp::List::create(Rcpp::Named("cell") = cell_numbers(problem.cells),
                            Rcpp::Named("logs") = to_r(logs));
}

// The number of cells, and of units in each dimension: what the work grows with.
// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_sizes_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                            const Rcpp::List& run) {
  const Problem problem = read_problem(model, persons, make_runner(run));
  Ints units;
  Ints blocks;
  for (const Dimension& dimension : problem.cells.dimensions) {
    units.push_back(dimension.unit_count());
    blocks.push_back(static_cast<int>(dimension.blocks.size()));
  }
  return Rcpp::List::create(Rcpp::Named("cells") = problem.cells.count,
                            Rcpp::Named("units") = units, Rcpp::Named("blocks") = blocks);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector saltus_residuals_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                                         const Rcpp::List& blocks, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  return to_r(residual_excess(problem, read_parameters(blocks, problem.specification.shape).front(),
                              runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix saltus_class_shares_cpp(const Rcpp::NumericMatrix& gamma,
                                            const Rcpp::List& persons, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r(mean_class_shares(as_matrix(gamma), as_matrix(persons["class_design"]),
                                as_vector(persons["weights"]), runner));
}
