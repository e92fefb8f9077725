#ifndef SALTUS_CORE_SPECIAL_H
#define SALTUS_CORE_SPECIAL_H

#include <algorithm>
#include <cmath>
#include <limits>

namespace saltus {

constexpr double kPi = 3.14159265358979323846;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline double square(double x) { return x * x; }
inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }
inline double logit(double p) { return std::log(std::max(p, 1e-300) / std::max(1 - p, 1e-300)); }

// log(1 + exp(x)).
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

inline double normal_density(double x) { return std::exp(-0.5 * x * x) / std::sqrt(2 * kPi); }
inline double normal_cdf(double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); }

// The inverse of normal_cdf for 0 < p < 1: a rational start (Abramowitz and Stegun 26.2.23, error
// under 4.5e-4) and two Halley steps, each of which triples the digits.
inline double normal_quantile(double p) {
  const double tail = std::min(p, 1 - p);
  const double t = std::sqrt(-2 * std::log(tail));
  double x = (2.515517 + t * (0.802853 + t * 0.010328)) /
                 (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
             t;
  for (int step = 0; step < 2; ++step) {
    const double newton = (normal_cdf(x) - tail) / normal_density(x);
    x -= newton / (1 + 0.5 * x * newton);
  }
  return p < 0.5 ? x : -x;
}

// Turns n log weights into probabilities in place, and returns the log of the weights' sum.
// The shift by the maximum keeps long response patterns from underflowing.
inline double softmax(double* x, int n) {
  const double top = *std::max_element(x, x + n);
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i] = std::exp(x[i] - top);
  for (int i = 0; i < n; ++i) x[i] /= sum;
  return top + std::log(sum);
}

}  // namespace saltus

#endif
