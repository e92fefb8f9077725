#include "lca/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "core/newton.h"
#include "core/special.h"
#include "lca/em.h"
#include "lca/information.h"

namespace saltus::lca {
namespace {

struct Stage {
  double tolerance;  // on a cycle's gain, relative to the objective
  int most_cycles;
};

// Every start climbs to a loose tolerance, and those that end near the best go on to a tight one.
constexpr Stage kExplore{1e-8, 400};
constexpr Stage kRefine{1e-11, 2000};

// While exploring, no expected count falls below this. EM needs hundreds of iterations to revive
// a probability that came near 0 too early, and looks converged meanwhile.
constexpr double kExploringFloor = 2e-3;

constexpr int kPatience = 2;

double same_within(double value) { return 5e-3 + 2e-7 * std::abs(value); }

// Whether `climb` has reached the end of `other`, whatever the order of their classes.
bool has_joined(const Climb& climb, const Climb& other) {
  return other.twin == nullptr && other.quiet >= kPatience &&
         std::abs(climb.value - other.value) < same_within(other.value) &&
         (as_eigen(climb.sizes) - as_eigen(other.sizes)).cwiseAbs().maxCoeff() < 2e-3;
}

void find_twin(Climb& climb, const std::vector<Climb*>& ended) {
  for (const Climb* other : ended) {
    if (other == &climb || climb.twin != nullptr) return;
    if (has_joined(climb, *other)) climb.twin = other;
  }
}

// A climb stops early where one of those that have `ended` did.
void climb_all(const Model& model, const Stage& stage, const std::vector<Climb*>& climbs,
               const std::vector<Climb*>& ended, Runner& runner) {
  for (Climb* climb : climbs) *climb = Climb{climb->theta};
  // Each thread allocates its own scratch space, which keeps it off the others' cache lines.
  std::vector<std::unique_ptr<Em>> workers(runner.threads());
  runner.expect(static_cast<std::int64_t>(climbs.size()));
  runner.until_done(static_cast<int>(climbs.size()), [&](int task, int slot) {
    if (!workers[slot]) workers[slot] = std::make_unique<Em>(model, runner.simd());
    Climb& climb = *climbs[task];
    workers[slot]->begin_cycle(climb, stage.tolerance);
    const bool failed = !std::isfinite(climb.value);
    if (!failed) climb.sizes = workers[slot]->sorted_sizes();
    find_twin(climb, ended);
    if (failed || climb.twin != nullptr || climb.quiet >= kPatience ||
        climb.cycles >= stage.most_cycles) {
      runner.advance();
      return true;
    }
    workers[slot]->end_cycle(climb);
    return false;
  });
}

double best_value(const std::vector<Climb>& climbs) {
  double best = -kInfinity;
  for (const Climb& climb : climbs) {
    if (std::isfinite(climb.value)) best = std::max(best, climb.value);
  }
  return best;
}

// A fifth of the starts go first, so that the others can join them whatever the number of threads.
void run_batch(const Model& model, std::vector<Climb>& batch, Runner& runner) {
  Model exploring = model;
  exploring.set_floor(kExploringFloor);
  std::vector<Climb*> climbs;
  climbs.reserve(batch.size());
  for (Climb& climb : batch) climbs.push_back(&climb);
  const auto middle = climbs.begin() + static_cast<std::ptrdiff_t>((climbs.size() + 9) / 10 * 2);
  const std::vector<Climb*> first(climbs.begin(), climbs.size() > 2 ? middle : climbs.end());
  climb_all(exploring, kExplore, first, {}, runner);
  if (climbs.size() > 2) climb_all(exploring, kExplore, {middle, climbs.end()}, first, runner);
  for (Climb* climb : climbs) find_twin(*climb, climbs);
  const double best = best_value(batch);
  const double cut = best - 1 - 1e-6 * std::abs(best);
  const auto rests = [&](const Climb* c) { return c->twin != nullptr || !(c->value >= cut); };
  climbs.erase(std::remove_if(climbs.begin(), climbs.end(), rests), climbs.end());
  climb_all(model, kRefine, climbs, {}, runner);
  for (Climb& climb : batch) {
    if (climb.twin != nullptr) climb = *climb.twin;
  }
}

class ClassLandscape : public Landscape {
 public:
  ClassLandscape(const Model& model, const Constraints& constraints)
      : model_(model), constraints_(constraints) {}

  Vector start(int /*index*/, Rng& rng) override { return as_eigen(model_.random_start(rng)); }

  void climb(std::vector<Peak>& batch, Runner& runner) override {
    if (constraints_.targets.size() > 0) return climb_within(batch, runner);
    std::vector<Climb> climbs;
    climbs.reserve(batch.size());
    for (const Peak& peak : batch) climbs.push_back({as_values(peak.x)});
    run_batch(model_, climbs, runner);
    for (std::size_t s = 0; s < batch.size(); ++s) {
      batch[s] = {as_eigen(climbs[s].theta), climbs[s].value, climbs[s].quiet >= kPatience, {}};
    }
  }

  bool same(const Peak& a, const Peak& b) const override {
    return std::abs(a.value - b.value) < same_within(a.value);
  }

  int classes() const override { return model_.classes; }

  // A share of a random start parts the two halves, and softens the other classes.
  Vector split_and_merge(const Vector& x, int split, int merged, Rng& rng) override {
    std::vector<int> order(model_.classes);
    std::iota(order.begin(), order.end(), 0);
    order[merged] = split;
    const Vector copied = as_eigen(model_.reorder(as_values(x), order));
    return 0.7 * copied.cwiseMax(-8).cwiseMin(8) + 0.3 * start(0, rng);
  }

 private:
  // A start that is not yet within the constraints first takes some free EM cycles.
  void climb_within(std::vector<Peak>& batch, Runner& runner) const {
    std::vector<std::unique_ptr<Chart>> charts(runner.threads());
    std::vector<std::unique_ptr<Bfgs>> running(batch.size());
    std::vector<Objective> objectives(batch.size());
    const Objective all = [&](const Vector& theta, Vector& gradient) {
      const Point point(model_, as_values(theta), runner.simd());
      gradient = -point.gradient();
      return -point.value;
    };
    runner.until_done(static_cast<int>(batch.size()), [&](int s, int slot) {
      if (!charts[slot]) charts[slot] = std::make_unique<Chart>(make_chart(model_, constraints_));
      const Chart& chart = *charts[slot];
      objectives[s] = chart.wrap(all);
      if (!running[s]) {
        Climb climb{as_values(batch[s].x)};
        Em em(model_, runner.simd());
        for (int cycle = chart.holds_at(batch[s].x) ? 5 : 0; cycle < 5; ++cycle) {
          em.begin_cycle(climb, 0);
          em.end_cycle(climb);
        }
        const Vector z = chart.reduce(as_eigen(climb.theta).cwiseMax(-8).cwiseMin(8));
        const Matrix scale = Matrix::Identity(z.size(), z.size()) * 10 / model_.data.total;
        running[s] = std::make_unique<Bfgs>(std::ref(objectives[s]), z,
                                            BfgsOptions{3000, 1e-8, 3, 1}, scale);
      }
      if (!running[s]->step()) return false;
      batch[s] = {
          chart.expand(running[s]->x()).x, -running[s]->value(), running[s]->converged(), {}};
      running[s].reset();
      return true;
    });
  }

  const Model& model_;
  const Constraints& constraints_;
};

}  // namespace

Report make_report(const Model& model) {
  return [&model, state = std::make_shared<Expectation>(model.data, model.classes, false)](
             const Vector& theta) {
    model.unpack(as_values(theta), *state);
    Values values = model.class_sizes(*state);
    for (int t = 0; t < model.classes; ++t) {
      for (int c = 0; c < model.data.cells; ++c) values.push_back(state->probability.cell(c)[t]);
    }
    for (double& value : values) value = logit(value);
    values.insert(values.end(), theta.data(), theta.data() + model.first_parameter[0]);
    return as_eigen(values);
  };
}

Chart make_chart(const Model& model, const Constraints& constraints) {
  Rng rng(0, 0);
  Vector reference(model.size);
  for (Eigen::Index j = 0; j < reference.size(); ++j) reference[j] = rng.uniform() - 0.5;
  return {make_report(model), constraints, reference};
}

Peaks find_peaks(const Model& model, const Constraints& constraints, const SearchPlan& plan,
                 Runner& runner) {
  ClassLandscape landscape(model, constraints);
  Peaks peaks = search(landscape, plan, runner);
  if (peaks.distinct.empty()) throw std::runtime_error("every start failed");
  return peaks;
}

bool polish(const Model& model, Values& theta, Matrix& information, Runner& runner) {
  Expectation state(model.data, model.classes, runner.simd());
  const Curved function{[&](const Vector& x) { return model.evaluate(as_values(x), state); },
                        [&](const Vector& x, Vector& gradient, Matrix& curvature) {
                          const Point point(model, as_values(x), runner.simd());
                          point.derivatives(runner, gradient, curvature);
                          return point.value;
                        },
                        model.data.total};
  Vector x = as_eigen(theta);
  const bool converged = newton(function, x, information, runner);
  theta = as_values(x);
  return converged;
}

}  // namespace saltus::lca
