#include "lca/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "core/special.h"
#include "lca/em.h"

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

void climb_all(const Model& model, const Stage& stage, const std::vector<Climb*>& climbs,
               Runner& runner) {
  for (Climb* climb : climbs) *climb = Climb{climb->theta};
  // Each thread allocates its own scratch space, which keeps it off the others' cache lines.
  std::vector<std::unique_ptr<Em>> workers(runner.threads());
  runner.expect(static_cast<std::int64_t>(climbs.size()));
  runner.until_done(static_cast<int>(climbs.size()), [&](int task, int slot) {
    if (!workers[slot]) workers[slot] = std::make_unique<Em>(model, runner.simd());
    Climb& climb = *climbs[task];
    workers[slot]->cycle(climb, stage.tolerance);
    const bool done = !std::isfinite(climb.value) || climb.quiet >= kPatience ||
                      climb.cycles >= stage.most_cycles;
    if (done) runner.advance();
    return done;
  });
}

double best_value(const std::vector<Climb>& climbs) {
  double best = -kInfinity;
  for (const Climb& climb : climbs) {
    if (std::isfinite(climb.value)) best = std::max(best, climb.value);
  }
  return best;
}

void run_batch(const Model& model, std::vector<Climb>& batch, Runner& runner) {
  Model exploring = model;
  exploring.set_floor(kExploringFloor);
  std::vector<Climb*> climbs;
  climbs.reserve(batch.size());
  for (Climb& climb : batch) climbs.push_back(&climb);
  climb_all(exploring, kExplore, climbs, runner);
  const double best = best_value(batch);
  const double cut = best - 1 - 1e-6 * std::abs(best);
  const auto is_behind = [&](const Climb* climb) { return !(climb->value >= cut); };
  climbs.erase(std::remove_if(climbs.begin(), climbs.end(), is_behind), climbs.end());
  climb_all(model, kRefine, climbs, runner);
}

class ClassLandscape : public Landscape {
 public:
  explicit ClassLandscape(const Model& model) : model_(model) {}

  Vector start(int /*index*/, Rng& rng) override { return as_eigen(model_.random_start(rng)); }

  void climb(std::vector<Peak>& batch, Runner& runner) override {
    std::vector<Climb> climbs;
    climbs.reserve(batch.size());
    for (const Peak& peak : batch) climbs.push_back({as_values(peak.x)});
    run_batch(model_, climbs, runner);
    for (std::size_t s = 0; s < batch.size(); ++s) {
      batch[s] = {as_eigen(climbs[s].theta), climbs[s].value, climbs[s].quiet >= kPatience, {}};
    }
  }

  bool same(const Peak& a, const Peak& b) const override {
    return std::abs(a.value - b.value) < 5e-3 + 2e-7 * std::abs(a.value);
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
  const Model& model_;
};

}  // namespace

Peaks find_peaks(const Model& model, const SearchPlan& plan, Runner& runner) {
  ClassLandscape landscape(model);
  Peaks peaks = search(landscape, plan, runner);
  if (peaks.distinct.empty()) throw std::runtime_error("every start failed");
  return peaks;
}

}  // namespace saltus::lca
