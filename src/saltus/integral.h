#ifndef SALTUS_SALTUS_INTEGRAL_H
#define SALTUS_SALTUS_INTEGRAL_H

#include <memory>
#include <vector>

#include "saltus/curves.h"

namespace saltus::stages {

// For one class, the integral of each joint's curves over the normal distribution of the traits:
//
//   J = E[ prod_s A_{u(s)}(theta) ],     theta = mu + L z
class Integral {
 public:
  Integral(const Shape& shape, const Cells& cells, int g, const Integration& settings);
  Integral(const Integral&) = delete;
  Integral& operator=(const Integral&) = delete;
  virtual ~Integral() = default;

  // Fills log J by joint. False if the parameters are out of bounds.
  virtual bool forward(const Parameters& parameters, Pack* log_integrals) = 0;

  // After forward(): adds the gradient of the sum over joints of persons times log J.
  virtual void backward(const Parameters& parameters, const Pack* persons,
                        Parameters& gradient) = 0;

  // After forward(): the posterior mean and variance of (L z)_k, by joint.
  virtual void moments(const Parameters& parameters, int k, Doubles& mean, Doubles& variance) = 0;

  // After forward(): roughly the operations on packs of both passes.
  virtual double work() const = 0;

  // After forward(): the Monte Carlo variance of the sum over joints of persons times log J.
  virtual double variance(const double* /*persons*/) const { return 0; }

 protected:
  // A form's trait is mean + loadings z, where z has the axes and then the testlets' effects.
  struct Trait {
    double mean = 0;
    Doubles loadings;
    double variance = 0;
    double information = 0;  // a bound on what any person's answers give
    double resolved = 0;     // as much of it as the nodes should resolve
  };

  // Fills traits_. False if any is not finite.
  bool describe_traits(const Parameters& parameters);
  void add_mean_gradient(int form, double slope, Parameters& gradient) const;
  void add_loading_gradient(int form, int axis, double slope, Parameters& gradient) const;

  const Shape& shape_;
  const Cells& cells_;
  Context context_;
  bool simd_;
  std::vector<Trait> traits_;   // by form
  std::vector<Curves> curves_;  // by site
};

// A product rule over the independent normals z. For one to three dimensions.
std::unique_ptr<Integral> make_grid_integral(const Shape& shape, const Cells& cells, int g,
                                             const Integration& settings);

// Expectation propagation with one site per form.
class Propagation : public Integral {
 public:
  using Integral::Integral;

  // After forward(), by form: the joint's site is exp(linear x - precision x^2 / 2), where x is the
  // form's trait less its mean.
  virtual void sites(int joint, Vector& linear, Vector& precision) const = 0;
};

std::unique_ptr<Propagation> make_propagation(const Shape& shape, const Cells& cells, int g,
                                              const Integration& settings);

// Importance sampling from the posterior of expectation propagation.
std::unique_ptr<Integral> make_sampled_integral(const Shape& shape, const Cells& cells, int g,
                                                const Integration& settings);

}  // namespace saltus::stages

#endif
