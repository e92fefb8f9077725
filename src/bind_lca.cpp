#include <stdexcept>
#include <string>
#include <vector>

#include "bind.h"
#include "lca/information.h"
#include "lca/residuals.h"
#include "lca/search.h"
#include "lca/step_three.h"

namespace {

using namespace saltus;
using namespace saltus::lca;

// `problem` is the list that lca_problem() makes in R.
Patterns as_patterns(const Rcpp::List& problem) {
  const Rcpp::IntegerMatrix codes = problem["codes"];
  const Rcpp::NumericVector weights = problem["weights"];
  const Rcpp::IntegerVector rows = problem["rows"];
  const Rcpp::NumericMatrix design = problem["design"];
  const Rcpp::IntegerVector categories = problem["categories"];
  const Rcpp::LogicalVector ordinal = problem["ordinal"];
  if (categories.size() != codes.ncol() || weights.size() != codes.nrow() ||
      (rows.size() > 0 && rows.size() != codes.nrow())) {
    throw std::invalid_argument("the answers do not match the model");
  }
  std::vector<Item> items;
  items.reserve(codes.ncol());
  const Rcpp::List steps = problem["steps"];
  for (int j = 0; j < codes.ncol(); ++j) {
    items.push_back({categories[j], ordinal[j] != 0, Rcpp::as<Values>(steps[j])});
  }
  return {{codes.nrow(), codes.begin(), weights.begin(), rows.size() > 0 ? rows.begin() : nullptr,
           design.begin(), design.nrow(), design.ncol()},
          items};
}

Model as_model(const Patterns& data, const Rcpp::List& problem) {
  return {data, Rcpp::as<int>(problem["classes"]), Rcpp::as<double>(problem["bayes"])};
}

Values as_theta(const Model& model, const Rcpp::NumericVector& theta) {
  if (theta.size() != model.size)
    throw std::invalid_argument("the parameters do not match the model");
  return {theta.begin(), theta.end()};
}

// Rows x classes, from values that are stored `stride` apart.
Rcpp::NumericMatrix by_class(const Values& values, int stride, int classes) {
  Rcpp::NumericMatrix result(static_cast<int>(values.size() / stride), classes);
  for (std::size_t i = 0; i < values.size() / stride; ++i) {
    for (int t = 0; t < classes; ++t) result(i, t) = values[i * stride + t];
  }
  return result;
}

// The model at `theta`. Patterns' values are spread over persons by `pattern`, which counts from 1.
Rcpp::List describe(const Model& model, const Values& theta, bool simd) {
  Expectation state(model.data, model.classes, simd);
  Posterior posterior;
  const double objective = model.evaluate(theta, state, &posterior);
  Rcpp::IntegerVector pattern = Rcpp::wrap(model.data.of_person);
  for (int& index : pattern) ++index;
  return Rcpp::List::create(
      Rcpp::Named("parameters") = theta, Rcpp::Named("objective") = objective,
      Rcpp::Named("sizes") = model.class_sizes(state),
      Rcpp::Named("probabilities") =
          by_class(state.probability.cells, state.count.stride, model.classes),
      Rcpp::Named("posterior") = by_class(posterior.probability, model.classes, model.classes),
      Rcpp::Named("log_likelihood") = posterior.log_likelihood, Rcpp::Named("pattern") = pattern,
      Rcpp::Named("weights") = model.data.weight, Rcpp::Named("shares") = model.data.share);
}

// The information in the free coordinates, the `tangent` that takes them to the parameters (empty
// without constraints), and the derivatives of the sizes and probabilities in the parameters.
Rcpp::List derivatives(const Point& point, const Chart& chart, const Values& theta,
                       Matrix information, Runner& runner) {
  Vector gradient;
  if (information.size() == 0) point.derivatives(runner, gradient, information);
  Matrix tangent;
  if (chart.constrains()) {
    const Vector z = chart.reduce(as_eigen(theta));
    information = chart.information(z, gradient, information);
    tangent = chart.tangent(chart.expand(z));
  }
  const std::vector<SparseVector> rows = point.reported_gradients();
  Rcpp::NumericMatrix jacobian(static_cast<int>(rows.size()), point.model.size);
  for (std::size_t k = 0; k < rows.size(); ++k) {
    for (const Entry& entry : rows[k]) jacobian(k, entry.parameter) = entry.value;
  }
  return Rcpp::List::create(Rcpp::Named("information") = to_r(information),
                            Rcpp::Named("tangent") = to_r(tangent),
                            Rcpp::Named("jacobian") = jacobian);
}

// `assignment` is the list that lca_assignment() makes in R.
Assignment as_assignment(const Rcpp::List& assignment) {
  const auto name = Rcpp::as<std::string>(assignment["correction"]);
  const Correction corrected = name == "ML" ? Correction::kMl : Correction::kBch;
  return {as_matrix(assignment["shares"]).transpose(), as_vector(assignment["weights"]),
          as_matrix(assignment["errors"]), as_matrix(assignment["inverse"]),
          name == "none" ? Correction::kNone : corrected};
}

Rcpp::List as_list(const StepThree& fit) {
  return Rcpp::List::create(
      Rcpp::Named("estimate") = to_r(fit.estimate), Rcpp::Named("value") = fit.value,
      Rcpp::Named("converged") = fit.converged, Rcpp::Named("information") = to_r(fit.information),
      Rcpp::Named("scores") = to_r(Matrix(fit.scores.transpose())),
      Rcpp::Named("sensitivity") = to_r(fit.sensitivity),
      Rcpp::Named("tangent") = to_r(fit.tangent));
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_fit_cpp(const Rcpp::List& problem, const Rcpp::List& options,
                       const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  SearchPlan plan = as_plan(options);
  const Rcpp::List given = options["given"];
  for (R_xlen_t i = 0; i < given.size(); ++i)
    plan.given.push_back(as_eigen(as_theta(model, given[i])));
  const Constraints wanted = as_constraints(options, "start");
  if (wanted.targets.size() > 0) {
    Rng rng(0, 0);
    plan.given.push_back(approach(make_report(model), wanted, as_eigen(model.random_start(rng))));
  }
  const Constraints constraints = as_constraints(problem, "constraints");
  const Chart chart = make_chart(model, constraints);
  const Peaks peaks = find_peaks(model, constraints, plan, runner);
  const Values best = as_values(peaks.distinct.front().x);
  bool converged = peaks.distinct.front().converged;
  Values theta =
      Rcpp::as<bool>(options["by_size"]) ? model.reorder(best, model.order_by_size(best)) : best;
  if (!chart.holds_at(as_eigen(theta))) theta = best;
  Rcpp::RObject pieces;
  if (Rcpp::as<bool>(options["se"])) {
    Matrix information;
    if (!chart.constrains()) converged = polish(model, theta, information, runner);
    pieces = derivatives(Point(model, theta, runner.simd()), chart, theta, information, runner);
  }
  return Rcpp::List::create(Rcpp::Named("point") = describe(model, theta, runner.simd()),
                            Rcpp::Named("derivatives") = pieces,
                            Rcpp::Named("converged") = converged,
                            Rcpp::Named("size") = chart.size(), Rcpp::Named("peaks") = to_r(peaks));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_derivatives_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& theta,
                               const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  const Values at = as_theta(model, theta);
  const Chart chart = make_chart(model, as_constraints(problem, "constraints"));
  return derivatives(Point(model, at, runner.simd()), chart, at, {}, runner);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_point_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& theta,
                         const Rcpp::List& run) {
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  return describe(model, as_theta(model, theta), make_runner(run).simd());
}

// Patterns x free coordinates, at the point nearest `theta` that meets the constraints.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix lca_scores_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& theta) {
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  const Chart chart = make_chart(model, as_constraints(problem, "constraints"));
  const Chart::Place place = chart.expand(chart.reduce(as_eigen(as_theta(model, theta))));
  const Matrix scores = Point(model, as_values(place.x), false).scores();
  return to_r(chart.constrains() ? product(scores, chart.tangent(place)) : scores);
}

// `shares` is persons x classes, and equal for persons with one pattern.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix lca_table_gradient_cpp(const Rcpp::List& problem,
                                           const Rcpp::NumericVector& theta,
                                           const Rcpp::NumericMatrix& shares,
                                           const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  Matrix by_pattern(data.count, model.classes);
  for (int t = 0; t < model.classes; ++t) {
    for (int i = 0; i < shares.nrow(); ++i) by_pattern(data.of_person[i], t) = shares(i, t);
  }
  const Point point(model, as_theta(model, theta), runner.simd());
  return to_r(point.posterior_gradient(by_pattern, runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector lca_residuals_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& theta,
                                      const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  return Rcpp::wrap(bivariate_residuals(model, as_theta(model, theta), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_membership_cpp(const Rcpp::List& assignment, const Rcpp::NumericMatrix& design,
                              const Rcpp::NumericVector& prior, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return as_list(fit_membership(as_assignment(assignment), as_matrix(design).transpose(),
                                as_vector(prior), as_constraints(assignment, "constraints"),
                                runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_outcome_cpp(const Rcpp::List& assignment, const Rcpp::NumericVector& values,
                           int categories, bool equal_variances, const Rcpp::NumericVector& start,
                           const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Outcome outcome{as_vector(values), categories, equal_variances};
  return as_list(fit_outcome(as_assignment(assignment), outcome, as_vector(start), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_means_cpp(const Rcpp::List& assignment, const Rcpp::NumericMatrix& outcomes) {
  Matrix spread;
  Rcpp::List result =
      as_list(fit_means(as_assignment(assignment), as_matrix(outcomes).transpose(), spread));
  result["spread"] = to_r(spread);
  return result;
}
