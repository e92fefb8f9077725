#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "bind.h"
#include "core/special.h"
#include "saltus/classes.h"
#include "saltus/correction.h"
#include "saltus/sampler.h"
#include "saltus/scores.h"

// `model` and `persons` are the lists that saltus_core_model() and saltus_persons() make in R.
// Parameters cross as a list of draws x values matrices, one for each block of Parameters, except
// that covariance matrices stand in for their Cholesky factors.
namespace {

using namespace saltus;
using namespace saltus::stages;

constexpr std::array<const char*, Parameters::kBlocks> kBlockNames = {
    "difficulty", "slope", "tau", "mean", "covariance", "gamma", "delta", "item_sd", "testlet_sd"};

double number(const Rcpp::List& list, const char* name) { return Rcpp::as<double>(list[name]); }
int count(const Rcpp::List& list, const char* name) { return Rcpp::as<int>(list[name]); }
bool flag(const Rcpp::List& list, const char* name) { return Rcpp::as<bool>(list[name]); }

// R counts from 1, and has 0 for none.
Ints positions(const Rcpp::IntegerVector& numbers) {
  Ints places(numbers.begin(), numbers.end());
  for (int& place : places) --place;
  return places;
}

Shape read_shape(const Rcpp::List& model) {
  const Rcpp::LogicalMatrix loadings = model["loadings"];
  Shape shape{count(model, "classes"),
              count(model, "groups"),
              loadings.ncol(),
              count(model, "testlets"),
              count(model, "class_terms"),
              count(model, "trait_terms"),
              flag(model, "free_slopes"),
              flag(model, "equal_covariance"),
              positions(model["axis_of"]),
              positions(model["free_taus"]),
              {}};
  const Ints group = positions(model["group"]);
  const Ints testlet = positions(model["testlet"]);
  const Ints slope_set = positions(model["slope_set"]);
  const Ints scale = positions(model["scale"]);
  const Rcpp::IntegerVector steps = model["steps"];
  const Rcpp::NumericVector guessing = model["guessing"];
  for (int i = 0, first_step = 0; i < steps.size(); first_step += steps[i++]) {
    Ints dimensions;
    for (int k = 0; k < shape.dimensions; ++k) {
      if (loadings(i, k) != 0) dimensions.push_back(k);
    }
    shape.items.push_back({dimensions, group[i], steps[i], first_step, testlet[i], slope_set[i],
                           scale[i], guessing[i]});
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
  prior.testlet_sd = {number(list, "testletSdDf"), number(list, "testletSdScale")};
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
                  {flag(model, "propagate"), number(model, "tolerance"), runner.simd()},
                  number(model, "largest_error")};
  problem.cells =
      collapse(problem.specification.shape, problem.persons, problem.integration.propagate);
  return problem;
}

// Replaces a K x K covariance by its Cholesky factor. A pivot of zero leaves its column empty.
void factorise(double* matrix, const Ints& axis_of) {
  const auto size = static_cast<int>(axis_of.size());
  const Doubles covariance(matrix, matrix + size * size);
  for (int at = 0; at < size * size; ++at)
    matrix[axis_of[at / size] * size + axis_of[at % size]] = covariance[at];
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
void multiply_out(double* matrix, const Ints& axis_of) {
  const auto size = static_cast<int>(axis_of.size());
  const Doubles factor(matrix, matrix + size * size);
  for (int at = 0; at < size * size; ++at) {
    matrix[at] = 0;
    for (int d = 0; d < size; ++d)
      matrix[at] += factor[axis_of[at / size] * size + d] * factor[axis_of[at % size] * size + d];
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
      factorise(&draw.factor[shape.factor_at(g)], shape.axis_of);
  }
  return draws;
}

Rcpp::IntegerVector numbers_of(const Ints& places) {
  Rcpp::IntegerVector numbers(places.begin(), places.end());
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
  const Modes found = find_modes(problem, as_plan(plan), starts, as_constraints(plan, "start"),
                                 flag(plan, "polish"), runner);
  const Peak& best = found.peaks.distinct.front();
  Matrix modes(best.x.size(), std::min<std::size_t>(found.peaks.distinct.size(), 12));
  for (int m = 0; m < modes.cols(); ++m) modes.col(m) = found.peaks.distinct[m].x;
  return Rcpp::List::create(
      Rcpp::Named("x") = to_r(best.x), Rcpp::Named("log_likelihood") = found.log_likelihood,
      Rcpp::Named("error") = found.error, Rcpp::Named("converged") = best.converged,
      Rcpp::Named("peaks") = to_r(found.peaks), Rcpp::Named("modes") = to_r(modes));
}

// The Hessian of minus the log posterior at `x` or, with `scores`, the persons' scores there.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix saltus_derivatives_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                                           const Rcpp::NumericVector& x, bool scores,
                                           const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  return to_r(scores ? person_scores(problem, as_vector(x), runner)
                     : find_hessian(problem, as_vector(x), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix saltus_penalty_hessian_cpp(const Rcpp::List& model,
                                               const Rcpp::NumericVector& x,
                                               const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r(penalty_hessian(read_specification(model), as_vector(x), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector saltus_correction_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                                          const Rcpp::NumericMatrix& x, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r(gradient_correction(read_problem(model, persons, runner), as_matrix(x), runner));
}

// [[Rcpp::export(rng = false)]]
double saltus_swapped_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                          const Rcpp::List& blocks, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  return swapped_share(problem, read_parameters(blocks, problem.specification.shape), runner);
}

// Draws x (set, class), where the class varies fastest.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix saltus_shares_cpp(const Rcpp::List& model, const Rcpp::List& blocks,
                                      const Rcpp::NumericMatrix& sets, const Rcpp::List& run) {
  const Matrix members = as_matrix(sets);
  const Shape shape = read_shape(model);
  const std::vector<Parameters> draws = read_parameters(blocks, shape);
  Matrix shares(draws.size(), shape.classes * members.cols());
  make_runner(run).for_each(static_cast<int>(draws.size()), [&](int draw, int /*slot*/) {
    const Matrix own = expected_shares(shape, draws[draw], members);
    for (Eigen::Index at = 0; at < own.size(); ++at) shares(draw, at) = own(at);
  });
  return to_r(shares);
}

// Samples in rounds, each a list like Sampler::Round. `next_round` is given what there is so far,
// and returns another round or NULL: `x`, coordinates x (draw, chain); each one's `basin`; the
// `errors` of the basins' shares; and a row of `sampler` for each basin and chain.
// [[Rcpp::export(rng = false)]]
void saltus_sample_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                       const Rcpp::NumericMatrix& modes, const Rcpp::List& control,
                       const Rcpp::Function& next_round, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem = read_problem(model, persons, runner);
  const int chains = count(control, "chains");
  Sampler sampler(problem, as_matrix(modes), chains, count(control, "warmup"), runner);
  for (Rcpp::List round = control; round.size() > 0;) {
    const Sampler::Draws draws =
        sampler.run({count(round, "draws"), number(round, "acceptance"), flag(round, "keep"),
                     flag(round, "slow"), flag(round, "explore")});
    Matrix table = Matrix::Zero(static_cast<Eigen::Index>(sampler.basins().size()) * chains, 5);
    Doubles errors;
    int row = 0;
    for (const Sampler::Basin& basin : sampler.basins()) {
      errors.push_back(basin.error);
      for (const auto& chain : basin.chains) {
        table(row, 0) = chain->step_size();
        for (const Transition& transition : chain->transitions()) {
          table(row, 1) += transition.acceptance / chain->count();
          table(row, 2) += transition.leapfrogs;
          table(row, 3) += transition.divergent ? 1 : 0;
          table(row, 4) += transition.truncated ? 1 : 0;
        }
        ++row;
      }
    }
    round = next_round(Rcpp::List::create(
        Rcpp::Named("x") = to_r(draws.x), Rcpp::Named("basin") = numbers_of(draws.basin_of),
        Rcpp::Named("errors") = errors, Rcpp::Named("missed") = sampler.missed(),
        Rcpp::Named("sampler") = to_r(table), Rcpp::Named("work") = sampler.work()));
  }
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
      multiply_out(&parameters.factor[shape.factor_at(g)], shape.axis_of);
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
  const std::vector<Parameters> draws = read_parameters(blocks, problem.specification.shape);
  const CellPosterior cells = describe_cells(problem, draws, traits, draws.size() < 20, runner);
  return Rcpp::List::create(Rcpp::Named("cell") = numbers_of(problem.cells.cell_of),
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
  return Rcpp::List::create(Rcpp::Named("cell") = numbers_of(problem.cells.cell_of),
                            Rcpp::Named("logs") = to_r(logs));
}

// The number of cells, and the work of a gradient at ordinary parameters; infinite if the tables
// would be too large.
// [[Rcpp::export(rng = false)]]
Rcpp::List saltus_sizes_cpp(const Rcpp::List& model, const Rcpp::List& persons,
                            const Rcpp::List& run) {
  const Problem problem = read_problem(model, persons, make_runner(run));
  return Rcpp::List::create(Rcpp::Named("cells") = problem.cells.count,
                            Rcpp::Named("work") = ordinary_work(problem));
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
