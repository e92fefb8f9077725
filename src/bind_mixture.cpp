#include "bind.h"
#include "mixture/report.h"
#include "mixture/search.h"
#include "mixture/sweep.h"

// See R/mixture-laws.R for a `problem`. The model points into it, so its arrays must have the types
// read here.
namespace {

using namespace saltus;
using namespace saltus::mixture;
using Rcpp::List;
using Rcpp::Named;

std::vector<int> integers(const List& list, const char* name) {
  return Rcpp::as<std::vector<int>>(list[name]);
}

// The laws and X alone.
Model read_laws(const List& problem) {
  Model model{};
  const std::vector<int> types = integers(problem, "types");
  const std::vector<int> sizes = integers(problem, "sizes");
  const std::vector<int> firsts = integers(problem, "firsts");
  for (std::size_t law = 0; law < types.size(); ++law)
    model.laws.push_back({static_cast<Type>(types[law]), firsts[law], sizes[law]});
  model.size = Rcpp::as<int>(problem["size"]);
  model.offset = as_vector(problem["offset"]);
  model.prior = as_vector(problem["prior"]);
  model.starts = integers(problem, "starts");
  model.columns = integers(problem, "columns");
  model.slopes = Rcpp::as<std::vector<double>>(problem["slopes"]);
  return model;
}

Model read_model(const List& problem) {
  Model model = read_laws(problem);
  model.classes = Rcpp::as<int>(problem["classes"]);
  model.waves = Rcpp::as<int>(problem["waves"]);
  model.tops = Rcpp::as<int>(problem["tops"]);
  model.nodes = Rcpp::as<bool>(problem["nodes"]);
  for (const List own : List(problem["blocks"])) {
    Block block{};
    block.type = static_cast<Type>(Rcpp::as<int>(own["type"]));
    block.column = model.width;
    block.size = Rcpp::as<int>(own["numbers"]);
    if (block.type == Type::kNormal) {
      block.first_law = Rcpp::as<int>(own["first_law"]);
      block.laws = Rcpp::as<int>(own["law_count"]);
      block.least_variance = as_vector(own["least_variance"]);
      block.heap = as_vector(own["heap"]);
    }
    model.blocks.push_back(block);
    model.width += block.size;
    const std::vector<int> laws = integers(own, "laws");
    const std::vector<int> kinds = integers(own, "kinds");
    const auto parts = Rcpp::as<std::vector<std::vector<int>>>(own["parts"]);
    const int stride = Rcpp::as<int>(own["stride"]);
    for (std::size_t at = 0; at < laws.size(); ++at, model.rows += block.features())
      model.cases.push_back({laws[at], stride, model.rows, parts.at(kinds[at] - 1)});
  }
  model.numbers = REAL(problem["numbers"]);
  model.seen = INTEGER(problem["seen"]);
  model.moves = INTEGER(problem["moves"]);
  model.copies = REAL(problem["copies"]);
  model.unit_starts = integers(problem, "unit_starts");
  model.top_laws = INTEGER(problem["top_laws"]);
  model.weights = REAL(problem["weights"]);
  return model;
}

// The `constraints` of a problem are made by mixture_constraints() in R.
Report read_report(const Model& model, const List& problem) {
  std::vector<Reading> readings;
  if (as_constraints(problem, "constraints").targets.size() > 0) {
    const List constraints = problem["constraints"];
    for (const List own : List(constraints["readings"])) {
      readings.push_back({static_cast<Link>(Rcpp::as<int>(own["link"])), integers(own, "at"),
                          Rcpp::as<std::vector<double>>(own["weights"])});
    }
  }
  return make_report(model, readings);
}

Chart read_chart(const Model& model, const List& problem) {
  Rng rng(0, 0);
  Vector reference(model.size);
  for (Eigen::Index j = 0; j < reference.size(); ++j) reference[j] = rng.uniform() - 0.5;
  return {read_report(model, problem), as_constraints(problem, "constraints"), reference};
}

}  // namespace

// If every start fails, the result has only the `collapses`.
// [[Rcpp::export(rng = false)]]
Rcpp::List mixture_search_cpp(const Rcpp::List& problem, const Rcpp::NumericMatrix& starts,
                              const Rcpp::List& given, const Rcpp::List& options,
                              const Rcpp::List& run) {
  Runner runner = make_runner(run);
  SearchPlan plan = as_plan(options);
  for (const Rcpp::NumericVector x : given) plan.given.push_back(as_vector(x));
  std::vector<int> collapses;
  const Model model = read_model(problem);
  const Chart chart = read_chart(model, problem);
  const Peaks peaks = find_peaks(model, chart, as_matrix(starts), plan, collapses, runner);
  if (peaks.distinct.empty()) return List::create(Named("collapses") = collapses);
  const Peak& best = peaks.distinct.front();
  return List::create(Named("x") = to_r(best.x), Named("converged") = best.converged,
                      Named("size") = chart.size(), Named("peaks") = to_r(peaks),
                      Named("collapses") = collapses);
}

// Matrices have a row for each unit or member.
// [[Rcpp::export(rng = false)]]
Rcpp::List mixture_describe_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& x,
                                bool scores, const Rcpp::List& run) {
  const Model model = read_model(problem);
  const Posteriors own =
      Sweep(model, nullptr, make_runner(run).simd()).describe(as_vector(x), scores);
  const auto turned = [](const Matrix& values) { return to_r(Matrix(values.transpose())); };
  return List::create(Named("logs") = to_r(own.log_likelihood), Named("tops") = turned(own.tops),
                      Named("classes") = turned(own.classes), Named("scores") = turned(own.scores));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mixture_information_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& x,
                                            const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Model model = read_model(problem);
  const Chart chart = read_chart(model, problem);
  const Matrix information = observed_information(model, as_vector(x), runner);
  if (!chart.constrains()) return to_r(information);
  Vector gradient;
  Sweep(model, nullptr, runner.simd())(as_vector(x), gradient);
  return to_r(chart.information(chart.reduce(as_vector(x)), gradient, information));
}

// The point near `x` that meets the constraints, or comes nearest to them.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector mixture_approach_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& x) {
  const Model model = read_laws(problem);
  return to_r(
      approach(read_report(model, problem), as_constraints(problem, "constraints"), as_vector(x)));
}

// The derivatives of x in the parameters that the constraints leave free.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mixture_tangent_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& x) {
  const Model model = read_laws(problem);
  const Chart chart = read_chart(model, problem);
  return to_r(chart.tangent(chart.expand(chart.reduce(as_vector(x)))));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector mixture_gradient_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& x,
                                         const Rcpp::List& run) {
  const Model model = read_model(problem);
  Vector gradient;
  Sweep(model, nullptr, make_runner(run).simd())(as_vector(x), gradient);
  return to_r(gradient);
}

// Laid out like eta, with a column for each x: probabilities, rates, means and covariances.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mixture_laws_cpp(const Rcpp::List& problem, const Rcpp::NumericMatrix& x) {
  const Model model = read_laws(problem);
  Tables tables(model);
  Matrix values(model.offset.size(), x.ncol());
  for (int at = 0; at < x.ncol(); ++at) {
    tables.set(view_matrix(x).col(at));
    values.col(at) = tables.p.head(values.rows());
  }
  return to_r(values);
}
