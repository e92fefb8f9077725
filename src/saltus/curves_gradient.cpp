// The backward pass of Curves: from expected persons at the nodes to gradients.

#include <array>

#include "saltus/curves.h"

namespace saltus::stages {

// The gradient of the numerator exp(s_u theta), and the persons that the denominators will need.
SALTUS_INLINE void Curves::collect_pattern(const Pattern& pattern, Parameters& gradient) {
  const int width = width_;
  Pack* slope = trait_slope_.data();
  Pack* persons = part_.data();
  const Pack* first = row(pattern.begin);
  const double* scores = &scores_[pattern.begin];
  const int units = pattern.end - pattern.begin;
  for (int n = 0; n < width; ++n) {
    Pack sum = 0.0;
    Pack score_sum = 0.0;
    const Pack* count = first + n;
    for (int u = 0; u < units; ++u, count += width) {
      sum += *count;
      score_sum += scores[u] * *count;
    }
    persons[n] = sum;
    total_[n] += sum;
    slope[n] += score_sum;
  }
  for (int u = pattern.begin; shape_.free_slopes && u < pattern.end; ++u) {
    const Pack* counts = row(u);
    Pack moment = 0.0;
    for (int n = 0; n < width; ++n) moment += counts[n] * trait_[n];
    const double trait_total = moment.sum();
    const std::size_t size = dimension_.items.size();
    for (std::size_t position = 0; position < size; ++position) {
      gradient.slope[dimension_.items[position]] +=
          trait_total * dimension_.answers[u * size + position];
    }
  }
  for (const int position : pattern.missing) {
    for (int n = 0; n < width; ++n) by_item_[position * width + n] += persons[n];
  }
}

SALTUS_INLINE void Curves::add_step_gradient(const Item& item, int step, const Pack& passed,
                                             Parameters& gradient) const {
  const double expected = passed.sum();
  gradient.difficulty[item.first_step + step] += expected;
  gradient.tau[shape_.tau_at(g_, item.group, k_)] -= expected;
}

// The derivative of log D_i in the log odds of step l is P(y >= l).
SALTUS_INLINE void Curves::differentiate_item(int position, double slope, Parameters& gradient) {
  const int width = width_;
  const int i = dimension_.items[position];
  const Item& item = shape_.items[i];
  const Pack* growth = item_growth(slope);
  const double* odds = odds_of(item);
  const Pack* persons = total_.data();
  if (dimension_.has_missing) {
    for (int n = 0; n < width; ++n) part_[n] = persons[n] - by_item_[position * width + n];
    persons = part_.data();
  }
  std::array<Pack, kMaxSteps> passed;
  Pack* trait_slope = trait_slope_.data();
  const Pack* trait = trait_.data();
  Pack moment = 0.0;
  if (item.steps == 1) {
    const Pack single = odds[0];
    const Pack scale = slope;
    Pack sum = 0.0;
    for (int n = 0; n < width; ++n) {
      const Pack numerator = growth[n] * single;
      const Pack expected = persons[n] * (numerator / (1.0 + numerator));
      sum += expected;
      moment += expected * trait[n];
      trait_slope[n] -= scale * expected;
    }
    passed[0] = sum;
  } else {
    std::array<Pack, kMaxSteps + 1> numerators;
    numerators[0] = 1.0;
    fill(passed.data(), item.steps, 0);
    for (int n = 0; n < width; ++n) {
      for (int l = 0; l < item.steps; ++l) numerators[l + 1] = numerators[l] * growth[n] * odds[l];
      const Pack share = persons[n] / denominator(growth[n], odds, item.steps);
      Pack above = 0.0;
      Pack expected = 0.0;
      for (int l = item.steps - 1; l >= 0; --l) {
        above += share * numerators[l + 1];
        passed[l] += above;
        expected += above;
      }
      moment += expected * trait[n];
      trait_slope[n] -= slope * expected;
    }
  }
  for (int l = 0; l < item.steps; ++l) add_step_gradient(item, l, passed[l], gradient);
  gradient.slope[i] -= moment.sum();
}

// Binary Rasch items that everyone answered, two at a time so that they share a division.
SALTUS_INLINE void Curves::differentiate_pair(int position, Parameters& gradient) {
  const std::array<const Item*, 2> items{&shape_.items[dimension_.items[position]],
                                         &shape_.items[dimension_.items[position + 1]]};
  const Pack first_odds = *odds_of(*items[0]);
  const Pack second_odds = *odds_of(*items[1]);
  const Pack* growth = growth_.data();
  const Pack* persons = total_.data();
  Pack* trait_slope = trait_slope_.data();
  Pack first_sum = 0.0;
  Pack second_sum = 0.0;
  for (int n = 0, width = width_; n < width; ++n) {
    const Pack first = 1.0 + growth[n] * first_odds;
    const Pack second = 1.0 + growth[n] * second_odds;
    const Pack share = persons[n] * (growth[n] / (first * second));
    first_sum += share * second;
    second_sum += share * first;
    trait_slope[n] -= share * (first_odds * second + second_odds * first);
  }
  add_step_gradient(*items[0], 0, first_sum * first_odds, gradient);
  add_step_gradient(*items[1], 0, second_sum * second_odds, gradient);
}

void Curves::backward(const Parameters& parameters, Parameters& gradient) {
  const int size = static_cast<int>(dimension_.items.size());
  dispatch(simd_, [&] {
    fill(node_gradient_.data(), width_, 0);
    for (const Block& block : dimension_.blocks) {
      // With one block, the nodes are still as forward() left them.
      if (dimension_.blocks.size() > 1) place_nodes(shift(parameters, block));
      fill(total_.data(), width_, 0);
      fill(trait_slope_.data(), width_, 0);
      if (dimension_.has_missing) fill(by_item_.data(), size * width_, 0);
      for (const Pattern& pattern : block.patterns) collect_pattern(pattern, gradient);
      int position = 0;
      for (; in_range_ && pairs_ && position + 1 < size; position += 2)
        differentiate_pair(position, gradient);
      for (; position < size; ++position) {
        differentiate_item(position, parameters.slope[dimension_.items[position]], gradient);
      }
      Pack sum = 0.0;
      for (int n = 0; n < width_; ++n) {
        node_gradient_[n] += trait_slope_[n];
        sum += trait_slope_[n];
      }
      for (int j = 0; j < shape_.trait_terms; ++j) {
        gradient.delta[k_ * shape_.trait_terms + j] += sum.sum() * block.covariates[j];
      }
    }
  });
}

}  // namespace saltus::stages
