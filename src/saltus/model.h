#ifndef SALTUS_SALTUS_MODEL_H
#define SALTUS_SALTUS_MODEL_H

#include <array>
#include <vector>

// The Saltus model of developmental stages. For a person of class g, and an item i of item group h
// with categories 0..M,
//
//   log P(y = l) / P(y = l - 1) = a_i (sum_k theta_k + u_t) - beta_il + sum_k tau_ghk,   l = 1..M
//   theta ~ N(mu_g + delta w, L_g L_g'),     u_t ~ N(0, s_t^2),     P(g) = softmax(gamma z)
//
// where k runs over the item's dimensions, t is its testlet if it has one, and z and w are the
// person's rows of the class and trait designs. A binary item may be guessed with a known chance.
namespace saltus::stages {

using Doubles = std::vector<double>;
using Ints = std::vector<int>;

constexpr int kMaxDimensions = 17;  // a rival adds nine later item groups to eight dimensions
constexpr int kNone = -1;

struct Item {
  Ints dimensions;
  int group;
  int steps;       // M
  int first_step;  // where its M difficulties start
  int testlet;     // or kNone
  int slope_set;   // the items of one set share their slope
  int scale;       // the sets of one scale have a mean square slope of 1
  double guessing;
};

struct Shape {
  int classes = 1;
  int groups = 1;
  int dimensions = 1;
  int testlets = 0;
  int class_terms = 1;  // the first is the intercept
  int trait_terms = 0;
  bool free_slopes = false;
  bool equal_covariance = false;
  Ints axis_of;    // by dimension: its row of L. The grid is fastest with the longest first.
  Ints free_taus;  // among those of one class
  std::vector<Item> items;

  int item_count() const { return static_cast<int>(items.size()); }
  int step_count() const { return items.back().first_step + items.back().steps; }
  int tau_at(int g, int h, int k) const { return (g * groups + h) * dimensions + k; }
  int mean_at(int g, int k) const { return g * dimensions + k; }
  int factor_at(int g) const { return g * dimensions * dimensions; }
  int row_at(int g, int k) const { return factor_at(g) + axis_of[k] * dimensions; }
};

// The parameters, fixed ones included, or the gradient with respect to them. The last index varies
// fastest.
struct Parameters {
  Doubles difficulty;  // beta: item, step
  Doubles slope;       // a: item
  Doubles tau;         // class, item group, dimension
  Doubles mean;        // mu: class, dimension
  Doubles factor;      // L: class, axis, axis; lower triangular
  Doubles gamma;       // class, term
  Doubles delta;       // dimension, term
  Doubles item_sd;     // the SD of the items' errors around their design; one value
  Doubles testlet_sd;  // s: testlet

  static constexpr int kBlocks = 9;

  explicit Parameters(const Shape& shape)
      : difficulty(shape.step_count()),
        slope(shape.item_count()),
        tau(shape.tau_at(shape.classes, 0, 0)),
        mean(shape.mean_at(shape.classes, 0)),
        factor(shape.factor_at(shape.classes)),
        gamma(shape.classes * shape.class_terms),
        delta(shape.dimensions * shape.trait_terms),
        item_sd(1),
        testlet_sd(shape.testlets) {}

  std::array<Doubles*, kBlocks> blocks() {
    return {&difficulty, &slope, &tau, &mean, &factor, &gamma, &delta, &item_sd, &testlet_sd};
  }
};

// The sum of `values` over an item's dimensions.
inline double over_dimensions(const Item& item, const double* values) {
  double sum = 0;
  for (const int k : item.dimensions) sum += values[k];
  return sum;
}

inline double item_tau(const Shape& shape, const Parameters& parameters, int g, const Item& item) {
  return over_dimensions(item, &parameters.tau[shape.tau_at(g, item.group, 0)]);
}

// What item i's log odds have beside its difficulty, at the mean traits of class g.
inline double mean_level(const Shape& shape, const Parameters& parameters, int g, int i) {
  const Item& item = shape.items[i];
  return parameters.slope[i] * over_dimensions(item, &parameters.mean[shape.mean_at(g, 0)]) +
         item_tau(shape, parameters, g, item);
}

constexpr double kLargestLog = 690;     // whose exponential is still finite
constexpr double kFinestSingle = 1e-6;  // the least tolerance that single precision can meet
constexpr double kPrecise = 1e-9;       // the tolerance of all that is reported

// How the traits are integrated out.
struct Integration {
  bool propagate = false;  // expectation propagation instead of the product grid
  double tolerance = 1e-5;
  bool simd = false;
  // Parameters are out of bounds where an item's log denominator could pass this. Estimates may run
  // off to that edge, so each stage leaves room for the wider nodes and the rounding of the next.
  double largest_log = 0.6 * kLargestLog;
  bool must_settle = true;  // whether sites that do not settle are out of bounds too
  int points = 0;           // for each person, if importance sampling corrects the propagation
  int seed = 0;             // of those points

  // Derivatives by differencing, and all that is reported, need more accuracy than sampling does.
  Integration precise(double room = 1) const {
    return {propagate, kPrecise, simd, room * kLargestLog};
  }

  Integration sampled(int each, int stream) const {
    return {propagate, kPrecise, simd, kLargestLog, false, each, stream};
  }
};

}  // namespace saltus::stages

#endif
