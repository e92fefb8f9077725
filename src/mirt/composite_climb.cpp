// The climb is limited-memory BFGS. It corrects the inverse of the complete-data information,
// which is sparse, so a step costs no more than the data do however many items there are. Without
// the corrections it would be EM.

#include <Eigen/SparseCholesky>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "core/optimise.h"
#include "mirt/composite.h"
#include "mirt/correlations.h"
#include "mirt/grid.h"

namespace saltus::mirt {
namespace {

using Sparse = Eigen::SparseMatrix<double>;
using Triplets = std::vector<Eigen::Triplet<double>>;

Sparse assemble(const Triplets& triplets, Eigen::Index rows, Eigen::Index columns) {
  Sparse matrix(rows, columns);
  matrix.setFromTriplets(triplets.begin(), triplets.end());
  return matrix;
}

// Most steps are taken on a coarse mesh. A `rough` climb only measures its end on the fine one.
class Climb {
 public:
  Climb(const Composite& model, const Vector& start, bool rough, Runner& runner)
      : model_(model), population_(model.population), runner_(runner), rough_(rough) {
    const Population::Folded folded = population_.fold(population_.values(start));
    if (!folded.valid) return;
    remesh(folded.raw);
    bfgs_ = std::make_unique<Bfgs>(
        [this](const Vector& x, Vector& gradient) { return objective(x, gradient); }, start,
        BfgsOptions{model.rough ? kMostScreenSteps : kMostSteps, tolerance(), 2, 1.5, 3},
        Bfgs::Guess([this](const Vector& gradient) {
          return Vector(solver_.solve(gradient) + slow_ * (slow_.transpose() * gradient));
        }));
  }

  // True at the top.
  bool step() {
    if (!bfgs_ || !std::isfinite(bfgs_->value())) return true;
    if (steps_++ == next_review_) {
      next_review_ += std::min(20, 4 + steps_ / 2);
      if (steps_ > 1 && remesh(folded_.raw)) bfgs_->resume(tolerance());
      precondition();
    }
    const bool crawling = crawls();
    if (!crawling && !bfgs_->step()) return false;
    converged_ = crawling || bfgs_->converged();
    if (!fine_) grids_.clear();
    fine_ = true;
    if (!remesh(population_.fold(population_.values(bfgs_->x())).raw)) return true;
    bfgs_->resume(tolerance());
    return rough_;
  }

  Peak peak() const {
    if (!bfgs_ || !std::isfinite(bfgs_->value())) return {};
    return {bfgs_->x(), -bfgs_->value(), converged_, {}};
  }

 private:
  static constexpr int kMostSteps = 3000;
  static constexpr int kMostScreenSteps = 120;
  static constexpr double kScreenTolerance = 5e-3;
  static constexpr double kRoughTolerance = 1e-4;
  static constexpr double kCoarseTolerance = 1e-5;

  double tolerance() const {
    if (rough_) return model_.rough ? kScreenTolerance : kRoughTolerance;
    if (!fine_) return kCoarseTolerance;
    return population_.layout.axes > 1 ? 1e-6 : 1e-8;
  }

  // There is no use in following a ridge on which ten steps gain next to nothing.
  bool crawls() {
    if (steps_ % 10 != 0) return false;
    return std::abs(std::exchange(milestone_, bfgs_->value()) - bfgs_->value()) < 30 * tolerance();
  }

  // Whether any grid had to be built anew.
  bool remesh(const Vector& raw) {
    bool changed = false;
    grids_.resize(model_.samples.size());
    meshes_.resize(grids_.size());
    for (std::size_t g = 0; g < grids_.size(); ++g) {
      const Mesh needed = affordable_mesh(model_.samples[g], model_.part(raw, g));
      if (grids_[g] && meshes_[g].serves(needed)) continue;
      meshes_[g] = needed;
      grids_[g] = std::make_unique<Grid>(
          model_.samples[g], fine_ ? needed : needed.coarse(model_.rough), model_.pseudo, runner_);
      changed = true;
    }
    return changed;
  }

  double objective(const Vector& x, Vector& gradient) {
    folded_ = population_.fold(population_.values(x));
    if (!folded_.valid) return kInfinity;
    Vector by_raw(folded_.raw.size());
    double value = 0;
    for (std::size_t g = 0; g < grids_.size(); ++g) {
      const Evaluation own = grids_[g]->evaluate(model_.part(folded_.raw, g), true);
      value += own.log_likelihood;
      model_.part(by_raw, g) = own.gradient;
    }
    value -= population_.penalise(folded_.raw, by_raw);
    gradient = -population_.pull_back(folded_, x, by_raw);
    return -value;
  }

  void precondition() {
    Triplets triplets;
    for (std::size_t g = 0; g < grids_.size(); ++g) {
      const auto first = static_cast<int>(g) * population_.layout.size();
      for (const auto& [places, values] :
           grids_[g]->complete_information(model_.part(folded_.raw, g), false)) {
        for (std::size_t b = 0; b < places.size(); ++b) {
          for (std::size_t a = 0; a < places.size(); ++a)
            triplets.emplace_back(first + places[a], first + places[b], values(a, b));
        }
      }
    }
    const Sparse complete = assemble(triplets, folded_.raw.size(), folded_.raw.size());
    const Vector rates = population_.rates(bfgs_->x());
    triplets.clear();
    for (const auto& [raw, p, slope] : population_.chain(folded_, bfgs_->x()))
      triplets.emplace_back(raw, p, slope);
    const Sparse jacobian = assemble(triplets, folded_.raw.size(), population_.size());
    const Sparse across = jacobian.transpose();
    triplets.clear();
    for (int p = 0; p < population_.size(); ++p)
      triplets.emplace_back(p, p, 0.01 + std::abs(bfgs_->gradient()[p]) / reach(p, rates[p]));
    solver_.compute(Sparse(across * Sparse(complete * jacobian)) +
                    assemble(triplets, population_.size(), population_.size()));
    find_slow_directions(complete, across);
  }

  // The gradient over this damps a coordinate, so that no weak item asks for a leap. Near the end
  // of a link it is also the curvature that holds the coordinate there.
  double reach(int p, double rate) const {
    if (population_.links[p] == Link::kLinear) return 1;
    if (population_.links[p] == Link::kSize) return std::clamp(std::abs(bfgs_->x()[p]), 1e-12, 1.0);
    return std::clamp(0.5 * std::abs(rate), 1e-12, 0.2);
  }

  // Moving or stretching a cell's trait costs little: only the prior resists, however long the
  // test. The complete information misses that, which is what makes EM slow. Each such change
  // becomes the nearest direction in x, over the root of the prior's information and of what is
  // left unmatched.
  void find_slow_directions(const Sparse& complete, const Sparse& across) {
    const Layout& layout = population_.layout;
    slow_.resize(population_.size(), 2 * layout.traits * population_.cells());
    for (int at = 0; at < slow_.cols(); ++at) {
      const bool stretch = at % 2 == 1;
      const int k = at / 2 % layout.traits;
      const int cell = at / 2 / layout.traits;
      const int first = cell * layout.per_class();
      Vector change = Vector::Zero(folded_.raw.size());
      for (const Item& item : population_.items) {
        for (int p = 0; p < item.predictors; ++p) {
          const int slope = first + layout.slope(item.row_of(p), k);
          change[stretch ? slope : first + layout.intercept(item.first + p)] =
              (stretch ? 1 : item.rate(p)) * folded_.raw[slope];
        }
      }
      const std::vector<double>& weights = model_.data[cell / layout.classes].weights;
      const double persons = std::accumulate(weights.begin(), weights.end(), 1.0) / layout.classes;
      const Vector resistance = complete * change;
      const Vector pull = across * resistance;
      slow_.col(at) = solver_.solve(pull);
      const double unmatched = std::max(change.dot(resistance) - pull.dot(slow_.col(at)), 0.0);
      slow_.col(at) /= std::sqrt((stretch ? 2 : 1) * persons + unmatched);
    }
  }

  const Composite& model_;
  const Population& population_;
  Runner& runner_;
  std::vector<Mesh> meshes_;  // before they were made coarse
  std::vector<std::unique_ptr<Grid>> grids_;
  Population::Folded folded_;  // at the last point tried
  Eigen::SimplicialLDLT<Sparse> solver_;
  Matrix slow_;
  std::unique_ptr<Bfgs> bfgs_;
  bool rough_;
  bool fine_ = false;
  bool converged_ = false;
  double milestone_ = kInfinity;
  int steps_ = 0;
  int next_review_ = 0;
};

class CompositeLandscape : public Landscape {
 public:
  CompositeLandscape(const Composite& model, std::function<Matrix(int)> start)
      : model_(model), start_(std::move(start)) {}

  Vector start(int index, Rng& /*rng*/) override { return model_.population.pack(start_(index)); }

  // Of several starts, only one that leads is climbed to the top.
  void climb(std::vector<Peak>& batch, Runner& runner) override {
    for (std::size_t s = 0; !model_.on_grid() && s < batch.size(); ++s)
      batch[s] = finish(batch[s].x, runner);
    if (batch.empty() || !model_.on_grid()) return;
    if (batch.size() > 1) climb_all(batch, true, runner);
    Peak& leader = *std::max_element(
        batch.begin(), batch.end(), [](const Peak& a, const Peak& b) { return a.value < b.value; });
    if (batch.size() > 1 && leader.value <= best_) return;
    leader = finish(leader.x, runner);
    best_ = std::max(best_, leader.value);
  }

  bool same(const Peak& a, const Peak& b) const override {
    // Guessing leaves many maxima that differ in one item, and by next to nothing.
    const double gap =
        model_.data[0].has_guessing() || !model_.on_grid() || model_.rough ? 0.3 : 0.02;
    return std::abs(a.value - b.value) < gap + 1e-7 * std::abs(a.value);
  }

 private:
  Peak finish(const Vector& start, Runner& runner) {
    const auto run = [&](const Vector& x) {
      if (!model_.on_grid()) return sampled::climb(model_, x, runner);
      std::vector<Peak> one(1);
      one[0].x = x;
      climb_all(one, model_.rough, runner);
      return one[0];
    };
    const Population& population = model_.population;
    return retry_from_inside(
        run(start),
        [&](const Peak& end) { return !model_.rough && population.near_singular(end.x); },
        [&](const Peak& end, double share) {
          return run(population.shrink_correlations(end.x, share));
        });
  }

  // Several small climbs go side by side. Otherwise each has all the threads.
  void climb_all(std::vector<Peak>& batch, bool rough, Runner& runner) {
    const auto count = static_cast<int>(batch.size());
    const bool apart = count > 2 && model_.n_patterns() < 50000;
    Runner in_turn(runner.seed(), 1, runner.simd(), [&](double /*done*/) { runner.poll(); });
    std::vector<std::unique_ptr<Runner>> alone(count);
    std::vector<std::unique_ptr<Climb>> climbs(count);
    runner.expect(count);
    (apart ? runner : in_turn).until_done(count, [&](int s, int /*slot*/) {
      if (!climbs[s]) {
        alone[s] =
            std::make_unique<Runner>(runner.seed(), 1, runner.simd(), [](double /*done*/) {});
        climbs[s] = std::make_unique<Climb>(model_, batch[s].x, rough, apart ? *alone[s] : runner);
      }
      if (!climbs[s]->step()) return false;
      batch[s] = climbs[s]->peak();
      climbs[s].reset();
      runner.advance();
      return true;
    });
  }

  const Composite& model_;
  std::function<Matrix(int)> start_;
  double best_ = -kInfinity;
};

}  // namespace

Peaks find_peaks(const Composite& model, const std::function<Matrix(int)>& start, SearchPlan plan,
                 Runner& runner) {
  CompositeLandscape landscape(model, start);
  plan.wanted_hits = model.population.layout.classes > 1 ? 3 : 2;
  return search(landscape, plan, runner);
}

}  // namespace saltus::mirt
