#ifndef SALTUS_SALTUS_CURVES_H
#define SALTUS_SALTUS_CURVES_H

#include "core/pack_math.h"
#include "saltus/cells.h"

namespace saltus::stages {

// For one class and one dimension, the part of each unit's likelihood that depends on the trait:
//
//   A_u(theta) = exp(s_u theta) / prod_i D_i(theta)
//
// where s_u is the slope-weighted score and D_i, over the answered items, sums the numerators of
// item i's categories. Where a short test keeps every value in range, rows are plain products.
// Otherwise they are formed from logs and scaled to a largest value of 1, so that tests of any
// length neither overflow nor underflow.
class Curves {
 public:
  Curves(const Shape& shape, const Dimension& dimension, int g, int k, const Integration& settings);

  // A bound on the information about the trait in a complete set of answers.
  double information(const Parameters& parameters) const;

  // Sets the number of packs of nodes. The caller then fills nodes() and log_weights().
  void resize(int width);
  int width() const { return width_; }
  Pack* nodes() { return nodes_.data(); }
  Pack* log_weights() { return log_weights_.data(); }

  // Fills each unit's row with A_u times the node weights. False if the parameters are out of
  // bounds.
  bool forward(const Parameters& parameters);
  Pack* row(int unit) { return table_.data() + static_cast<std::size_t>(unit) * width_; }
  bool scaled() const { return !in_range_; }
  double log_scale(int unit) const { return log_scales_[unit]; }

  // Multiplies each row by the trait value at its nodes.
  void multiply_by_trait(const Parameters& parameters);

  // How far the trait covariates move each unit's nodes.
  Doubles unit_shifts(const Parameters& parameters) const;

  // With the rows overwritten by the expected number of persons at each node, adds the gradient of
  // the item parameters, tau and delta, and fills node_gradient().
  void backward(const Parameters& parameters, Parameters& gradient);
  const Pack* node_gradient() const { return node_gradient_.data(); }

 private:
  const double* odds_of(const Item& item) const {
    return values_of(odds_.data()) + item.first_step;
  }
  double shift(const Parameters& parameters, const Block& block) const;
  bool prepare_items(const Parameters& parameters);
  SALTUS_INLINE void place_nodes(double shift);
  SALTUS_INLINE const Pack* item_growth(double slope);
  SALTUS_INLINE void sum_denominators(const Parameters& parameters);
  SALTUS_INLINE void fill_pattern(const Pattern& pattern);
  SALTUS_INLINE void fill_by_products(const Block& block);
  SALTUS_INLINE void collect_pattern(const Pattern& pattern, Parameters& gradient);
  SALTUS_INLINE void add_step_gradient(const Item& item, int step, const Pack& passed,
                                       Parameters& gradient) const;
  SALTUS_INLINE void differentiate_pair(int position, Parameters& gradient);
  SALTUS_INLINE void differentiate_item(int position, double slope, Parameters& gradient);

  const Shape& shape_;
  const Dimension& dimension_;
  int g_;
  int k_;
  bool simd_;
  double largest_log_;
  bool pairs_;  // whether all items are binary, and answered by everyone
  int width_ = 0;
  bool in_range_ = false;  // whether plain products are safe

  Packs log_odds_;  // tau - beta by step; 0 for the steps of other dimensions
  Packs odds_;
  Doubles log_bounds_;  // the largest log D_i over the nodes, by position
  Doubles scores_;      // by unit
  Doubles log_scales_;  // by unit
  Packs table_;         // unit, node

  // By node.
  Packs nodes_;
  Packs log_weights_;
  Packs node_gradient_;
  Packs trait_;        // the nodes as shifted for the current block
  Packs growth_;       // exp(trait)
  Packs total_;        // over all items: log D forward, persons backward
  Packs part_;         // the same for one pattern
  Packs trait_slope_;  // the gradient within the current block
  Packs by_item_;      // position, node: D_i or its log forward, persons who skipped i backward
};

// What both passes use.

SALTUS_INLINE void fill(Pack* packs, int width, double value) {
  for (int n = 0; n < width; ++n) packs[n] = value;
}

// D = 1 + x o_1 (1 + x o_2 (...)), where x is the growth and o_l the odds of step l.
SALTUS_INLINE Pack denominator(const Pack& growth, const double* odds, int steps) {
  Pack sum = 1.0 + growth * odds[steps - 1];
  for (int l = steps - 2; l >= 0; --l) sum = 1.0 + growth * odds[l] * sum;
  return sum;
}

SALTUS_INLINE void Curves::place_nodes(double shift) {
  for (int n = 0; n < width_; ++n) trait_[n] = nodes_[n] + shift;
  if (shape_.free_slopes) return;
  for (int n = 0; n < width_; ++n) growth_[n] = exp(trait_[n]);
}

SALTUS_INLINE const Pack* Curves::item_growth(double slope) {
  for (int n = 0; shape_.free_slopes && n < width_; ++n) growth_[n] = exp(slope * trait_[n]);
  return growth_.data();
}

}  // namespace saltus::stages

#endif
