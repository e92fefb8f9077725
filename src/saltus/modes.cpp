// The search for the modes of the posterior, or of the likelihood.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "saltus/classes.h"
#include "saltus/correction.h"
#include "saltus/labels.h"
#include "saltus/starts.h"

namespace saltus::stages {
namespace {

// After each stretch of iterations a climb is compared with the peaks of the earlier batches. It
// ends if it is about to reach one. It is given up if it trails the best by a margin, and by far
// more than it gained in the stretch.
constexpr int kStretch = 15;
constexpr double kMargin = 12;
constexpr double kStretchesToCatchUp = 20;

BfgsOptions climbing(double tolerance) {
  BfgsOptions options;
  options.tolerance = tolerance;
  options.most_growth = 1.2;
  options.most_stalls = 2;  // as at a jump, where the nodes change
  return options;
}

// Many climbs on a grid of three axes are dear, and need only end near their peaks.
Integration search_settings(const Problem& problem) {
  const Shape& shape = problem.specification.shape;
  Integration settings = problem.integration;
  if (!settings.propagate && shape.dimensions == 3 && shape.classes > 2) settings.tolerance *= 4;
  return settings;
}

// See report() for the order of the values.
bool constrains_tau(const Specification& specification) {
  const Shape& shape = specification.shape;
  return specification.constrained() && !specification.constraints.rows
                                             .middleCols(shape.step_count() + shape.item_count(),
                                                         shape.tau_at(shape.classes, 0, 0))
                                             .isZero();
}

class StageLandscape : public Landscape {
 public:
  StageLandscape(const Problem& problem, bool keep_order)
      : problem_(problem),
        shape_(problem.specification.shape),
        settings_(search_settings(problem)),
        starts_(problem),
        coordinates_(problem.specification),
        labels_(problem.specification),
        keep_order_(keep_order) {}

  Vector start(int index, Rng& rng) override {
    const bool theory = index % 2 == 0 || shape_.classes == 1;
    return coordinates_.approximate(theory ? starts_.from_theory(rng) : starts_.from_persons(rng));
  }

  // Where the labels matter, a climb that ends out of order is relabelled and climbs again. One
  // that leaves the order a second time has no mode within it, unless its classes nearly tie. But a
  // stage theory says itself which class is which, so there the first climb stands unless the order
  // costs nothing but prior.
  void climb(std::vector<Peak>& batch, Runner& runner) override {
    std::vector<Peak*> peaks;
    for (Peak& peak : batch) {
      if (keep_order_ && !problem_.specification.constrained()) put_in_order(peak);
      peaks.push_back(&peak);
    }
    std::vector<Peak> unordered;
    for (int attempt = 0; attempt < 2 && !peaks.empty(); ++attempt) {
      climb_all(peaks, runner);
      if (attempt == 0 && constrains_tau(problem_.specification)) unordered = batch;
      const auto stays = [&](Peak* peak) {
        return !keep_order_ || peak->abandoned || !std::isfinite(peak->value) ||
               (attempt == 1 && nearly_ordered(*peak)) || !put_in_order(*peak);
      };
      peaks.erase(std::remove_if(peaks.begin(), peaks.end(), stays), peaks.end());
    }
    for (Peak* peak : peaks) peak->value = -kInfinity;
    const double slack = problem_.specification.prior.flat ? 0.05 : 10;
    for (std::size_t s = 0; s < unordered.size(); ++s) {
      if (unordered[s].value > batch[s].value + slack) batch[s] = unordered[s];
    }
    for (const Peak& peak : batch) remember(peak);
  }

  // Climbs stop at different points of a ridge that rises for ever, but with the same shares. And
  // two modes of a posterior each have their mass, even if they are equally high.
  bool same(const Peak& a, const Peak& b) const override {
    const double gap = std::abs(a.value - b.value);
    if (gap > 1 || shape_.classes == 1) return gap < 0.05;
    if (!problem_.specification.prior.flat &&
        labels_.distance(labels_.sketch(a.x), labels_.sketch(b.x)) > 5)
      return false;
    if (gap < 0.05) return true;
    return alike(sorted_shares(coordinates_, a.x), sorted_shares(coordinates_, b.x));
  }

  int classes() const override { return shape_.classes; }

  // The prior depends on which class is the first, so that one is given up more often.
  Vector split_and_merge(const Vector& x, int split, int merged, Rng& rng) override {
    if (keep_order_ && split > 0 && rng.below(4) == 0) merged = 0;
    const Parameters from = coordinates_.constrain(x.data());
    return coordinates_.approximate(rng.below(2) == 0 ? starts_.reborn(from, merged, rng)
                                                      : starts_.split(from, split, merged, rng));
  }

  Vector start_at(const Constraints& wanted) {
    Rng rng(0, 0);
    return coordinates_.approximate(starts_.from_theory(rng), wanted);
  }

  Vector warm_start(const Parameters& parameters) {
    return coordinates_.approximate(starts_.loosen(parameters));
  }

  // True if that changed the labels.
  bool put_in_order(Peak& peak) {
    const Parameters& parameters = coordinates_.constrain(peak.x.data());
    const Ints order = class_order(later_points(shape_, parameters), problem_.specification.ranks);
    if (std::is_sorted(order.begin(), order.end())) return false;
    peak.x = coordinates_.approximate(relabel(shape_, parameters, order));
    return true;
  }

 private:
  struct Known {
    Peak peak;
    Vector shares;
  };

  struct Climb {
    Climb(const Problem& problem, const Integration& settings, const Vector& x, double variance)
        : coordinates(problem.specification),
          bfgs(make_objective(problem.specification, problem.cells, settings), x, climbing(1e-4),
               Matrix(variance * Matrix::Identity(x.size(), x.size()))) {}
    Coordinates coordinates;
    Bfgs bfgs;
    double before = kInfinity;  // the value at the start of the stretch
  };

  // Whether no class passes a higher one by more than 2% of the points that rank them.
  bool nearly_ordered(const Peak& peak) const {
    double most = 0;
    for (const Item& item : shape_.items) most += item.group > 0 ? item.steps : 0;
    const Vector points = later_points(shape_, coordinates_.constrain(peak.x.data()));
    const Ints order = class_order(points, problem_.specification.ranks);
    for (int g = 0; g < shape_.classes; ++g) {
      if (std::abs(points[order[g]] - points[g]) > 0.02 * most) return false;
    }
    return true;
  }

  static bool alike(const Vector& a, const Vector& b) {
    return (a - b).cwiseAbs().maxCoeff() < 0.005;
  }

  Vector sorted_shares(Coordinates& coordinates, const Vector& x) const {
    const Parameters& parameters = coordinates.constrain(x.data());
    Vector shares(shape_.classes);
    for (int g = 0; g < shape_.classes; ++g) shares[g] = parameters.gamma[g * shape_.class_terms];
    softmax(shares.data(), shape_.classes);
    std::sort(shares.data(), shares.data() + shape_.classes);
    return shares;
  }

  void remember(const Peak& peak) {
    best_ = std::max(best_, peak.value);
    if (!peak.converged || !std::isfinite(peak.value) || shape_.classes < 3) return;
    const auto is_peak = [&](const Known& known) { return known.peak.value == peak.value; };
    if (std::any_of(known_.begin(), known_.end(), is_peak)) return;
    known_.push_back({{peak.x, peak.value, true, {}}, sorted_shares(coordinates_, peak.x)});
  }

  // True if the climb need not go on, and then `peak` is its result.
  bool cut_short(Climb& climb, Peak& peak) const {
    const double value = -climb.bfgs.value();
    const double gain = std::exchange(climb.before, -value) + value;
    const Vector shares = sorted_shares(climb.coordinates, climb.bfgs.x());
    for (const Known& known : known_) {
      const double gap = known.peak.value - value;
      if (gain > 3 || gap < gain / 2 || gap > 1.5 || !alike(known.shares, shares)) continue;
      peak = known.peak;
      return true;
    }
    peak.value = value;
    return peak.abandoned = best_ - value > kMargin + kStretchesToCatchUp * gain;
  }

  void climb_all(const std::vector<Peak*>& peaks, Runner& runner) const {
    std::vector<std::unique_ptr<Climb>> running(peaks.size());
    runner.until_done(static_cast<int>(peaks.size()), [&](int s, int /*slot*/) {
      std::unique_ptr<Climb>& climb = running[s];
      if (!climb)
        climb = std::make_unique<Climb>(problem_, settings_, peaks[s]->x, starts_.variance());
      Bfgs& bfgs = climb->bfgs;
      if (bfgs.step()) {
        *peaks[s] = {bfgs.x(), -bfgs.value(), bfgs.converged(), bfgs.inverse_hessian()};
      } else if (bfgs.iterations() % kStretch != 0 || !cut_short(*climb, *peaks[s])) {
        return false;
      }
      climb.reset();
      return true;
    });
  }

  const Problem& problem_;
  const Shape& shape_;
  Integration settings_;
  Starts starts_;
  mutable Coordinates coordinates_;
  mutable Labels labels_;
  bool keep_order_;
  std::vector<Known> known_;
  double best_ = -kInfinity;
};

}  // namespace

double ordinary_work(const Problem& problem) {
  Rng rng(0, 0);
  Likelihood likelihood(problem.specification.shape, problem.cells, problem.integration);
  const bool possible = std::isfinite(likelihood.forward(Starts(problem).from_theory(rng)));
  return possible ? likelihood.work() : kInfinity;
}

Modes find_modes(const Problem& problem, SearchPlan plan, const std::vector<Parameters>& given,
                 const Constraints& wanted, bool polish, Runner& runner) {
  const Specification& specification = problem.specification;
  const bool ordered = plan.starts > 0;
  const bool symmetric = specification.prior.flat && specification.design.basis.size() == 0 &&
                         !specification.constrained();
  // The maxima multiply with the classes, and the highest often has a small basin.
  const int classes = specification.shape.classes;
  plan.least_starts = plan.starts * static_cast<int>(std::pow(std::max(classes - 2, 0), 2.5));
  plan.least_moves = classes > 2 ? plan.starts * (classes * (classes - 1) / 4 + 1) : 0;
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
  if (polish) {
    Bfgs bfgs(std::ref(posterior), best.x, climbing(1e-7), best.inverse_hessian);
    while (!bfgs.step()) runner.poll();
    best.x = bfgs.x();
    best.converged = bfgs.converged();
  }
  modes.log_likelihood = posterior.log_likelihood(best.x);
  // With very wide traits the precise rule can outgrow its tables.
  if (!std::isfinite(modes.log_likelihood)) {
    modes.log_likelihood =
        Posterior(specification, problem.cells, problem.integration).log_likelihood(best.x);
  }
  if (problem.integration.propagate) correct_modes(problem, modes, runner);
  if (ordered && symmetric) landscape.put_in_order(modes.peaks.distinct.front());
  return modes;
}

}  // namespace saltus::stages
