#include "taxo/compare.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "core/special.h"
#include "taxo/misfit.h"
#include "taxo/population.h"

namespace saltus::taxo {
namespace {

// Stream 0 serves the data themselves, and stream s + 1 comparison sample s.
Rng stream(const Runner& runner, int sample) { return {runner.seed(), sample + 1ULL}; }

// Works through samples one job at a time, so that even a huge sample can be interrupted.
struct alignas(128) Lane {
  Lane(const Plan& plan, bool simd) : analyser(plan, simd) {}
  Analyser analyser;
  Sample sample;
  Rng rng{0, 0};
  int task = -1;
  std::size_t job = 0;
};

// Compares the data with a few structures at a time, which bounds the memory held.
class Comparer {
 public:
  Comparer(const Sample& data, const Curves& empirical, const Plan& plan, int samples,
           Runner& runner)
      : data_(data), empirical_(empirical), plan_(plan), samples_(samples), runner_(runner) {
    for (int lane = 0; lane < std::min(runner.threads(), samples); ++lane) {
      lanes_.push_back(std::make_unique<Lane>(plan, runner.simd()));
    }
  }

  void run(const Structure* structures, int count, Comparison* results) {
    build_populations(structures, count);
    analyse_samples();
    const int curves = static_cast<int>(plan_.points.size());
    const std::vector<double> zeros(plan_.total_points());
    for (int s = 0; s < count; ++s) {
      results[s] = {{zeros, zeros},
                    zeros,
                    std::vector<double>(curves),
                    std::vector<double>(static_cast<std::size_t>(curves) * samples_)};
    }
    runner_.for_each(count * curves, [&](int task, int) {
      average(task % count, task / count, results[task % count]);
      measure(task % count, task / count, results[task % count]);
    });
  }

 private:
  void build_populations(const Structure* structures, int count) {
    populations_.assign(count, {});
    for (int s = 0; s < count; ++s) populations_[s].taxon_share = structures[s].taxon_share;
    runner_.for_each(2 * count, [&](int task, int) {
      const int side = task % 2;
      populations_[task / 2].groups[side] =
          Group(data_, members_of(structures[task / 2].marks, data_.cases, side));
    });
  }

  void analyse_samples() {
    const int tasks = static_cast<int>(populations_.size()) * samples_;
    drawn_.resize(tasks);
    std::atomic<int> next{0};
    runner_.until_done(static_cast<int>(lanes_.size()), [&](int index, int) {
      Lane& lane = *lanes_[index];
      if (lane.job == 0) {
        lane.task = next++;
        if (lane.task >= tasks) return true;
        start_sample(lane);
      }
      Curves& curves = drawn_[lane.task];
      lane.analyser.run(plan_.jobs[lane.job], lane.sample, lane.rng, curves.x.data(),
                        curves.y.data());
      lane.job = (lane.job + 1) % plan_.jobs.size();
      if (lane.job == 0) runner_.advance();
      return false;
    });
  }

  void start_sample(Lane& lane) {
    if (lane.sample.cases == 0) lane.sample = data_;
    lane.rng = stream(runner_, lane.task % samples_);
    populations_[lane.task / samples_].draw(lane.rng, runner_.simd(), lane.sample);
    lane.analyser.reset();
    drawn_[lane.task].x.assign(plan_.total_points(), 0);
    drawn_[lane.task].y.assign(plan_.total_points(), 0);
  }

  void average(int structure, int curve, Comparison& result) const {
    const Block points = plan_.points[curve];
    for (int s = 0; s < samples_; ++s) {
      const Curves& drawn = drawn_[structure * samples_ + s];
      for (int i = points.begin; i < points.end; ++i) {
        result.mean.x[i] += drawn.x[i];
        result.mean.y[i] += drawn.y[i];
      }
    }
    for (int i = points.begin; i < points.end; ++i) {
      result.mean.x[i] /= samples_;
      result.mean.y[i] /= samples_;
    }
  }

  void measure(int structure, int curve, Comparison& result) const {
    const Block points = plan_.points[curve];
    const auto view = [&](const Curves& curves) {
      return CurveView{&curves.x[points.begin], &curves.y[points.begin], points.size()};
    };
    const CurveView mean = view(result.mean);
    const Misfit misfit =
        (plan_.is_density[curve] ? density_misfit : pointwise_misfit)(view(empirical_), mean);
    result.rmsr[curve] = misfit.rmsr;
    double* sd = &result.sd[points.begin];
    for (int s = 0; s < samples_; ++s) {
      const CurveView drawn = view(drawn_[structure * samples_ + s]);
      double influence = 0;
      for (int i = 0; i < mean.points; ++i) {
        const double rise = drawn.y[i] - mean.y[i];
        influence += misfit.by_x[i] * (drawn.x[i] - mean.x[i]) + misfit.by_y[i] * rise;
        sd[i] += square(rise);
      }
      result.influence[curve * samples_ + s] = influence;
    }
    for (int i = 0; i < mean.points; ++i) sd[i] = std::sqrt(sd[i] / (samples_ - 1));
  }

  const Sample& data_;
  const Curves& empirical_;
  const Plan& plan_;
  int samples_;
  Runner& runner_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::vector<Population> populations_;
  std::vector<Curves> drawn_;  // samples x structures
};

}  // namespace

Curves empirical_curves(const Sample& data, const Plan& plan, Runner& runner) {
  const std::vector<double> zeros(plan.total_points());
  Curves curves{zeros, zeros};
  Analyser analyser(plan, runner.simd());
  Rng rng = stream(runner, -1);
  for (const Job& job : plan.jobs) {
    analyser.run(job, data, rng, curves.x.data(), curves.y.data());
    runner.poll();
  }
  return curves;
}

std::vector<Comparison> compare(const Sample& data, const Curves& empirical, const Plan& plan,
                                const std::vector<Structure>& structures, int samples,
                                Runner& runner) {
  constexpr int kAtOnce = 4;
  const int count = static_cast<int>(structures.size());
  runner.expect(static_cast<std::int64_t>(count) * samples);
  std::vector<Comparison> results(count);
  Comparer comparer(data, empirical, plan, samples, runner);
  for (int first = 0; first < count; first += kAtOnce) {
    comparer.run(&structures[first], std::min(kAtOnce, count - first), &results[first]);
  }
  return results;
}

}  // namespace saltus::taxo
