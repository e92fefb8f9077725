#include "bind_mirt.h"
#include "mirt/composite.h"

// See R/mirt-layout.R for a composite `model`, and composite_patterns() for `patterns`.
namespace {

using namespace saltus;
using namespace saltus::mirt;
using Rcpp::List;
using Rcpp::Named;

Population read_population(const List& model) {
  const List shape = model["shape"];
  const List map = model["map"];
  const auto count = [&](const char* name) { return Rcpp::as<int>(shape[name]); };
  std::vector<Item> items = read_items(model);
  const Rcpp::IntegerVector testlets = model["testlet"];
  for (std::size_t j = 0; j < items.size(); ++j) items[j].testlet = testlets[j] - 1;
  Layout layout(items, count("points") != 0 ? 0 : count("traits"));
  layout.bent = count("bent") != 0;
  layout.symmetric = Rcpp::as<std::string>(model["density"]) == "symmetric";
  layout.shifts = count("shifts");
  layout.logits = count("logits");
  layout.classes = count("classes");
  std::vector<Link> links;
  for (const int link : Rcpp::IntegerVector(map["links"])) links.push_back(static_cast<Link>(link));
  return {items,
          count("traits"),
          count("testlets"),
          layout,
          as_vector(model["centre"]),
          (as_int_matrix(map["index"]).array() - 1).matrix(),
          as_matrix(map["held"]),
          links,
          as_vector(map["units"]),
          read_penalties(model),
          {}};
}

// It holds references to its own parts, so it is filled in place.
struct Problem : Composite {
  Problem(const List& patterns, const List& model)
      : Composite{read_population(model),
                  Rcpp::as<double>(model["pseudo"]),
                  Rcpp::as<bool>(model["rough"]),
                  Rcpp::as<double>(patterns["tolerance"]),
                  {},
                  {}} {
    const Matrix v = as_matrix(patterns["v"]).transpose().colwise() - population.centre;
    const Matrix w = as_matrix(patterns["w"]).transpose();
    int first = 0;
    for (const int size : Rcpp::IntegerVector(patterns["sizes"])) {
      data.push_back(read_data(patterns, population.items, first, first + size));
      samples.emplace_back(data.back(), population.layout, v.middleCols(first, size),
                           w.middleCols(first, size));
      first += size;
    }
  }
};

}  // namespace

// `start(i)` gives the values of the i-th start, from 1, and `given` holds more. The result is
// empty if all fail.
// [[Rcpp::export(rng = false)]]
Rcpp::List composite_search_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                                const Rcpp::Function& start, const Rcpp::List& given,
                                const Rcpp::List& options, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  Problem problem(patterns, model);
  problem.population.use_angles();
  SearchPlan plan = as_plan(options);
  for (const Rcpp::NumericMatrix values : given)
    plan.given.push_back(problem.population.pack(as_matrix(values)));
  const auto draw = [&](int index) { return as_matrix(start(index + 1)); };
  const Peaks peaks = find_peaks(problem, draw, plan, runner);
  if (peaks.distinct.empty()) return {};
  const Peak& best = peaks.distinct.front();
  const Matrix values = problem.population.values(best.x);
  const Patterns own = describe_patterns(problem, values, false, runner);
  return List::create(Named("values") = to_r(values), Named("converged") = best.converged,
                      Named("peaks") = to_r(peaks), Named("by_pattern") = to_r(own.log_likelihood),
                      Named("error") = own.error);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List composite_posteriors_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                                    const Rcpp::NumericMatrix& values, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Patterns own = describe_patterns(Problem(patterns, model), as_matrix(values), true, runner);
  return List::create(Named("by_pattern") = to_r(own.log_likelihood),
                      Named("posteriors") = to_r(own.posteriors));
}

// The information in the coordinates, or each pattern's `scores`; and the coordinates' rates.
// [[Rcpp::export(rng = false)]]
Rcpp::List composite_derivatives_cpp(const Rcpp::List& patterns, const Rcpp::List& model,
                                     const Rcpp::NumericMatrix& values, bool scores,
                                     const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Problem problem(patterns, model);
  const Vector x = problem.population.pack(as_matrix(values));
  const Matrix result =
      scores ? pattern_scores(problem, x, runner) : observed_information(problem, x, runner);
  return List::create(Named("result") = to_r(result),
                      Named("rates") = to_r(problem.population.rates(x)));
}
