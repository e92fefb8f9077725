// Coordinates and priors of a class's covariance matrix.
//
// Row k of L is sd_k times a unit vector built from partial correlations z_d:
// (z_0, c_0 z_1, ..., c_0 ... c_{k-1}), with c = sqrt(1 - z^2). Each row's coordinates are its
// partial correlations and then its SD. For sampling, z = tanh(x) and sd is as below. For maximum
// likelihood, z = sin(x) and sd = x, so that a correlation of 1 or an SD of 0 is an ordinary point.
// Under constraints sd = |x|, since its sign would turn a fixed correlation round.

#include <cmath>

#include "core/special.h"
#include "saltus/coordinates.h"

namespace saltus::stages {
namespace {

// On the log scale, an SD that may be near 0 has a long tail that the sampler is slow to explore.
// This map is log(1 + sd) for most SDs, and bends to keep them positive only below about 0.2.
constexpr double kBend = 0.08;

double sampled_sd(double x) { return std::expm1(kBend * softplus(x / kBend)); }

double sd_coordinate(double sd) {
  return std::log1p(sd) + kBend * std::log(-std::expm1(-std::log1p(sd) / kBend));
}

// Turns a slope in log(sd) into one in x, and returns the log Jacobian.
double from_log_sd(double x, double sd, double& slope) {
  const double unbent = logistic(x / kBend);
  const double jacobian = (1 + sd) * unbent / sd;
  slope = slope * jacobian + unbent - jacobian + (1 - unbent) / kBend;
  return std::log(jacobian);
}

class Covariance : public Part {
 public:
  Covariance(const Specification& specification, int g)
      : prior_(specification.prior),
        size_(specification.shape.dimensions),
        first_(specification.shape.factor_at(g)),
        unsigned_(specification.constraints.targets.size() > 0),
        values_(size()),
        complements_(size()) {}

  int size() const override { return size_ * (size_ + 1) / 2; }

  void constrain(const double* x, Parameters& parameters) override {
    for (int k = 0, start = 0; k < size_; start += ++k) {
      double* row = &parameters.factor[first_ + k * size_];
      double rest = values_[start + k] =
          prior_.flat ? sign_of(x[start + k]) * x[start + k] : sampled_sd(x[start + k]);
      for (int d = 0; d < k; ++d) {
        const int at = start + d;
        values_[at] = prior_.flat ? std::sin(x[at]) : std::tanh(x[at]);
        complements_[at] = prior_.flat ? std::cos(x[at]) : 1 / std::cosh(x[at]);
        row[d] = rest * values_[at];
        rest *= complements_[at];
      }
      row[k] = rest;
    }
  }

  double differentiate(const double* x, const Parameters& parameters, Parameters& slopes,
                       double* gradient) override {
    double* factor_slopes = &slopes.factor[first_];
    double log_prior = 0;
    if (!prior_.flat && prior_.conjugate)
      log_prior = wishart_trace(&parameters.factor[first_], factor_slopes);
    for (int k = 0, start = 0; k < size_; start += ++k) {
      differentiate_row(k, start, factor_slopes + k * size_, gradient + start);
      if (prior_.flat) gradient[start + k] *= sign_of(x[start + k]);
      if (prior_.flat) continue;
      const double sd = values_[start + k];
      log_prior += row_prior(k, start, std::log(sd), gradient + start);
      log_prior += from_log_sd(x[start + k], sd, gradient[start + k]);
    }
    return log_prior;
  }

  void approximate(const Parameters& parameters, double* x) const override {
    for (int k = 0; k < size_; x += ++k) {
      const double* row = &parameters.factor[first_ + k * size_];
      double rest = row[k];
      for (int d = k - 1; d >= 0; --d) {
        x[d] = prior_.flat ? std::atan2(row[d], rest) : std::asinh(row[d] / rest);
        rest = std::hypot(row[d], rest);
      }
      x[k] = prior_.flat ? rest : sd_coordinate(rest);
    }
  }

 private:
  double sign_of(double x) const { return unsigned_ && x < 0 ? -1 : 1; }

  void differentiate_row(int k, int start, const double* row_slopes, double* gradient) const {
    std::array<double, kMaxDimensions> rests{};
    rests[0] = values_[start + k];
    for (int d = 0; d < k; ++d) rests[d + 1] = rests[d] * complements_[start + d];
    double rest_slope = row_slopes[k];
    for (int d = k - 1; d >= 0; --d) {
      const double z = values_[start + d];
      const double c = complements_[start + d];
      // (z, c) turns by one radian per unit of x under sin, and by c radians under tanh.
      gradient[d] = rests[d] * (row_slopes[d] * c - rest_slope * z) * (prior_.flat ? 1 : c);
      rest_slope = row_slopes[d] * z + rest_slope * c;
    }
    gradient[k] = rest_slope * (prior_.flat ? 1 : rests[0]);
  }

  // Under LKJ(eta) the partial correlations of column d are independent, and x has the density
  // c^(2 eta + K - 2 - d). The inverse Wishart's determinant acts as eta = (1 - df - K) / 2.
  double row_prior(int k, int start, double log_sd, double* gradient) const {
    const double eta = prior_.conjugate ? 0.5 * (1 - prior_.wishart_df - size_) : prior_.lkj;
    double log_prior = 0;
    for (int d = 0; d < k; ++d) {
      const double power = 2 * eta + size_ - 2 - d;
      log_prior += power * std::log(complements_[start + d]);
      gradient[d] -= power * values_[start + d];
    }
    if (!prior_.conjugate) return log_prior + half_t_prior(prior_.sd, log_sd, gradient[k]);
    gradient[k] -= prior_.wishart_df;
    return log_prior - prior_.wishart_df * log_sd;
  }

  // -rate tr(Sigma^-1) / 2, whose gradient in L is rate M'M M' with M = L^-1.
  double wishart_trace(const double* factor, double* slopes) const {
    std::array<std::array<double, kMaxDimensions>, kMaxDimensions> inverse{};
    double trace = 0;
    for (int k = 0; k < size_; ++k) {
      for (int d = 0; d <= k; ++d) {
        double sum = d == k ? 1 : 0;
        for (int l = d; l < k; ++l) sum -= factor[k * size_ + l] * inverse[l][d];
        inverse[k][d] = sum / factor[k * size_ + k];
        trace += square(inverse[k][d]);
      }
    }
    for (int k = 0; k < size_; ++k) {
      for (int l = 0; l <= k; ++l) {
        double precision = 0;
        for (int m = k; m < size_; ++m) precision += inverse[m][k] * inverse[m][l];
        for (int d = l; d <= k; ++d)
          slopes[k * size_ + d] += prior_.wishart_rate * precision * inverse[d][l];
      }
    }
    return -0.5 * prior_.wishart_rate * trace;
  }

  const Prior& prior_;
  int size_;
  int first_;
  bool unsigned_;
  Doubles values_;       // z or sd, by coordinate
  Doubles complements_;  // c, by coordinate
};

}  // namespace

void add_covariance_parts(const Specification& specification, Parts& parts) {
  for (int g = 0; g < specification.shape.classes; ++g) {
    parts.push_back(std::make_unique<Covariance>(specification, g));
  }
}

}  // namespace saltus::stages
