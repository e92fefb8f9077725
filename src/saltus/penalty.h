#ifndef SALTUS_SALTUS_PENALTY_H
#define SALTUS_SALTUS_PENALTY_H

#include "saltus/coordinates.h"

namespace saltus::stages {

// The weak prior of maximum likelihood. It is flat over the usual range of each quantity, and so
// leaves most estimates alone, and has normal tails that hold those which would run off. It is on
// differences between classes, and so does not depend on which class is the first.
class Penalty {
 public:
  explicit Penalty(const Specification& specification);

  // The log density, which is 0 under any other prior. Adds its gradient to `slopes`.
  double operator()(const Parameters& parameters, Parameters& slopes) const;

 private:
  double on_differences(const Doubles& values, int at, const std::vector<bool>& fixed, double scale,
                        Doubles& slopes, double& scale_slope) const;
  double on_trait(const Parameters& parameters, int k, Parameters& slopes) const;
  double on_guessed_items(const Parameters& parameters, Parameters& slopes) const;

  const Shape& shape_;
  bool active_;
  std::vector<Ints> items_;  // by dimension
  // A value that the user has fixed, however large, does not pull the other classes after it.
  std::vector<bool> fixed_tau_, fixed_mean_, fixed_gamma_;
};

}  // namespace saltus::stages

#endif
