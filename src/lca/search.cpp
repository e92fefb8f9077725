#include "lca/search.h"

#include <algorithm>
#include <cmath>
#include <memory>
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

Search summarise(const std::vector<Climb>& climbs) {
  const double best = best_value(climbs);
  Search result;
  for (const Climb& climb : climbs) {
    const bool finite = std::isfinite(climb.value);
    result.values.push_back(finite ? climb.value : std::nan(""));
    if (finite && climb.value > best - 1e-3 - 1e-8 * std::abs(best)) ++result.at_best;
    if (finite && climb.value == best) {
      result.theta = climb.theta;
      result.converged = climb.quiet >= kPatience;
    }
  }
  return result;
}

}  // namespace

Search search(const Model& model, const SearchOptions& options, Runner& runner) {
  std::vector<Climb> climbs;
  std::vector<Climb> batch;
  batch.reserve(options.given.size() + options.starts);
  for (const Values& theta : options.given) batch.push_back({theta});
  Search result;
  int drawn = 0;
  do {
    for (const int end = std::min(drawn + options.starts, options.most_starts); drawn < end;
         ++drawn) {
      Rng rng(runner.seed(), drawn);
      batch.push_back({model.random_start(rng)});
    }
    run_batch(model, batch, runner);
    climbs.insert(climbs.end(), batch.begin(), batch.end());
    batch.clear();
    result = summarise(climbs);
  } while (result.at_best < 2 && options.starts > 0 && drawn < options.most_starts);
  if (result.at_best == 0) throw std::runtime_error("every start failed");
  return result;
}

}  // namespace saltus::lca
