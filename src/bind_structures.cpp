#include <string>
#include <vector>

#include "bind.h"
#include "structures/search.h"

// `form` is the list that node_form() makes in R, and `answers` has codes, weights and steps.
namespace {

using namespace saltus;
using namespace saltus::structures;

Form read_form(const Rcpp::List& form) {
  const auto shape = Rcpp::as<std::string>(form["shape"]);
  return {shape == "skewed"    ? Shape::kSkewed
          : shape == "located" ? Shape::kLocated
                               : Shape::kMixture,
          Rcpp::as<int>(form["size"]), as_matrix(form["fixed"]), Rcpp::as<double>(form["step"])};
}

Answers read_answers(const Rcpp::List& answers) {
  return {as_int_matrix(answers["codes"]).transpose(), as_vector(answers["weights"]),
          as_int_vector(answers["steps"])};
}

}  // namespace

// Minimises from each column of each problem's `starts`. A problem also has a `form` and `answers`.
// [[Rcpp::export(rng = false)]]
Rcpp::List nodes_search_cpp(const Rcpp::List& problems, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  std::vector<Search> searches;
  for (const Rcpp::List problem : problems) {
    searches.push_back({read_form(problem["form"]), read_answers(problem["answers"]),
                        as_matrix(problem["starts"])});
  }
  Rcpp::List results;
  for (const Minimum& best : minimise(searches, runner)) {
    results.push_back(Rcpp::List::create(Rcpp::Named("x") = to_r(best.x),
                                         Rcpp::Named("converged") = best.converged));
  }
  return results;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List nodes_evaluate_cpp(const Rcpp::List& form, const Rcpp::List& answers,
                              const Rcpp::NumericVector& x, const Rcpp::List& run) {
  const Form shape = read_form(form);
  const Answers data = read_answers(answers);
  FormObjective objective(shape, data, make_runner(run).simd());
  Vector gradient(x.size());
  const double value = objective(as_vector(x), gradient);
  const NodeModel& model = objective.model();
  return Rcpp::List::create(Rcpp::Named("value") = value, Rcpp::Named("gradient") = to_r(gradient),
                            Rcpp::Named("by_person") = to_r(objective.by_person()),
                            Rcpp::Named("intercepts") = to_r(model.intercepts),
                            Rcpp::Named("loadings") = to_r(model.loadings),
                            Rcpp::Named("nodes") = to_r(model.nodes),
                            Rcpp::Named("log_weights") = to_r(model.log_weights));
}
