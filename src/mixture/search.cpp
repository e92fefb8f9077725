// A climb starts with steps of Fisher scoring on the complete data, which are those of EM where
// that has a closed form. Limited-memory BFGS then corrects them.

#include "mixture/search.h"

#include <cmath>
#include <memory>

#include "core/optimise.h"
#include "mixture/sweep.h"

namespace saltus::mixture {
namespace {

class Climb {
 public:
  Climb(const Model& model, const Chart& chart, const Vector& start, const Tiles& tiles,
        double tolerance, int plain_steps, bool simd)
      : chart_(chart),
        sweep_(model, &tiles, simd),
        tolerance_(tolerance),
        plain_steps_(plain_steps) {
    begin(chart.reduce(start));
  }

  bool step() {
    if (!std::isfinite(bfgs_->value())) return true;
    if (steps_ < plain_steps_ || steps_ % 6 == 0) {
      if (sweep_.tables.collapsed() >= 0) return true;
      Matrix information = sweep_.tables.information();
      if (chart_.constrains()) {
        const Matrix tangent = chart_.tangent(chart_.expand(bfgs_->x()));
        information = crossprod(tangent, product(information, tangent));
      }
      // A coordinate that the data hardly hold moves by about 2 at most.
      information.diagonal().array() =
          information.diagonal().array().max(0.5 * bfgs_->gradient().array().abs()) * (1 + 1e-9) +
          1e-9;
      if (!cholesky(information, lower_)) lower_ = information.diagonal().cwiseSqrt().asDiagonal();
    }
    if (steps_++ < plain_steps_) bfgs_->forget();
    return bfgs_->step();
  }

  // `collapsed` gets the number whose variance made the run fail, if one did.
  Peak peak(int& collapsed) {
    const Vector x = chart_.expand(bfgs_->x()).x;
    if (!std::isfinite(bfgs_->value()) || !sweep_.tables.set(x)) return {};
    collapsed = sweep_.tables.collapsed();
    if (collapsed >= 0) return {};
    return {x, -bfgs_->value(), bfgs_->converged(), {}};
  }

 private:
  void begin(const Vector& start) {
    const Objective objective = [this](const Vector& x, Vector& gradient) {
      const double value = sweep_(x, gradient);
      gradient = -gradient;
      return -value;
    };
    const Bfgs::Guess guess = [this](Vector x) {
      for (Eigen::Index j = 0; j < x.size(); ++j) {
        const Eigen::Index rest = x.size() - j - 1;
        x.tail(rest) -= (x[j] /= lower_(j, j)) * lower_.col(j).tail(rest);
      }
      for (Eigen::Index j = x.size() - 1, rest = 0; j >= 0; --j, ++rest)
        x[j] = (x[j] - lower_.col(j).tail(rest).dot(x.tail(rest))) / lower_(j, j);
      return x;
    };
    bfgs_ = std::make_unique<Bfgs>(chart_.wrap(objective), start,
                                   BfgsOptions{3000, tolerance_, 2, 2, 3}, guess);
  }

  const Chart& chart_;
  Sweep sweep_;
  double tolerance_;
  int plain_steps_;
  int steps_ = 0;
  Matrix lower_;
  std::unique_ptr<Bfgs> bfgs_;
};

void climb_all(const Model& model, const Chart& chart, std::vector<Peak>& batch, const Tiles& tiles,
               bool last, std::vector<int>& collapses, Runner& runner) {
  // Rounding in the log-likelihood grows with the persons.
  const double finest =
      std::max(1e-9, 1e-11 * Eigen::Map<const Vector>(model.weights, model.units()).sum());
  std::vector<std::unique_ptr<Climb>> climbs(batch.size());
  std::vector<int> collapsed(batch.size(), -1);
  runner.expect(static_cast<int>(batch.size()));
  runner.until_done(static_cast<int>(batch.size()), [&](int s, int /*slot*/) {
    if (!climbs[s]) {
      climbs[s] = std::make_unique<Climb>(model, chart, batch[s].x, tiles,
                                          last ? finest : 1e-5 * tiles.stride(), last ? 0 : 4,
                                          runner.simd());
    }
    if (!climbs[s]->step()) return false;
    const int hits = batch[s].hits;
    batch[s] = climbs[s]->peak(collapsed[s]);
    batch[s].hits = hits;
    climbs[s].reset();
    runner.advance();
    return true;
  });
  for (const int column : collapsed) {
    if (column >= 0) ++collapses[column];
  }
}

class MixtureLandscape : public Landscape {
 public:
  MixtureLandscape(const Model& model, const Chart& chart, const Matrix& starts, const Tiles& tiles,
                   std::vector<int>& collapses)
      : model_(model), chart_(chart), starts_(starts), tiles_(tiles), collapses_(collapses) {}

  Vector start(int index, Rng& /*rng*/) override { return starts_.col(index); }
  void climb(std::vector<Peak>& batch, Runner& runner) override {
    climb_all(model_, chart_, batch, tiles_, false, collapses_, runner);
  }
  bool same(const Peak& a, const Peak& b) const override {
    return std::abs(a.value - b.value) < 0.02 * tiles_.stride() + 1e-8 * std::abs(a.value);
  }

 private:
  const Model& model_;
  const Chart& chart_;
  const Matrix& starts_;
  const Tiles& tiles_;
  std::vector<int>& collapses_;
};

}  // namespace

Peaks find_peaks(const Model& model, const Chart& chart, const Matrix& starts,
                 const SearchPlan& plan, std::vector<int>& collapses, Runner& runner) {
  collapses.assign(model.width, 0);
  const int stride = plan.starts > 0 && model.units() > 30000 ? model.units() / 10000 : 1;
  const Tiles tiles(model, stride);
  MixtureLandscape landscape(model, chart, starts, tiles, collapses);
  Peaks peaks = search(landscape, plan, runner);
  std::vector<Peak>& all = peaks.distinct;
  std::size_t finalists = std::min<std::size_t>(all.size(), 1);
  while (finalists < std::min<std::size_t>(all.size(), 3) &&
         all[finalists].value > all[0].value - (stride > 1 ? 10.0 * stride : 0.2))
    ++finalists;
  std::vector<Peak> best(all.begin(), all.begin() + static_cast<int>(finalists));
  const Tiles whole(model, 1);
  climb_all(model, chart, best, whole, true, collapses, runner);
  // A leader that collapses only when it is finished gives way to the next.
  while (finalists > 0 && !std::isfinite(best[0].value)) {
    best.erase(best.begin());
    all.erase(all.begin());
    if (--finalists > 0 || all.empty()) continue;
    best.assign(finalists = 1, all[0]);
    climb_all(model, chart, best, whole, true, collapses, runner);
  }
  // The others keep their distance from the leader.
  for (std::size_t at = finalists; at < all.size(); ++at) {
    best.push_back(all[at]);
    best.back().value += best[0].value - all[0].value;
  }
  std::stable_sort(best.begin(), best.end(),
                   [](const Peak& a, const Peak& b) { return a.value > b.value; });
  all.clear();
  for (const Peak& peak : best) {
    if (!std::isfinite(peak.value)) break;
    if (!all.empty() && all.back().value - peak.value < 0.02) {
      all.back().hits += peak.hits;
    } else {
      all.push_back(peak);
    }
  }
  return peaks;
}

Matrix observed_information(const Model& model, const Vector& x, Runner& runner) {
  const Tiles tiles(model, 1);
  std::vector<Sweep> sweeps(runner.threads(), Sweep(model, &tiles, runner.simd()));
  Matrix columns(x.size(), x.size());
  runner.expect(x.size());
  runner.for_each(model.size, [&](int j, int slot) {
    columns.col(j) = hessian_column(std::ref(sweeps[slot]), x, j, 1e-6);
    runner.advance();
  });
  return -0.5 * (columns + columns.transpose());
}

}  // namespace saltus::mixture
