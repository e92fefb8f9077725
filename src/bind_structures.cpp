#include <memory>
#include <string>
#include <vector>

#include "bind.h"
#include "core/optimise.h"
#include "structures/forms.h"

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

// Minimises from each column of `starts`. `variances` is the first guess at the inverse Hessian's
// diagonal.
// [[Rcpp::export(rng = false)]]
Rcpp::List nodes_search_cpp(const Rcpp::List& form, const Rcpp::List& answers,
                            const Rcpp::NumericMatrix& starts, const Rcpp::NumericVector& variances,
                            const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Form shape = read_form(form);
  const Answers data = read_answers(answers);
  const Vector diagonal = as_vector(variances);
  Matrix x = as_matrix(starts);
  Vector values(x.cols());
  IntVector converged(x.cols());
  BfgsOptions options;
  options.tolerance = 1e-3;
  options.patience = 3;
  std::vector<std::unique_ptr<Bfgs>> searches(x.cols());
  runner.until_done(static_cast<int>(x.cols()), [&](int s, int /*slot*/) {
    if (!searches[s]) {
      searches[s] = std::make_unique<Bfgs>(FormObjective(shape, data, runner.simd()), x.col(s),
                                           options, Matrix(diagonal.asDiagonal()));
    }
    if (!searches[s]->step()) return false;
    x.col(s) = searches[s]->x();
    values[s] = searches[s]->value();
    converged[s] = searches[s]->converged() ? 1 : 0;
    searches[s].reset();
    return true;
  });
  return Rcpp::List::create(Rcpp::Named("x") = to_r(x), Rcpp::Named("values") = to_r(values),
                            Rcpp::Named("converged") = to_r(converged));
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
