#include "mirt/fit.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/gram.h"
#include "core/optimise.h"
#include "core/special.h"
#include "mirt/correlations.h"
#include "mirt/information.h"

namespace saltus::mirt {
namespace {

constexpr int kWindow = 3;  // an inexact stage also ends when this many steps gain next to nothing
constexpr double kLeastRecord = 0.02;
constexpr int kMaxIterations = 1000;
constexpr int kTypicalSteps = 25;

}  // namespace

// Maximises by BFGS. Where the gradient is more precise than the value, as it is under sampling, a
// step's gain is measured by the trapezoid rule on the gradients at its two ends, unless the values
// plainly disagree. Noise in the value then cannot stall the line search.
void ascend(const Objective& height, const Stage& stage, Ascent& ascent, Runner& runner,
            const Enough& enough) {
  struct Visit {
    Vector x, gradient;
    double value = 0;
    double height = 0;  // the value as the line search sees it
  };
  runner.expect(kTypicalSteps);
  Visit base;
  Visit trial;
  const Objective objective = [&](const Vector& x, Vector& gradient) {
    runner.advance();
    trial.x = x;
    trial.height = trial.value = height(x, trial.gradient);
    if (!std::isfinite(trial.value)) return kInfinity;
    if (!stage.exact && base.x.size() > 0) {
      const double gain = 0.5 * (base.gradient + trial.gradient).dot(x - base.x);
      const double change = trial.value - base.value;
      trial.height = base.height + (std::abs(gain - change) < 1 ? gain : change);
    }
    gradient = -trial.gradient;
    return -trial.height;
  };
  Bfgs bfgs(objective, ascent.x, {kMaxIterations, stage.tolerance, stage.patience, stage.max_step},
            std::move(ascent.inverse_hessian));
  std::vector<double> heights;
  bool done = false;
  bool level = false;
  double record = -kInfinity;
  int idle = 0;
  while (!done) {
    base = trial;
    heights.push_back(base.height);
    const auto steps = static_cast<int>(heights.size()) - 1;
    level = !stage.exact && steps >= kWindow &&
            base.height - heights[steps - kWindow] < 10 * stage.tolerance;
    // Noisy gradients can also lead round in a circle, on which the value itself goes nowhere.
    idle = base.value > record + kLeastRecord ? 0 : idle + 1;
    if (idle == 0) record = base.value;
    level = level || (!stage.exact && idle >= stage.most_idle);
    done = level || bfgs.step() || (enough && enough(bfgs.x()));
  }
  ascent.x = bfgs.x();
  ascent.inverse_hessian = bfgs.inverse_hessian();
  ascent.value = base.value;
  ascent.converged = level || bfgs.converged();
}

// The loss from sampling noise in the gradient does not depend on the number of persons, so small
// data sets can cheaply have less of it. Guessing makes the weights more uneven.
int polishing_pairs(const Data& data) {
  return (data.n_patterns() < 1000 ? 256 : 128) * (data.has_guessing() ? 4 : 1);
}

// Sampling noise costs a little for each parameter, and there is no use in converging far below
// that. Guessing makes long flat ridges, along which the predicted gain is much too small.
double sampling_tolerance(const Data& data, int parameters) {
  return std::min(0.005, 2e-5 * parameters) * (data.has_guessing() ? 0.2 : 1);
}

namespace {

void climb(Engine& engine, const Parameters& parameters, const Stage& stage, Ascent& ascent,
           Runner& runner, const Enough& enough = nullptr) {
  const Objective height = [&](const Vector& x, Vector& gradient) {
    return penalised(engine, parameters, x, &gradient);
  };
  ascend(height, stage, ascent, runner, enough);
}

double count_persons(const Data& data) {
  return std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
}

Matrix starting_inverse_hessian(const Data& data, const Parameters& parameters, const Vector& x,
                                Runner& runner) {
  const int stride = std::max(1, data.n_patterns() / std::max(1500, 8 * parameters.size()));
  const double persons = count_persons(data);
  Matrix information = outer_information(data, parameters, x, false, stride, 0, runner);
  information.diagonal().array() += std::max(50.0, 0.01 * persons);
  const Matrix identity = Matrix::Identity(x.size(), x.size());
  const Matrix root = whiten(information, identity, runner);
  return root.size() > 0 ? gram(root, runner) : Matrix(identity / persons);
}

Point point_at(const Parameters& parameters, const Vector& x) {
  return parameters.unpack(x).estimate.point();
}

// A gain g left over is sqrt(2g) standard errors. Those are wider with few persons, so the
// tolerance shrinks with them and the estimates keep their digits. In a long test it is shared
// among many parameters.
double grid_tolerance(const Data& data, const Point& point) {
  if (point.traits() == 1) return 1e-7;
  const double for_persons = std::clamp(4e-12 * square(count_persons(data)), 1e-7, 1e-4);
  return std::max(for_persons, 1e-5 * (point.size() - 150));
}

// Few points bias each person's gradient a little, which counts for more the more persons there
// are.
int replicate_pairs(const Data& data, int least) {
  int pairs = least;
  while (pairs < 128 && 80.0 * square(pairs) < count_persons(data)) pairs *= 2;
  return pairs * (data.has_guessing() ? 4 : 1);
}

// Along a ridge a small gain is a long way, and the noise of few points hides it. So a replicate
// takes more points the larger the standard error of the vaguest loading is, and keeps the fewest
// only if it arrives within a few steps. A correlation near 1 makes a ridge too.
void climb_by_sampling(const Data& data, const Parameters& parameters, Aim aim, Ascent& ascent,
                       Runner& runner) {
  constexpr int kQuickSteps = 12;
  const auto climb_with = [&](int pairs, const Stage& stage, const Enough& enough) {
    const auto engine = make_engine(data, point_at(parameters, ascent.x), false, pairs, runner);
    climb(*engine, parameters, stage, ascent, runner, enough);
  };
  const double tolerance = sampling_tolerance(data, parameters.size());
  const Stage patient{0.05 * tolerance, 3, false, 0.15, 20};
  if (aim == Aim::kEstimate) {
    climb_with(polishing_pairs(data), {tolerance, 2, false}, nullptr);
    if (is_near_singular(parameters.unpack(ascent.x).estimate.root))
      climb_with(polishing_pairs(data), patient, nullptr);
    return;
  }
  const double vaguest =
      std::sqrt(ascent.inverse_hessian.diagonal().head(parameters.slopes()).maxCoeff());
  if (data.n_patterns() >= 1000 && vaguest < 0.1) {
    int steps = 0;
    climb_with(replicate_pairs(data, 8), {tolerance, 2, false},
               [&](const Vector& /*x*/) { return ++steps == kQuickSteps; });
    if (steps < kQuickSteps) return;
  }
  climb_with(replicate_pairs(data, vaguest < 0.2 ? 32 : 128), patient, nullptr);
}

}  // namespace

double penalised(Engine& engine, const Parameters& parameters, const Vector& x, Vector* gradient) {
  const Parameters::State state = parameters.unpack(x);
  if (!state.valid) return -kInfinity;
  Request request;
  request.gradient = gradient != nullptr;
  Evaluation result = engine.evaluate(state.estimate.point(), request);
  if (gradient == nullptr) result.gradient.setZero(state.estimate.point().size());
  double penalty = parameters.penalise(state, result.gradient);
  Vector in_x = parameters.pull_back(state, result.gradient.data());
  parameters.remove_rotation(x, in_x);
  penalty += parameters.shrink(state, in_x);
  if (gradient != nullptr) *gradient = in_x;
  return result.log_likelihood - penalty;
}

std::unique_ptr<Engine> make_engine(const Data& data, const Point& point, bool allow_grid,
                                    int pairs, Runner& runner) {
  if (allow_grid && grid_suits(data, point)) return make_grid(data, point, runner);
  std::unique_ptr<Posterior> posterior = make_posterior(data, point.traits(), runner);
  posterior->sample(point, pairs_by_weight(data, pairs), 0);
  return posterior;
}

Ascent approximate(const Data& data, const Parameters& parameters, Ascent ascent, Runner& runner,
                   const Enough& enough) {
  if (ascent.inverse_hessian.size() == 0) {
    ascent.inverse_hessian = starting_inverse_hessian(data, parameters, ascent.x, runner);
  }
  const std::unique_ptr<Posterior> posterior =
      make_posterior(data, point_at(parameters, ascent.x).traits(), runner);
  climb(*posterior, parameters, {0.03, 2, false}, ascent, runner, enough);
  posterior->sample(point_at(parameters, ascent.x), pairs_by_weight(data, 32), 0);
  ascent.value = penalised(*posterior, parameters, ascent.x, nullptr);
  return ascent;
}

// Most of the way is climbed on a coarse grid, which leaves the fine one a step or two.
Ascent polish(const Data& data, const Parameters& parameters, Ascent ascent, bool allow_grid,
              Aim aim, Runner& runner) {
  constexpr int kRebuilds = 20;
  constexpr double kCoarse = 1.5;
  if (ascent.inverse_hessian.size() == 0) {
    ascent.inverse_hessian = starting_inverse_hessian(data, parameters, ascent.x, runner);
  }
  // A long test needs large tables, which few patterns do not repay.
  if (aim == Aim::kReplicate && data.n_items() > 120 && data.n_patterns() < 5000)
    allow_grid = false;
  bool coarse = true;
  for (int round = 0; round < kRebuilds; ++round) {
    const Point point = point_at(parameters, ascent.x);
    if (!allow_grid || !grid_suits(data, point)) {
      climb_by_sampling(data, parameters, aim, ascent, runner);
      break;
    }
    coarse = coarse && point.traits() == 2 && round < kRebuilds / 2;
    const auto engine = make_grid(data, point, runner, coarse ? kCoarse : 1);
    const Enough outgrown = [&](const Vector& x) {
      return !engine->serves(point_at(parameters, x));
    };
    const double tolerance =
        std::max(grid_tolerance(data, point), aim == Aim::kReplicate ? 1e-5 : 0);
    climb(*engine, parameters, {tolerance, coarse ? 1 : 2, true}, ascent, runner, outgrown);
    if (outgrown(ascent.x)) continue;
    if (!coarse || aim == Aim::kReplicate) break;
    coarse = false;
  }
  return ascent;
}

}  // namespace saltus::mirt
