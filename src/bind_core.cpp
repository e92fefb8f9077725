#include "bind.h"
#include "core/rng.h"

// Draws from one stream of the core's generator, so that its distributions can be tested.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_draws_cpp(int n, double shape, int seed, int task) {
  saltus::Rng rng(seed, task);
  Rcpp::NumericVector uniform(n);
  Rcpp::NumericVector normal(n);
  Rcpp::NumericVector gamma(n);
  for (int i = 0; i < n; ++i) {
    uniform[i] = rng.uniform();
    normal[i] = rng.normal();
    gamma[i] = rng.gamma(shape);
  }
  return Rcpp::List::create(Rcpp::Named("uniform") = uniform, Rcpp::Named("normal") = normal,
                            Rcpp::Named("gamma") = gamma);
}
