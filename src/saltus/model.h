#ifndef SALTUS_SALTUS_MODEL_H
#define SALTUS_SALTUS_MODEL_H

#include <array>
#include <vector>

// The Saltus model of developmental stages. For a person of class g, and an item i of dimension k
// and item group h with categories 0..M,
//
//   log P(y = l) / P(y = l - 1) = a_i theta_k - beta_il + tau_ghk,     l = 1..M
//   theta ~ N(mu_g + delta w, L_g L_g'),     P(g) = softmax(gamma z)
//
// where z and w are the person's rows of the class and trait designs.
namespace saltus::stages {

using Doubles = std::vector<double>;
using Ints = std::vector<int>;

constexpr int kMaxDimensions = 8;
constexpr int kMaxSteps = 49;

struct Item {
  int dimension;
  int group;
  int steps;       // M
  int first_step;  // where its M difficulties start
};

struct Shape {
  int classes = 1;
  int groups = 1;
  int dimensions = 1;
  int class_terms = 1;  // the first is the intercept
  int trait_terms = 0;
  bool free_slopes = false;
  std::vector<Item> items;

  int item_count() const { return static_cast<int>(items.size()); }
  int step_count() const { return items.back().first_step + items.back().steps; }
  int tau_at(int g, int h, int k) const { return (g * groups + h) * dimensions + k; }
  int mean_at(int g, int k) const { return g * dimensions + k; }
  int factor_at(int g) const { return g * dimensions * dimensions; }
};

// The parameters, fixed ones included, or the gradient with respect to them. The last index varies
// fastest.
struct Parameters {
  Doubles difficulty;  // beta: item, step
  Doubles slope;       // a: item
  Doubles tau;         // class, item group, dimension
  Doubles mean;        // mu: class, dimension
  Doubles factor;      // L: class, row, column; lower triangular
  Doubles gamma;       // class, term
  Doubles delta;       // dimension, term
  Doubles item_sd;     // the SD of the items' errors around their design; one value

  static constexpr int kBlocks = 8;

  explicit Parameters(const Shape& shape)
      : difficulty(shape.step_count()),
        slope(shape.item_count()),
        tau(shape.tau_at(shape.classes, 0, 0)),
        mean(shape.mean_at(shape.classes, 0)),
        factor(shape.factor_at(shape.classes)),
        gamma(shape.classes * shape.class_terms),
        delta(shape.dimensions * shape.trait_terms),
        item_sd(1) {}

  std::array<Doubles*, kBlocks> blocks() {
    return {&difficulty, &slope, &tau, &mean, &factor, &gamma, &delta, &item_sd};
  }
};

constexpr double kLargestLog = 690;  // whose exponential is still finite
constexpr double kPrecise = 1e-9;    // the tolerance of all that is reported

// How the traits are integrated out.
struct Integration {
  bool propagate = false;  // expectation propagation instead of the product grid
  double tolerance = 1e-5;
  bool simd = false;
  // Parameters are out of bounds where an item's log denominator could pass this. Estimates may run
  // off to that edge, so each stage leaves room for the wider nodes and the rounding of the next.
  double largest_log = 0.6 * kLargestLog;
  bool must_settle = true;  // whether sites that do not settle are out of bounds too

  // Derivatives by differencing, and all that is reported, need more accuracy than sampling does.
  Integration precise(double room = 1) const {
    return {propagate, kPrecise, simd, room * kLargestLog};
  }
};

}  // namespace saltus::stages

#endif
