#include "mirt/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "mirt/correlations.h"

namespace saltus::mirt {
namespace {

// A tied pair whose product has the wrong sign shrinks to nothing, and then the other is tried.
Ascent with_either_sign(const Parameters& parameters, Ascent from,
                        const std::function<Ascent(Ascent)>& ascend) {
  Ascent first = ascend(std::move(from));
  Ascent flipped;
  flipped.x = first.x;
  if (!parameters.flip_collapsed_pairs(flipped.x)) return first;
  const Ascent second = ascend(flipped);
  return second.value > first.value ? second : first;
}

class TraitLandscape : public Landscape {
 public:
  TraitLandscape(const Data& data, const Parameters& parameters, bool allow_grid,
                 std::function<Estimate(int)> start)
      : data_(data), parameters_(parameters), allow_grid_(allow_grid), start_(std::move(start)) {}

  Vector start(int index, Rng& /*rng*/) override { return parameters_.pack(start_(index)); }

  // A start that screens like one that was polished ends where that one did. One that is not
  // polished keeps its distance below the leader.
  void climb(std::vector<Peak>& batch, Runner& runner) override {
    for (Peak& peak : batch) peak = screen(peak.x, runner);
    std::vector<Peak> screened = batch;
    std::stable_sort(screened.begin(), screened.end(),
                     [](const Peak& a, const Peak& b) { return a.value > b.value; });
    int left = kMostPolished;
    for (const Peak& peak : screened) {
      if (left == 0 || find(peak) != nullptr || !contends(peak, runner)) continue;
      polish_one(peak, runner);
      --left;
    }
    for (Peak& peak : batch) {
      if (const Finalist* finalist = find(peak)) {
        peak = finalist->polished;
      } else if (!finalists_.empty()) {
        const Finalist& first = finalists_.front();
        peak.value = first.polished.value + std::min(peak.value - first.screened.value, -kSame);
      }
    }
  }

  bool same(const Peak& a, const Peak& b) const override {
    return std::abs(a.value - b.value) < 0.99 * kSame || !differ(a, b);
  }

 private:
  static constexpr int kMostPolished = 3;  // in one batch
  static constexpr double kSame = 0.3;     // values this close are one, to the integration error

  static constexpr double kApart = 0.02;  // in some correlation

  struct Finalist {
    Peak screened;
    Peak polished;
  };

  static Peak as_peak(const Ascent& ascent) {
    return {ascent.x, std::isfinite(ascent.value) ? ascent.value : -kInfinity, ascent.converged,
            ascent.inverse_hessian};
  }

  // A climb that comes close to the end of an earlier one shares that end.
  Peak screen(const Vector& x, Runner& runner) {
    const Peak* joined = nullptr;
    const Enough joins = [&](const Vector& at) {
      const Matrix own = implied(at);
      for (const auto& [end, correlations] : ends_) {
        if (distance(own, correlations) < kApart) joined = &end;
      }
      return joined != nullptr;
    };
    Peak peak = as_peak(with_either_sign(parameters_, {x, {}}, [&](Ascent from) {
      return approximate(data_, parameters_, std::move(from), runner,
                         parameters_.exploratory() ? joins : nullptr);
    }));
    if (joined != nullptr) return *joined;
    if (std::isfinite(peak.value)) ends_.emplace_back(peak, implied(peak.x));
    return peak;
  }

  // The correlations between items that a point implies.
  Matrix implied(const Vector& x) const {
    Matrix loadings = parameters_.unpack(x).estimate.point().slopes;
    for (Eigen::Index j = 0; j < loadings.cols(); ++j)
      loadings.col(j) /= std::sqrt(square(kLogit) + loadings.col(j).squaredNorm());
    Matrix correlations = crossprod(loadings, loadings);
    correlations.diagonal().setZero();
    return correlations;
  }

  static double distance(const Matrix& a, const Matrix& b) { return (a - b).cwiseAbs().maxCoeff(); }

  bool differ(const Peak& a, const Peak& b) const {
    return distance(implied(a.x), implied(b.x)) > kApart;
  }

  const Finalist* find(const Peak& screened) const {
    for (const Finalist& finalist : finalists_) {
      if (std::isfinite(screened.value) && !differ(finalist.screened, screened)) return &finalist;
    }
    return nullptr;
  }

  // How far `peak` is above `other`, measured at `pairs` pairs of points.
  double lead(const Peak& peak, const Peak& other, int pairs, Runner& runner) const {
    const auto measure = [&](const Vector& x) {
      const Point point = parameters_.unpack(x).estimate.point();
      const auto engine = make_engine(data_, point, allow_grid_, pairs, runner);
      return penalised(*engine, parameters_, x, nullptr);
    };
    return measure(peak.x) - measure(other.x);
  }

  const Finalist& leader() const {
    return *std::max_element(
        finalists_.begin(), finalists_.end(),
        [](const Finalist& a, const Finalist& b) { return a.polished.value < b.polished.value; });
  }

  bool contends(const Peak& peak, Runner& runner) const {
    if (finalists_.empty()) return std::isfinite(peak.value);
    const Peak& best = leader().screened;
    return peak.value > best.value - 4 && lead(peak, best, 256, runner) > -2;
  }

  void polish_one(const Peak& screened, Runner& runner) {
    Peak polished = as_peak(refine(data_, parameters_, {screened.x, screened.inverse_hessian},
                                   allow_grid_, Aim::kEstimate, runner));
    if (!finalists_.empty()) {
      const Peak& best = leader().polished;
      if (polished.value > best.value - 2 && differ(polished, best))
        polished.value = best.value + lead(polished, best, 1024, runner);
    }
    finalists_.push_back({screened, polished});
  }

  const Data& data_;
  const Parameters& parameters_;
  bool allow_grid_;
  std::function<Estimate(int)> start_;
  std::vector<std::pair<Peak, Matrix>> ends_;  // of the screening climbs, with implied()
  std::vector<Finalist> finalists_;
};

}  // namespace

Ascent refine(const Data& data, const Parameters& parameters, Ascent from, bool allow_grid, Aim aim,
              Runner& runner) {
  const auto run = [&](Ascent begin) {
    return with_either_sign(parameters, std::move(begin), [&](Ascent start) {
      return polish(data, parameters, std::move(start), allow_grid, aim, runner);
    });
  };
  const auto on_boundary = [&](const Ascent& end) {
    return is_near_singular(parameters.unpack(end.x).estimate.root);
  };
  // The curvature that was learnt on the boundary would mislead, so it is dropped.
  const auto rerun = [&](const Ascent& end, double share) {
    Estimate inside = parameters.unpack(end.x).estimate;
    shrink_root(inside.root, share);
    return run({parameters.pack(inside), {}});
  };
  from.x = parameters.loosen(from.x);
  return retry_from_inside(run(std::move(from)), on_boundary, rerun);
}

Peaks find_peaks(const Data& data, const Parameters& parameters, bool allow_grid,
                 const std::function<Estimate(int)>& start, SearchPlan plan, Runner& runner) {
  TraitLandscape landscape(data, parameters, allow_grid, start);
  plan.wanted_hits = 2;
  plan.one_by_one = true;
  return search(landscape, plan, runner);
}

}  // namespace saltus::mirt
