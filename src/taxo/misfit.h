#ifndef SALTUS_TAXO_MISFIT_H
#define SALTUS_TAXO_MISFIT_H

#include <vector>

namespace saltus::taxo {

struct CurveView {
  const double* x;
  const double* y;
  int points;
};

// The root mean squared residual between two curves, and its gradient in the comparison curve's
// coordinates.
struct Misfit {
  double rmsr = 0;
  std::vector<double> by_x;
  std::vector<double> by_y;
};

// Heights are matched point by point.
Misfit pointwise_misfit(const CurveView& data, const CurveView& comparison);

// Densities lie on different grids. So x is rescaled to make the data's curve as wide as it is
// high, each of its points is matched with the nearest comparison point, and the curve is shifted
// sideways by up to 1 to where it fits best.
Misfit density_misfit(const CurveView& data, const CurveView& comparison);

}  // namespace saltus::taxo

#endif
