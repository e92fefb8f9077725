#include <vector>

#include "bind.h"
#include "taxo/compare.h"
#include "taxo/factor.h"
#include "taxo/mixture.h"
#include "taxo/population.h"

namespace {

namespace taxo = saltus::taxo;
using Rcpp::Named;

taxo::Sample as_sample(const Rcpp::NumericMatrix& z) {
  return taxo::make_sample(z.begin(), z.nrow(), z.ncol());
}

std::vector<int> integers(const Rcpp::List& list, const char* name) {
  return Rcpp::as<std::vector<int>>(list[name]);
}

// `list` is what taxo_plan() makes in R. Its `roles` has a column per job, in which 1 marks an
// input and 2 an output.
taxo::Plan read_curve_plan(const Rcpp::List& list) {
  taxo::Plan plan;
  const Rcpp::IntegerMatrix roles = list["roles"];
  const Rcpp::NumericVector weights = list["weight"];
  const std::vector<int> engines = integers(list, "engine");
  const std::vector<int> curves = integers(list, "curve");
  for (int j = 0; j < roles.ncol(); ++j) {
    taxo::Job job{static_cast<taxo::Engine>(engines[j] - 1), {}, {}, curves[j] - 1, weights[j]};
    for (int i = 0; i < roles.nrow(); ++i) {
      if (roles(i, j) > 0) (roles(i, j) == 1 ? job.inputs : job.outputs).push_back(i);
    }
    plan.jobs.push_back(job);
  }
  const std::vector<int> first = integers(list, "first");
  const std::vector<int> last = integers(list, "last");
  for (std::size_t w = 0; w < first.size(); ++w) plan.windows.push_back({first[w] - 1, last[w]});
  for (const int slope : integers(list, "slopes")) plan.slopes.push_back(slope - 1);
  plan.cuts = integers(list, "cuts");
  plan.orders = Rcpp::as<int>(list["orders"]);
  plan.lay_out();
  return plan;
}

Rcpp::List curves_to_r(const taxo::Curves& curves, const taxo::Plan& plan) {
  std::vector<int> points;
  points.reserve(plan.points.size());
  for (const taxo::Block& block : plan.points) points.push_back(block.size());
  return Rcpp::List::create(Named("x") = curves.x, Named("y") = curves.y, Named("points") = points);
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List taxo_curves_cpp(const Rcpp::NumericMatrix& z, const Rcpp::List& plan,
                           const Rcpp::List& run) {
  saltus::Runner runner = saltus::make_runner(run);
  const taxo::Plan jobs = read_curve_plan(plan);
  return curves_to_r(taxo::empirical_curves(as_sample(z), jobs, runner), jobs);
}

// The first comparison is with a dimension, and one follows for each column of `taxon`.
// [[Rcpp::export(rng = false)]]
Rcpp::List taxo_compare_cpp(const Rcpp::NumericMatrix& z, const Rcpp::List& plan,
                            const Rcpp::LogicalMatrix& taxon, const Rcpp::NumericVector& shares,
                            int samples, const Rcpp::List& run) {
  saltus::Runner runner = saltus::make_runner(run);
  const taxo::Plan jobs = read_curve_plan(plan);
  const taxo::Sample data = as_sample(z);
  std::vector<taxo::Structure> structures{{nullptr, 0}};
  for (R_xlen_t s = 0; s < shares.size(); ++s) {
    structures.push_back({taxon.begin() + s * data.cases, shares[s]});
  }
  const taxo::Curves empirical = taxo::empirical_curves(data, jobs, runner);
  Rcpp::List comparisons;
  for (const taxo::Comparison& c :
       taxo::compare(data, empirical, jobs, structures, samples, runner)) {
    comparisons.push_back(Rcpp::List::create(Named("x") = c.mean.x, Named("y") = c.mean.y,
                                             Named("sd") = c.sd, Named("rmsr") = c.rmsr,
                                             Named("influence") = c.influence));
  }
  return Rcpp::List::create(Named("data") = curves_to_r(empirical, jobs),
                            Named("comparisons") = comparisons);
}

// One comparison sample of n cases, as ranks among each column's distinct values. Its first
// `members` rows are the taxon.
// [[Rcpp::export(rng = false)]]
Rcpp::List taxo_draw_cpp(const Rcpp::NumericMatrix& z, const Rcpp::LogicalVector& taxon,
                         double share, int n, const Rcpp::List& run) {
  const saltus::Runner runner = saltus::make_runner(run);
  const taxo::Sample data = as_sample(z);
  taxo::Population population;
  population.taxon_share = share;
  for (const int side : {taxo::Population::kComplement, taxo::Population::kTaxon}) {
    population.groups[side] = taxo::Group(data, taxo::members_of(taxon.begin(), data.cases, side));
  }
  const std::size_t size = static_cast<std::size_t>(n) * data.indicators;
  taxo::Sample sample{n, data.indicators, std::vector<double>(size), std::vector<int>(size), {}};
  saltus::Rng rng(runner.seed(), 0);
  const int members = population.draw(rng, runner.simd(), sample);
  for (int& level : sample.levels) ++level;
  const Rcpp::IntegerMatrix ranks(n, data.indicators, sample.levels.begin());
  return Rcpp::List::create(Named("ranks") = ranks, Named("members") = members);
}

// [[Rcpp::export(rng = false)]]
Rcpp::List taxo_score_cpp(const Rcpp::NumericMatrix& z) {
  const taxo::FactorScore score = taxo::bartlett_score(as_sample(z));
  return Rcpp::List::create(Named("loadings") = score.loadings, Named("weights") = score.weights);
}

// [[Rcpp::export(rng = false)]]
std::vector<double> taxo_loadings_cpp(const Rcpp::NumericMatrix& correlations) {
  return taxo::principal_axes({correlations.begin(), correlations.end()}, correlations.nrow(), 1);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector taxo_log_odds_cpp(const Rcpp::NumericVector& score,
                                      const Rcpp::NumericVector& taxon,
                                      const Rcpp::NumericVector& weights) {
  using saltus::as_vector;
  return saltus::to_r(taxo::taxon_log_odds(as_vector(score), as_vector(taxon), as_vector(weights)));
}
