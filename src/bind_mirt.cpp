#include "bind_mirt.h"

#include <utility>

#include "mirt/information.h"
#include "mirt/margins.h"
#include "mirt/persons.h"
#include "mirt/search.h"
#include "model/patterns.h"

// R keeps slopes as items x traits, and the core as traits x items.
namespace {

using namespace saltus;
using namespace saltus::mirt;
using Rcpp::List;
using Rcpp::Named;

Data read_data(const List& patterns, const List& model) {
  return saltus::mirt::read_data(patterns, read_items(model));
}

std::pair<Data, Parameters> read_problem(const List& patterns, const List& model) {
  Parameters parameters{read_items(model),
                        {(as_int_matrix(model["index"]).transpose().array() - 1).matrix(),
                         as_int_matrix(model["folded"]).transpose(),
                         Rcpp::as<bool>(model["exploratory"]), Rcpp::as<int>(model["independent"]),
                         as_matrix(model["precision"]).transpose(), read_penalties(model)},
                        as_constraints(model, "constraints")};
  return {read_data(patterns, model), std::move(parameters)};
}

Estimate read_estimate(const List& estimate) {
  return {as_matrix(estimate["slopes"]).transpose(), as_vector(estimate["intercepts"]),
          as_matrix(estimate["root"])};
}

// `parts` is the list that mirt_booklet_parts() makes in R.
MarginModel read_margin_model(const List& parts) {
  return {read_items(parts["model"]), as_matrix(parts["slopes"]), as_matrix(parts["cor"]),
          as_vector(parts["intercepts"])};
}

bool allows_grid(const List& model) { return Rcpp::as<bool>(model["grid"]); }

List write_estimate(const Parameters& parameters, const Ascent& ascent) {
  const Estimate estimate = parameters.unpack(ascent.x).estimate;
  return List::create(Named("slopes") = to_r(Matrix(estimate.slopes.transpose())),
                      Named("intercepts") = to_r(estimate.intercepts),
                      Named("root") = to_r(estimate.root), Named("x") = to_r(ascent.x),
                      Named("inverse_hessian") = to_r(ascent.inverse_hessian),
                      Named("value") = ascent.value, Named("converged") = ascent.converged);
}

}  // namespace

// `start(i)` gives the i-th start, from 1, and `given` holds more. The result is empty if all fail.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_search_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                           const Rcpp::Function& start, const Rcpp::List& given,
                           const Rcpp::List& options, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const auto [data, parameters] = read_problem(patterns, model);
  SearchPlan plan = as_plan(options);
  for (const List estimate : given) plan.given.push_back(parameters.pack(read_estimate(estimate)));
  const Constraints wanted = as_constraints(options, "start");
  if (wanted.targets.size() > 0)
    plan.given.push_back(parameters.pack(read_estimate(start(1)), wanted));
  const auto draw = [&](int index) { return read_estimate(start(index + 1)); };
  const Peaks peaks = find_peaks(data, parameters, allows_grid(model), draw, plan, runner);
  if (peaks.distinct.empty()) return {};
  const Peak& best = peaks.distinct.front();
  const Ascent ascent{best.x, best.inverse_hessian, best.value, best.converged};
  return List::create(Named("estimate") = write_estimate(parameters, ascent),
                      Named("peaks") = to_r(peaks));
}

// An estimate that came from a search carries its curvature. The `aim` is "estimate",
// "replicate", or "rough" for a climb that ends after EP.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_polish_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                           const Rcpp::List& start, const std::string& aim, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const auto [data, parameters] = read_problem(patterns, model);
  Ascent from{parameters.pack(read_estimate(start)), {}};
  if (start.containsElementNamed("inverse_hessian")) {
    from.inverse_hessian = as_matrix(start["inverse_hessian"]);
  }
  if (aim != "rough") {
    const Aim own = aim == "replicate" ? Aim::kReplicate : Aim::kEstimate;
    return write_estimate(parameters,
                          refine(data, parameters, from, allows_grid(model), own, runner));
  }
  from.x = parameters.loosen(from.x);
  return write_estimate(parameters, approximate(data, parameters, from, runner));
}

// The penalised log-likelihood at x, and its gradient if `differentiate`: EP's if `pairs` is 0.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_objective_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                              const Rcpp::NumericVector& x, int pairs, bool differentiate,
                              const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const auto [data, parameters] = read_problem(patterns, model);
  const Point point = parameters.unpack(as_vector(x)).estimate.point();
  const std::unique_ptr<Engine> engine =
      pairs > 0 ? make_engine(data, point, allows_grid(model), pairs, runner)
                : make_posterior(data, point.traits(), runner);
  Vector gradient;
  const double value =
      penalised(*engine, parameters, as_vector(x), differentiate ? &gradient : nullptr);
  return List::create(Named("value") = value, Named("gradient") = to_r(gradient));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_likelihood_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                               const Rcpp::List& estimate, double tolerance,
                               const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Likelihood result = likelihood(read_data(patterns, model), read_estimate(estimate).point(),
                                       allows_grid(model), tolerance, runner);
  return List::create(Named("by_pattern") = to_r(result.by_pattern), Named("error") = result.error,
                      Named("points") = result.points);
}

// The information in the optimiser's coordinates, and the derivatives of the parameters in them.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_information_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                                const Rcpp::List& estimate, bool outer, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const auto [data, parameters] = read_problem(patterns, model);
  const Vector at = parameters.pack(read_estimate(estimate));
  const Matrix information =
      outer ? outer_information(data, parameters, at, allows_grid(model), 1, 128, runner)
            : observed_information(data, parameters, at, allows_grid(model), runner);
  return List::create(Named("information") = to_r(information),
                      Named("jacobian") = to_r(parameters.jacobian(at)));
}

// Patterns x coordinates.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_pattern_scores_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                                            const Rcpp::List& estimate, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const auto [data, parameters] = read_problem(patterns, model);
  const Vector at = parameters.pack(read_estimate(estimate));
  return to_r(pattern_scores(data, parameters, at, allows_grid(model), 128, runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_scores_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                           const Rcpp::List& estimate, const Rcpp::NumericMatrix& basis,
                           const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Data data = read_data(patterns, model);
  const Point point = read_estimate(estimate).point();
  const Evaluation result =
      posterior_means(data, point, as_matrix(basis), allows_grid(model), runner);
  return List::create(Named("means") = to_r(result.means),
                      Named("variances") = to_r(result.variances));
}

// The distinct rows of `codes`, the heaviest first, in an order that does not depend on that of the
// rows and puts like totals together: the `rows` that stand for them, their `weights`, and each
// row's pattern, from 1.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_patterns_cpp(const Rcpp::IntegerMatrix& codes, const Rcpp::NumericVector& weights) {
  const int items = codes.ncol();
  auto groups = group_by<std::uint8_t>(codes.nrow(), [&](int i, std::vector<std::uint8_t>& keys) {
    keys.resize(keys.size() + 2 + items);
    std::uint8_t* own = &keys[keys.size() - items];
    int total = 0;
    for (int j = 0; j < items; ++j) total += own[j] = std::max(codes(i, j), -1) + 1;
    own[-2] = total / 256;
    own[-1] = total % 256;
  });
  groups.sort();
  const std::vector<double> totals = groups.totals(weights.begin());
  std::vector<int> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return totals[a] > totals[b]; });
  groups.renumber(order);
  const std::vector<double> sorted = groups.totals(weights.begin());
  for (int& row : groups.example) ++row;
  for (int& group : groups.group_of) ++group;
  return List::create(Named("rows") = groups.example, Named("weights") = sorted,
                      Named("pattern") = groups.group_of);
}

// `free` has the row and column, from 0, of each free entry of the traits' covariance matrix.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_margins_cpp(const Rcpp::List& parts, const Rcpp::IntegerMatrix& free, bool derive) {
  const IntMatrix entries = as_int_matrix(free);
  const Margins margins = model_margins(read_margin_model(parts), derive ? &entries : nullptr);
  return List::create(Named("values") = to_r(margins.values),
                      Named("correlations") = to_r(margins.correlations),
                      Named("by_slope") = to_r(margins.by_slope),
                      Named("by_intercept") = to_r(margins.by_intercept),
                      Named("by_covariance") = to_r(margins.by_covariance));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_margin_covariance_cpp(const Rcpp::List& parts, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r(margin_covariance(read_margin_model(parts), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_node_covariance_cpp(const Rcpp::List& model, const Rcpp::NumericMatrix& p,
                                             const Rcpp::NumericVector& weights,
                                             const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r(margin_covariance(read_items(model), as_matrix(p), as_vector(weights), runner));
}

// For each item, the total weight of each of its categories.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_counts_cpp(const Rcpp::IntegerMatrix& codes, const Rcpp::NumericVector& weights,
                           const Rcpp::IntegerVector& categories) {
  List counts(codes.ncol());
  for (int j = 0; j < codes.ncol(); ++j) {
    std::vector<double> own(categories[j]);
    const int* code = codes.begin() + static_cast<std::size_t>(j) * codes.nrow();
    for (int i = 0; i < codes.nrow(); ++i) {
      if (code[i] >= 0) own.at(code[i]) += weights[i];
    }
    counts[j] = own;
  }
  return counts;
}
