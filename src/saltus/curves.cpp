#include "saltus/curves.h"

#include <algorithm>
#include <cmath>

#include "core/special.h"

namespace saltus::stages {
namespace {

constexpr double kLargestLogWeight = 35;  // in absolute value, of any node

// Rows stop at 1e-90, so that a product of three weighted rows is never subnormal.
constexpr double kRowFloor = -207;

}  // namespace

Curves::Curves(const Shape& shape, const Dimension& dimension, int g, int k,
               const Integration& settings)
    : shape_(shape),
      dimension_(dimension),
      g_(g),
      k_(k),
      simd_(settings.simd),
      largest_log_(settings.largest_log),
      pairs_(!dimension.has_missing && shape.step_count() == shape.item_count()),
      log_odds_(packs_for(shape.step_count()), 0.0),
      odds_(log_odds_),
      log_bounds_(dimension.items.size()),
      scores_(dimension.scores),
      log_scales_(dimension.scores.size()) {}

// An item counts with the variance of equally likely categories, which for two is the maximum.
double Curves::information(const Parameters& parameters) const {
  double sum = 0;
  for (const int i : dimension_.items) {
    const int steps = shape_.items[i].steps;
    sum += square(parameters.slope[i]) * (steps * (steps + 2));
  }
  return sum / 12;
}

void Curves::resize(int width) {
  width_ = width;
  if (nodes_.size() >= static_cast<std::size_t>(width)) return;
  for (Packs* packs : {&nodes_, &log_weights_, &node_gradient_, &trait_, &growth_, &total_, &part_,
                       &trait_slope_}) {
    packs->resize(width);
  }
  table_.resize(scores_.size() * width);
  if (dimension_.has_missing) by_item_.resize(dimension_.items.size() * width);
}

double Curves::shift(const Parameters& parameters, const Block& block) const {
  double sum = 0;
  for (int j = 0; j < shape_.trait_terms; ++j) {
    sum += parameters.delta[k_ * shape_.trait_terms + j] * block.covariates[j];
  }
  return sum;
}

Doubles Curves::unit_shifts(const Parameters& parameters) const {
  Doubles shifts;
  for (const Block& block : dimension_.blocks) {
    shifts.resize(block.patterns.back().end, shift(parameters, block));
  }
  return shifts;
}

bool Curves::prepare_items(const Parameters& parameters) {
  double largest_shift = 0;
  for (const Block& block : dimension_.blocks) {
    largest_shift = std::max(largest_shift, std::abs(shift(parameters, block)));
  }
  Pack largest_node = 0.0;
  dispatch(simd_, [&] {
    for (int n = 0; n < width_; ++n) largest_node = max(largest_node, nodes_[n] * nodes_[n]);
  });
  const double reach = std::sqrt(largest_node.largest()) + largest_shift;

  const std::size_t size = dimension_.items.size();
  double range = kLargestLogWeight;
  for (std::size_t position = 0; position < size; ++position) {
    const int i = dimension_.items[position];
    const Item& item = shape_.items[i];
    const double tau = parameters.tau[shape_.tau_at(g_, item.group, k_)];
    double bound = 0;
    for (int l = item.first_step; l < item.first_step + item.steps; ++l) {
      const double log_odds = tau - parameters.difficulty[l];
      values_of(log_odds_.data())[l] = log_odds;
      bound += std::abs(log_odds) + std::abs(parameters.slope[i]) * reach + 1;
    }
    if (!(bound < largest_log_)) return false;
    log_bounds_[position] = bound;
    range += bound;
  }
  in_range_ = !shape_.free_slopes && range < -kRowFloor * 3 / std::clamp(shape_.dimensions, 2, 3);
  for (std::size_t u = 0; shape_.free_slopes && u < scores_.size(); ++u) {
    double score = 0;
    for (std::size_t position = 0; position < size; ++position) {
      score +=
          parameters.slope[dimension_.items[position]] * dimension_.answers[u * size + position];
    }
    scores_[u] = score;
  }
  return true;
}

// Without missing answers the D_i are multiplied, and a log is taken only before overflow.
SALTUS_INLINE void Curves::sum_denominators(const Parameters& parameters) {
  const int width = width_;
  Pack* total = total_.data();
  Pack* product = part_.data();
  for (int n = 0; n < width; ++n) total[n] = 0.0 - log_weights_[n];
  fill(product, width, 1);
  double pending = 0;
  const std::size_t size = dimension_.items.size();
  for (std::size_t position = 0; position < size; ++position) {
    const int i = dimension_.items[position];
    const Pack* growth = item_growth(parameters.slope[i]);
    const double* odds = odds_of(shape_.items[i]);
    const int steps = shape_.items[i].steps;
    if (dimension_.has_missing) {
      Pack* logs = &by_item_[position * width];
      for (int n = 0; n < width; ++n) {
        logs[n] = log(denominator(growth[n], odds, steps));
        total[n] += logs[n];
      }
      continue;
    }
    if (steps == 1) {
      const Pack single = odds[0];
      for (int n = 0; n < width; ++n) product[n] *= 1.0 + growth[n] * single;
    } else {
      for (int n = 0; n < width; ++n) product[n] *= denominator(growth[n], odds, steps);
    }
    pending += log_bounds_[position];
    if (position + 1 == size || pending + log_bounds_[position + 1] > kLargestLog) {
      for (int n = 0; n < width; ++n) total[n] += log(product[n]);
      fill(product, width, 1);
      pending = 0;
    }
  }
}

SALTUS_INLINE void Curves::fill_pattern(const Pattern& pattern) {
  const int width = width_;
  const Pack* trait = trait_.data();
  const Pack* logs = total_.data();
  for (const int position : pattern.missing) {
    const Pack* skipped = &by_item_[position * width];
    for (int n = 0; n < width; ++n) part_[n] = logs[n] - skipped[n];
    logs = part_.data();
  }
  for (int u = pattern.begin; u < pattern.end; ++u) {
    const Pack score = scores_[u];
    Pack* values = row(u);
    Pack top = -kInfinity;
    for (int n = 0; n < width; ++n) top = max(top, score * trait[n] - logs[n]);
    log_scales_[u] = top.largest();
    top = log_scales_[u];
    for (int n = 0; n < width; ++n) values[n] = exp(score * trait[n] - logs[n] - top, kRowFloor);
  }
}

// Within a pattern the scores rise, and each point more is one more factor of the growth.
SALTUS_INLINE void Curves::fill_by_products(const Block& block) {
  const int width = width_;
  const Pack* growth = growth_.data();
  Pack* total = total_.data();
  fill(total, width, 1);
  const std::size_t size = dimension_.items.size();
  std::size_t position = 0;
  for (; pairs_ && position + 1 < size; position += 2) {
    const double first = *odds_of(shape_.items[dimension_.items[position]]);
    const double second = *odds_of(shape_.items[dimension_.items[position + 1]]);
    const Pack sum = first + second;
    const Pack product = first * second;
    for (int n = 0; n < width; ++n) total[n] *= 1.0 + growth[n] * (sum + growth[n] * product);
  }
  for (; position < size; ++position) {
    const Item& item = shape_.items[dimension_.items[position]];
    const double* odds = odds_of(item);
    Pack* own = dimension_.has_missing ? &by_item_[position * width] : part_.data();
    if (item.steps == 1) {
      const Pack single = odds[0];
      for (int n = 0; n < width; ++n) total[n] *= own[n] = 1.0 + growth[n] * single;
    } else {
      for (int n = 0; n < width; ++n) total[n] *= own[n] = denominator(growth[n], odds, item.steps);
    }
  }
  for (int n = 0; n < width; ++n) total[n] = exp(log_weights_[n]) / total[n];

  for (const Pattern& pattern : block.patterns) {
    const Pack* previous = total;
    for (const int skipped : pattern.missing) {
      for (int n = 0; n < width; ++n) part_[n] = previous[n] * by_item_[skipped * width + n];
      previous = part_.data();
    }
    int reached = 0;
    for (int u = pattern.begin; u < pattern.end; ++u) {
      Pack* values = row(u);
      if (scores_[u] == 0) std::copy_n(previous, width, values);
      for (; reached < scores_[u]; ++reached, previous = values) {
        for (int n = 0; n < width; ++n) values[n] = previous[n] * growth[n];
      }
      log_scales_[u] = 0;
    }
  }
}

bool Curves::forward(const Parameters& parameters) {
  if (!prepare_items(parameters)) return false;
  dispatch(simd_, [&] {
    for (std::size_t l = 0; l < odds_.size(); ++l) odds_[l] = exp(log_odds_[l]);
    for (const Block& block : dimension_.blocks) {
      place_nodes(shift(parameters, block));
      if (in_range_) {
        fill_by_products(block);
      } else {
        sum_denominators(parameters);
        for (const Pattern& pattern : block.patterns) fill_pattern(pattern);
      }
    }
  });
  return true;
}

void Curves::multiply_by_trait(const Parameters& parameters) {
  const Doubles shifts = unit_shifts(parameters);
  for (int u = 0; u < dimension_.unit_count(); ++u) {
    for (int n = 0; n < width_; ++n) row(u)[n] *= nodes_[n] + shifts[u];
  }
}

}  // namespace saltus::stages
