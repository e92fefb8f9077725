#ifndef SALTUS_CORE_NEWTON_H
#define SALTUS_CORE_NEWTON_H

#include <functional>

#include "core/parallel.h"

namespace saltus {

// A function to maximise, whose second derivatives are known.
struct Curved {
  std::function<double(const Vector& x)> value;
  // Returns the value too. The information is minus the Hessian.
  std::function<double(const Vector& x, Vector& gradient, Matrix& information)> derivatives;
  double persons;  // the size of the information
};

// Takes damped Newton steps from x, and leaves the information at the last of them. True if they
// reached a stationary point.
bool newton(const Curved& function, Vector& x, Matrix& information, Runner& runner);

}  // namespace saltus

#endif
