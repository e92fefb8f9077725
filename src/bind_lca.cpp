#include <stdexcept>
#include <string>
#include <vector>

#include "bind.h"
#include "lca/newton.h"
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

// `contrasts` has a row for each combination of the class logits that is to be reported.
Rcpp::List uncertainty(const Point& point, const Matrix& information, const Matrix& contrasts,
                       Runner& runner) {
  const double smallest = 1e-5 * std::min(1.0, point.model.data.total / 100);
  const Covariance covariance = invert_information(information, smallest, runner);
  std::vector<SparseVector> gradients = point.reported_gradients();
  for (int k = 0; k < contrasts.rows(); ++k) {
    // Rows have unit length here, so that the units of a covariate cannot matter.
    SparseVector& gradient = gradients.emplace_back();
    const double length = contrasts.row(k).norm();
    for (int a = 0; a < contrasts.cols(); ++a) gradient.push_back({a, contrasts(k, a) / length});
  }
  Matrix reported = delta_method(covariance, gradients);
  for (Eigen::Index k = 0; k < contrasts.rows(); ++k) {
    reported.row(reported.rows() - contrasts.rows() + k) *= contrasts.row(k).norm();
    reported.col(reported.rows() - contrasts.rows() + k) *= contrasts.row(k).norm();
  }
  return Rcpp::List::create(Rcpp::Named("parameters") = to_r(covariance.matrix),
                            Rcpp::Named("flat") = to_r(covariance.flat),
                            Rcpp::Named("reported") = to_r(reported));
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
      Rcpp::Named("sensitivity") = to_r(fit.sensitivity));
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
  for (R_xlen_t i = 0; i < given.size(); ++i) plan.given.push_back(as_eigen(as_theta(model, given[i])));
  const Peaks peaks = find_peaks(model, plan, runner);
  const Values best = as_values(peaks.distinct.front().x);
  bool converged = peaks.distinct.front().converged;
  const auto order = Rcpp::as<std::vector<int>>(options["order"]);
  Values theta =
      model.reorder(best, order.empty() ? model.order_by_size(best) : order);
  Rcpp::RObject covariance;
  if (Rcpp::as<bool>(options["se"])) {
    Matrix information;
    converged = polish(model, theta, information, runner);
    const Point point(model, theta, runner.simd());
    covariance = uncertainty(point, information, as_matrix(options["contrasts"]), runner);
  }
  return Rcpp::List::create(
      Rcpp::Named("point") = describe(model, theta, runner.simd()),
      Rcpp::Named("covariance") = covariance, Rcpp::Named("converged") = converged,
      Rcpp::Named("peaks") = to_r(peaks));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_point_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& theta,
                         const Rcpp::List& run) {
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  return describe(model, as_theta(model, theta), make_runner(run).simd());
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix lca_scores_cpp(const Rcpp::List& problem, const Rcpp::NumericVector& theta) {
  const Patterns data = as_patterns(problem);
  const Model model = as_model(data, problem);
  return to_r(Point(model, as_theta(model, theta), false).scores());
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
                                as_vector(prior), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List lca_outcome_cpp(const Rcpp::List& assignment, const Rcpp::NumericVector& values,
                           int categories, bool equal_variances, const Rcpp::NumericVector& start,
                           const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Outcome outcome{as_vector(values), categories, equal_variances};
  return as_list(fit_outcome(as_assignment(assignment), outcome, as_vector(start), runner));
}
