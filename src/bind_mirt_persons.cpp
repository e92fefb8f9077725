#include "bind_mirt.h"
#include "core/lattice.h"
#include "mirt/bend.h"
#include "mirt/scoring.h"
#include "mirt/sums.h"

// See R/mirt-cells.R for a `cell`. R has a row for each person, and the core a column.
namespace {

using namespace saltus;
using namespace saltus::mirt;
using Rcpp::List;
using Rcpp::Named;

Matrix read_turned(const List& list, const char* name) { return as_matrix(list[name]).transpose(); }
Rcpp::NumericMatrix write_turned(const Matrix& x) { return to_r(Matrix(x.transpose())); }

Scoring read_scoring(const List& persons, const List& cell) {
  return {{read_turned(cell, "slopes"), as_vector(cell["intercepts"])},
          as_vector(cell["bends"]),
          Rcpp::as<bool>(cell["symmetric"]),
          as_vector(cell["precision"]),
          read_turned(persons, "means"),
          read_turned(persons, "start")};
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector mirt_bend_cpp(const Rcpp::NumericVector& z, double k, bool symmetric) {
  const Bend bend(k, symmetric);
  return Rcpp::sapply(z, [&](double one) -> double { return bend(one).v[0]; });
}

// At each row of `u`, which has a column for each row of slopes: the probabilities of all items'
// categories, and item by item the information about each pair of its rows.
// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_curves_cpp(const Rcpp::List& model, const Rcpp::NumericVector& intercepts,
                           const Rcpp::NumericMatrix& u) {
  const std::vector<Item> items = read_items(model);
  int categories = 0;
  int pairs = 0;
  for (const Item& item : items) {
    categories += item.categories;
    pairs += item.rows() * item.rows();
  }
  Rcpp::NumericMatrix p(u.nrow(), categories);
  Rcpp::NumericMatrix information(u.nrow(), pairs);
  double* next_p = p.begin();
  double* next_information = information.begin();
  const auto all = view_matrix(u);
  for (const Item& item : items) {
    const Trace own = trace_item(item, intercepts.begin(), all.middleCols(item.row, item.rows()));
    next_p = std::copy_n(own.p.data(), own.p.size(), next_p);
    next_information =
        std::copy_n(own.information.data(), own.information.size(), next_information);
  }
  return List::create(Named("p") = p, Named("information") = information);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List mirt_score_persons_cpp(const Rcpp::List& persons, const Rcpp::List& model,
                                  const Rcpp::List& cell, int estimator, bool residuals,
                                  const Rcpp::List& run) {
  Runner runner = make_runner(run);
  const Scores scores =
      score_persons(read_data(persons, read_items(model)), read_scoring(persons, cell),
                    static_cast<Estimator>(estimator), as_matrix(cell["root"]), residuals, runner);
  return List::create(
      Named("z") = write_turned(scores.traits), Named("variances") = write_turned(scores.variances),
      Named("expected") = write_turned(scores.expected),
      Named("spread") = write_turned(scores.spread), Named("fit") = write_turned(scores.fit));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_draw_persons_cpp(const Rcpp::List& persons, const Rcpp::List& model,
                                          const Rcpp::List& cell, const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return write_turned(
      draw_persons(read_data(persons, read_items(model)), read_scoring(persons, cell), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_sum_probabilities_cpp(const Rcpp::List& model,
                                               const Rcpp::NumericMatrix& p) {
  return to_r(sum_probabilities(read_items(model), as_matrix(p)));
}

// `strata` count from 1.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_expect_given_sums_cpp(const Rcpp::List& persons, const Rcpp::List& model,
                                               const Rcpp::IntegerVector& strata,
                                               const Rcpp::NumericMatrix& p,
                                               const Rcpp::NumericVector& weights,
                                               const Rcpp::List& run) {
  Runner runner = make_runner(run);
  return to_r(expect_given_sums(read_data(persons, read_items(model)),
                                (as_int_vector(strata).array() - 1).matrix(), as_matrix(p),
                                as_vector(weights), runner));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix mirt_lattice_cpp(int n, int dimensions, int seed) {
  return to_r(lattice_points(n, dimensions, seed));
}
