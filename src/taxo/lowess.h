#ifndef SALTUS_TAXO_LOWESS_H
#define SALTUS_TAXO_LOWESS_H

#include <vector>

namespace saltus::taxo {

// Cleveland's robust locally weighted regression, with the defaults of R's lowess(): each line is
// fitted to two thirds of the cases, outliers are weighted down in three further passes, and cases
// within 1% of the range of the last fitted one are interpolated.
class Lowess {
 public:
  // The fitted values at n ascending x.
  const std::vector<double>& fit(const double* x, const double* y, int n);

 private:
  void smooth();
  double fit_at(int at, double radius) const;
  bool reweight();

  const double* x_ = nullptr;
  const double* y_ = nullptr;
  int n_ = 0;
  std::vector<double> fitted_;
  std::vector<double> robustness_;
  std::vector<double> residuals_;
};

}  // namespace saltus::taxo

#endif
