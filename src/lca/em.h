#ifndef SALTUS_LCA_EM_H
#define SALTUS_LCA_EM_H

#include "lca/model.h"

namespace saltus::lca {

// Adds the gradient of sum_ut count_ut log P_ut in the class logits, and the lower triangle of its
// information, whose columns are `leading` apart.
void add_class_derivatives(const Model& model, const Expectation& state, double* gradient,
                           double* information, int leading);

// One start on its way up.
struct Climb {
  Values theta;
  double value = -1e300;  // the objective at the start of the last cycle
  double longest_step = 2;
  int cycles = 0;
  int quiet = 0;                // cycles in a row that gained less than the tolerance
  Values sizes = {};            // of the classes where it ended, in rising order
  const Climb* twin = nullptr;  // an earlier climb with the same end
};

// EM iterations and their scratch space. Each thread has its own.
class Em {
 public:
  Em(const Model& model, bool simd);

  // One iteration from `theta` to `next`. Returns the objective at `theta`.
  double step(const Values& theta, Values& next);

  // A cycle begins with one iteration, which measures the climb.
  void begin_cycle(Climb& climb, double tolerance);

  // It ends with a second, a squared extrapolation through both (SQUAREM), and a third. The
  // extrapolation is kept only where it raises the objective.
  void end_cycle(Climb& climb);

  // At the start of the last iteration, in rising order.
  Values sorted_sizes() const;

 private:
  void update_classes(double* theta);
  void update_nominal(const Item& item, double* theta, double* precision);
  void update_ordinal(const Item& item, double* theta, double* precision);
  bool solve_newton(int size, double* precision);

  const Model& model_;
  Expectation state_;
  Values first_;
  Values second_;
  Values leap_;
  Values precision_;  // the diagonal of the complete-data information
  Values direction_;
  Values information_;
  Values change_;
};

}  // namespace saltus::lca

#endif
