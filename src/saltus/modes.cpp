// The search for the modes of the posterior, or of the likelihood.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "saltus/classes.h"
#include "saltus/estimate.h"

namespace saltus::stages {
namespace {

// The log odds against passing each step, among those who reached it or the one below.
Doubles step_logits(const Problem& problem) {
  const Shape& shape = problem.specification.shape;
  const Doubles& passed = problem.cells.step_totals;
  Doubles logits(passed.size());
  for (int i = 0; i < shape.item_count(); ++i) {
    double reached = 0;
    for (Eigen::Index p = 0; p < problem.persons.codes.rows(); ++p) {
      if (problem.persons.codes(p, i) >= 0) reached += problem.persons.weights[p];
    }
    const int end = shape.items[i].first_step + shape.items[i].steps;
    for (int l = shape.items[i].first_step; l < end; ++l) {
      const double above = l + 1 < end ? passed[l + 1] : 0;
      logits[l] = std::log((reached - passed[l] + 0.5) / (passed[l] - above + 0.5));
      reached = passed[l];
    }
  }
  return logits;
}

// A random stage structure: each stage lags on the item groups that it has not reached.
// Difficulties are then set so that the classes together match the observed logits.
Parameters draw_start(const Specification& specification, const Doubles& logits, Rng& rng) {
  const Shape& shape = specification.shape;
  Parameters start(shape);
  std::fill(start.slope.begin(), start.slope.end(), 1.0);
  const double lag = 1 + 3 * rng.uniform();
  const auto stage_lag = [&](int g, int h) { return h > specification.ranks[g] ? -lag : 0; };
  for (int g = 0; g < shape.classes; ++g) {
    const double mean = g > 0 ? rng.normal() : 0;
    const double sd = 0.5 + 0.7 * rng.uniform();
    for (int k = 0; k < shape.dimensions; ++k) {
      start.mean[shape.mean_at(g, k)] = mean;
      double* row = &start.factor[shape.factor_at(g) + k * shape.dimensions];
      row[k] = sd;
      for (int d = 0; d < k; ++d) {
        row[d] = row[k] * std::sin(0.6 / (d + 1));
        row[k] *= std::cos(0.6 / (d + 1));
      }
    }
    if (g == 0) continue;
    start.gamma[g * shape.class_terms] = 0.7 * rng.normal();
    for (int h = 1; h < shape.groups; ++h) {
      const double tau = stage_lag(g, h) - stage_lag(0, h) + 0.3 * rng.normal();
      for (int k = 0; k < shape.dimensions; ++k) start.tau[shape.tau_at(g, h, k)] = tau;
    }
  }
  for (const Item& item : shape.items) {
    double level = 0;
    for (int g = 0; g < shape.classes; ++g) {
      level += start.mean[shape.mean_at(g, item.dimension)] +
               start.tau[shape.tau_at(g, item.group, item.dimension)];
    }
    for (int l = item.first_step; l < item.first_step + item.steps; ++l) {
      start.difficulty[l] = 1.3 * logits[l] + level / shape.classes;
    }
  }
  return start;
}

// Moves a start off the points at which the gradient vanishes whatever the data: an SD of 0, a
// correlation of 1, and logits that have run off.
Parameters loosen(const Shape& shape, Parameters parameters) {
  constexpr double kFarthest = 6;
  for (int g = 0; g < shape.classes; ++g) {
    for (int k = 0; k < shape.dimensions; ++k) {
      double& own = parameters.factor[shape.factor_at(g) + k * (shape.dimensions + 1)];
      own = std::copysign(std::clamp(std::abs(own), 0.15, kFarthest), own);
    }
  }
  for (double& logit : parameters.gamma) logit = std::clamp(logit, -kFarthest, kFarthest);
  return parameters;
}

class StageLandscape : public Landscape {
 public:
  StageLandscape(const Problem& problem, bool keep_order)
      : problem_(problem),
        shape_(problem.specification.shape),
        logits_(step_logits(problem)),
        coordinates_(problem.specification),
        keep_order_(keep_order) {}

  Vector start(int /*index*/, Rng& rng) override {
    return coordinates_.approximate(draw_start(problem_.specification, logits_, rng));
  }

  // Where the labels matter, a climb that ends out of order is relabelled and climbs again. One
  // that leaves the order a second time has no mode within it.
  void climb(std::vector<Peak>& batch, Runner& runner) override {
    std::vector<Peak*> peaks;
    peaks.reserve(batch.size());
    for (Peak& peak : batch) peaks.push_back(&peak);
    for (int attempt = 0; attempt < 2 && !peaks.empty(); ++attempt) {
      climb_all(peaks, runner);
      const auto stays = [&](Peak* peak) {
        return !keep_order_ || !std::isfinite(peak->value) || !put_in_order(*peak);
      };
      peaks.erase(std::remove_if(peaks.begin(), peaks.end(), stays), peaks.end());
    }
    for (Peak* peak : peaks) peak->value = -kInfinity;
  }

  bool same(const Peak& a, const Peak& b) const override {
    return std::abs(a.value - b.value) < 0.05;
  }

  int classes() const override { return shape_.classes; }

  // The two halves move apart at random on each item group.
  Vector split_and_merge(const Vector& x, int split, int merged, Rng& rng) override {
    Ints order(shape_.classes);
    for (int g = 0; g < shape_.classes; ++g) order[g] = g == merged ? split : g;
    Parameters start = relabel(shape_, coordinates_.constrain(x.data()), order);
    for (int h = 0; h < shape_.groups; ++h) {
      const double shift = rng.normal();
      for (int k = 0; k < shape_.dimensions; ++k) {
        for (const int g : {split, merged}) {
          double& level =
              h == 0 ? start.mean[shape_.mean_at(g, k)] : start.tau[shape_.tau_at(g, h, k)];
          level += (g == split ? shift : -shift) * (h == 0 ? 0.5 : 1);
        }
      }
    }
    for (const int g : {split, merged}) start.gamma[g * shape_.class_terms] -= std::log(2.0);
    order[merged] = merged;
    return warm_start(relabel(shape_, start, order));
  }

  Vector start_at(const Constraints& wanted) {
    Rng rng(0, 0);
    return coordinates_.approximate(draw_start(problem_.specification, logits_, rng), wanted);
  }

  Vector warm_start(const Parameters& parameters) {
    return coordinates_.approximate(loosen(shape_, parameters));
  }

  // True if that changed the labels.
  bool put_in_order(Peak& peak) {
    const Parameters& parameters = coordinates_.constrain(peak.x.data());
    const Ints order = class_order(shape_, parameters, problem_.specification.ranks);
    if (std::is_sorted(order.begin(), order.end())) return false;
    peak.x = coordinates_.approximate(relabel(shape_, parameters, order));
    return true;
  }

 private:
  void climb_all(const std::vector<Peak*>& peaks, Runner& runner) const {
    BfgsOptions options;
    options.tolerance = 1e-4;
    std::vector<std::unique_ptr<Bfgs>> running(peaks.size());
    runner.until_done(static_cast<int>(peaks.size()), [&](int s, int /*slot*/) {
      std::unique_ptr<Bfgs>& bfgs = running[s];
      if (!bfgs) {
        bfgs = std::make_unique<Bfgs>(
            make_objective(problem_.specification, problem_.cells, problem_.integration),
            peaks[s]->x, options);
      }
      if (!bfgs->step()) return false;
      *peaks[s] = {bfgs->x(), -bfgs->value(), bfgs->converged(), bfgs->inverse_hessian()};
      bfgs.reset();
      return true;
    });
  }

  const Problem& problem_;
  const Shape& shape_;
  Doubles logits_;
  Coordinates coordinates_;
  bool keep_order_;
};

}  // namespace

Modes find_modes(const Problem& problem, SearchPlan plan, const std::vector<Parameters>& given,
                 const Constraints& wanted, Runner& runner) {
  const Specification& specification = problem.specification;
  const bool ordered = plan.starts > 0;
  const bool symmetric = specification.prior.flat && specification.design.basis.size() == 0 &&
                         specification.constraints.targets.size() == 0;
  // The maxima multiply with the classes, and the highest often has a small basin.
  plan.least_starts =
      plan.starts * static_cast<int>(square(std::max(specification.shape.classes - 2, 0)));
  StageLandscape landscape(problem, ordered && !symmetric);
  for (const Parameters& start : given) plan.given.push_back(landscape.warm_start(start));
  if (wanted.targets.size() > 0) plan.given.push_back(landscape.start_at(wanted));
  Modes modes{search(landscape, plan, runner)};
  if (modes.peaks.distinct.empty() && !symmetric) {
    StageLandscape any_order(problem, false);
    modes.peaks = search(any_order, plan, runner);
  }
  if (modes.peaks.distinct.empty()) {
    throw std::runtime_error(
        "no start has a finite likelihood. The model may be too large for the grid.");
  }
  Peak& best = modes.peaks.distinct.front();
  Posterior posterior(specification, problem.cells, problem.integration.precise(0.98));
  BfgsOptions options;
  options.tolerance = 1e-7;
  Bfgs polish(std::ref(posterior), best.x, options, best.inverse_hessian);
  while (!polish.step()) runner.poll();
  best.x = polish.x();
  best.converged = polish.converged();
  // With very wide traits the precise rule can outgrow its tables.
  modes.log_likelihood =
      std::isfinite(polish.value())
          ? posterior.log_likelihood(best.x)
          : Posterior(specification, problem.cells, problem.integration).log_likelihood(best.x);
  if (ordered && symmetric) landscape.put_in_order(best);
  return modes;
}

}  // namespace saltus::stages
