#ifndef SALTUS_MIRT_FIT_H
#define SALTUS_MIRT_FIT_H

#include "mirt/parameters.h"

namespace saltus::mirt {

// The state of a climb, from which another can go on.
struct Ascent {
  Vector x;
  Matrix inverse_hessian;  // empty at a cold start
  double value = 0;        // the penalised log-likelihood, as the last stage saw it
  bool converged = false;
};

struct Stage {
  double tolerance;  // on the predicted gain
  int patience;
  bool exact;  // whether the gradient is the exact derivative of the value
  double max_step = 0.15;
  int most_idle = 12;  // steps of an inexact stage in which the value may set no record
};

// Maximises `height`, or stops early at an x that is `enough`.
using Enough = std::function<bool(const Vector& x)>;
void ascend(const Objective& height, const Stage& stage, Ascent& ascent, Runner& runner,
            const Enough& enough = nullptr);

// The pairs of points and the tolerance of the last stage under sampling.
int polishing_pairs(const Data& data);
double sampling_tolerance(const Data& data, int parameters);

// Stage one: maximises EP's approximate likelihood. The value is that of importance sampling at the
// result, with the same points for every start, so that it can rank them.
Ascent approximate(const Data& data, const Parameters& parameters, Ascent ascent, Runner& runner,
                   const Enough& enough = nullptr);

// An estimate is wanted to its last printed digit, and a bootstrap replicate only to a small share
// of its distance from the estimate.
enum class Aim : std::uint8_t { kEstimate, kReplicate };

// Stage two: maximises the likelihood itself, on the grid if it suits and `allow_grid` is set.
Ascent polish(const Data& data, const Parameters& parameters, Ascent ascent, bool allow_grid,
              Aim aim, Runner& runner);

// The penalised log-likelihood at x, and its gradient unless that is null. Minus infinity out of
// bounds.
double penalised(Engine& engine, const Parameters& parameters, const Vector& x, Vector* gradient);

// The engine that polish() would use at `point`.
std::unique_ptr<Engine> make_engine(const Data& data, const Point& point, bool allow_grid,
                                    int pairs, Runner& runner);

}  // namespace saltus::mirt

#endif
