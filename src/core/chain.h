#ifndef SALTUS_CORE_CHAIN_H
#define SALTUS_CORE_CHAIN_H

#include <vector>

#include "core/nuts.h"

namespace saltus {

struct ChainOptions {
  int warmup = 200;
  int draws = 1000;
  int max_depth = 10;
  double target_acceptance = 0.8;
};

// Nesterov's dual averaging of the log step size towards a mean acceptance rate.
class StepSize {
 public:
  StepSize(double initial, double target);
  void learn(double acceptance);
  double current() const;
  double settled() const;

 private:
  double target_;
  double anchor_;
  double log_step_;
  double log_average_;
  double shortfall_ = 0;
  int count_ = 0;
};

// One Markov chain: warm-up, which tunes the step size and a dense metric, and then the draws.
// NUTS runs on y, where x = centre + scale y and scale scale' approximates the covariance of x.
class Chain {
 public:
  using Region = std::function<bool(const Vector& x)>;

  // Starts from a draw of N(centre, scale scale'). A transition that leaves the `region` is
  // rejected. NUTS is reversible, so the draws then follow the density truncated to the region.
  Chain(Objective objective, Region region, Vector centre, Matrix scale,
        const ChainOptions& options, Rng rng);
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;

  // A few leapfrog steps; true when they end an iteration.
  bool advance();
  bool done() const { return iteration_ == options_.warmup + options_.draws; }

  const Matrix& draws() const { return draws_; }  // parameters x draws
  const std::vector<Transition>& transitions() const { return transitions_; }
  double step_size() const { return step_size_.settled(); }

 private:
  double whitened(const Vector& y, Vector& gradient);
  bool keep_to_region();
  void adapt();
  void update_metric();

  Objective objective_;
  Region region_;
  Vector last_inside_;  // y; empty until the chain has been in the region
  Vector centre_;
  Matrix scale_;
  ChainOptions options_;
  Rng rng_;
  Vector x_;
  Vector x_gradient_;
  Nuts nuts_;
  StepSize step_size_;
  Matrix window_positions_;
  Matrix window_gradients_;
  int window_size_ = 0;
  int iteration_ = 0;
  Matrix draws_;
  std::vector<Transition> transitions_;
};

}  // namespace saltus

#endif
