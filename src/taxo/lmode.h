#ifndef SALTUS_TAXO_LMODE_H
#define SALTUS_TAXO_LMODE_H

#include <vector>

#include "taxo/sample.h"

namespace saltus::taxo {

constexpr int kDensityPoints = 512;

// A factor score with mean 0 and SD 1: intercept + sum_j weights[j] x_j.
struct FactorScore {
  std::vector<double> loadings;
  std::vector<double> weights;
  double intercept = 0;
};

// Bartlett's score on the first principal axis, whose weights are loading / uniqueness.
FactorScore bartlett_score(const Sample& sample);

// L-Mode: the Gaussian kernel density of the Bartlett scores, with Silverman's bandwidth, from
// three bandwidths below the lowest score to three above the highest.
class ScoreDensity {
 public:
  explicit ScoreDensity(bool simd) : simd_(simd) {}

  // Writes kDensityPoints values to each of x and y.
  void write(const Sample& sample, double* x, double* y);

 private:
  void find_scores(const Sample& sample);
  double interquartile_range();
  double quantile(double share);

  bool simd_;
  std::vector<double> scores_;
  double low_ = 0;
  double high_ = 0;
  std::vector<int> buckets_;  // of each score
  std::vector<int> below_;    // how many scores lie in lower buckets
  std::vector<double> picked_;
  std::vector<double> masses_;
  std::vector<double> kernel_;
};

}  // namespace saltus::taxo

#endif
