#ifndef SALTUS_MIRT_PERSONS_H
#define SALTUS_MIRT_PERSONS_H

#include "mirt/engine.h"

// What fixed parameters say about each answer pattern.
namespace saltus::mirt {

struct Likelihood {
  Vector by_pattern;
  double error;   // of their weighted sum
  double points;  // lattice points for the average pattern, or 0 on the grid
};

// On the grid the error is the change when the nodes move by half a step. Under sampling it is a
// standard error, and points are added until it is under `tolerance` or the lattice is at its
// largest.
Likelihood likelihood(const Data& data, const Point& point, bool allow_grid, double tolerance,
                      Runner& runner);

// Scores on the traits basis * theta: posterior means and variances, or modes with the variances
// that the test's information implies there.
Evaluation posterior_means(const Data& data, const Point& point, const Matrix& basis,
                           bool allow_grid, Runner& runner);
Evaluation posterior_modes(const Data& data, const Point& point, const Matrix& basis,
                           Runner& runner);

}  // namespace saltus::mirt

#endif
