#ifndef SALTUS_MODEL_CHART_H
#define SALTUS_MODEL_CHART_H

#include <functional>
#include <vector>

#include "core/optimise.h"

// Fixed and tied terms, for every family. A family has coordinates x and reports values v(x). Terms
// are linear in those, so the constraints are A v(x) = b. A chart solves them for some coordinates,
// the pivots, and leaves the others, z, to the optimiser or the sampler.
namespace saltus {

using Report = std::function<Vector(const Vector& x)>;

struct Constraints {
  Matrix rows;  // A: constraints x values
  Vector targets;
};

// Moves x by short Gauss-Newton steps until it meets the constraints, or as nearly as it can.
Vector approach(const Report& report, const Constraints& constraints, Vector x);

class Chart {
 public:
  // `reference` is an ordinary point, from which the pivots are chosen and solved. Throws
  // std::domain_error if no point near it meets the constraints.
  Chart(Report report, Constraints constraints, const Vector& reference);

  struct Place {
    Vector x;
    Matrix slope;  // of the pivots that move, in the coordinates that move them
    bool valid = true;
  };

  int size() const { return static_cast<int>(free_.size()); }
  bool constrains() const { return constraints_.targets.size() > 0; }
  bool holds_at(const Vector& x) const;

  // The z of the point nearest x that meets the constraints.
  Vector reduce(const Vector& x) const;
  Place expand(const Vector& z) const;

  // Takes a gradient in x to one in z.
  Vector pull_back(const Place& place, const Vector& gradient) const;
  Objective wrap(Objective objective) const;

  // dx/dz, and the information in z from the gradient and the information in x.
  Matrix tangent(const Place& place) const;
  Matrix information(const Vector& z, const Vector& gradient, const Matrix& information) const;

 private:
  void choose_pivots(const Matrix& jacobian, const Matrix& elsewhere);
  bool solve(Place& place) const;

  Report report_;
  Constraints constraints_;
  Constraints active_;  // those that link pivots with free coordinates
  Vector reference_;
  std::vector<int> free_;
  std::vector<int> pivots_;  // of the active constraints; all others stay at the reference
  std::vector<int> movers_;  // the free coordinates in the active constraints
  Matrix linear_slope_;      // empty unless the active constraints are linear in x
};

}  // namespace saltus

#endif
