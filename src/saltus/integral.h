#ifndef SALTUS_SALTUS_INTEGRAL_H
#define SALTUS_SALTUS_INTEGRAL_H

#include <memory>
#include <vector>

#include "core/quadrature.h"
#include "saltus/curves.h"

namespace saltus::stages {

// For one class, the integral of each joint's curves over the normal distribution of the traits:
//
//   J = E[ prod_k A_{u(k)}(theta_k) ]
class Integral {
 public:
  Integral(const Shape& shape, const Cells& cells, int g, const Integration& settings);
  virtual ~Integral() = default;

  // Fills log J by joint. False if the parameters are out of bounds.
  virtual bool forward(const Parameters& parameters, Pack* log_integrals) = 0;

  // After forward(): adds the gradient of the sum over joints of persons times log J.
  virtual void backward(const Parameters& parameters, const Pack* persons,
                        Parameters& gradient) = 0;

  // After forward(): the posterior mean and mean square of trait k, by joint.
  virtual void moments(const Parameters& parameters, int k, Doubles& mean,
                       Doubles& mean_square) = 0;

 protected:
  using ByDimension = std::array<double, kMaxDimensions>;

  const double* factor_row(const Parameters& parameters, int k) const {
    return &parameters.factor[shape_.factor_at(g_) + k * shape_.dimensions];
  }
  double variance(const Parameters& parameters, int k) const;

  // The information on each trait, as far as the nodes should resolve it.
  ByDimension resolved_information(const Parameters& parameters) const;

  // Adds the logs of the factors by which the rows of the curves were scaled.
  void add_log_scales(Pack* log_integrals) const;

  const Shape& shape_;
  const Cells& cells_;
  int g_;
  Integration settings_;
  NormalRules rules_;
  std::vector<Curves> curves_;  // by dimension
};

// A product rule over independent normals z, with theta = mu + L z. For one to three dimensions.
std::unique_ptr<Integral> make_grid_integral(const Shape& shape, const Cells& cells, int g,
                                             const Integration& settings);

// Expectation propagation with one site per dimension.
std::unique_ptr<Integral> make_propagated_integral(const Shape& shape, const Cells& cells, int g,
                                                   const Integration& settings);

}  // namespace saltus::stages

#endif
