#include "saltus/curves.h"

#include <algorithm>
#include <cmath>

#include "core/special.h"

namespace saltus::stages {
namespace {

// The log of a product of rows, one from each site of the grid, stays within this.
constexpr double kRange = 620;
constexpr double kWidestTestlet = 8;  // past this SD the nodes stop multiplying
constexpr int kUsualTestletNodes = 12;

}  // namespace

Curves::Curves(Context& context, const Site& site)
    : context_(context),
      shape_(context.shape),
      site_(site),
      simd_(context.settings.simd),
      row_count_(site.rows.first_free()),
      testlet_rules_(site.testlets.size()),
      first_step_{0},
      log_scales_(site.rows.units) {
  for (const Recipe& recipe : site.recipes) {
    row_count_ = std::max(row_count_, recipe.end_row);
    products_ += static_cast<double>(recipe.within_chunks.size() + recipe.across_chunks.size());
    inputs_ += static_cast<double>(recipe.answered.size());
  }
  for (const int i : site.items) first_step_.push_back(first_step_.back() + shape_.items[i].steps);
  odds_.assign(packs_for(first_step_.back()), 0.0);
  testlets_.reserve(site.testlets.size());
  for (const Site& testlet : site.testlets) {
    Ints& slots = testlets_.emplace_back(context, testlet).slot_in_parent_;
    for (const int form : testlet.forms) {
      const auto at = std::find(site.forms.begin(), site.forms.end(), form);
      slots.push_back(static_cast<int>(at - site.forms.begin()));
    }
  }
}

double Curves::row_count() const {
  double rows = row_count_ + first_step_.back();
  for (const Curves& testlet : testlets_) rows += kUsualTestletNodes * testlet.row_count();
  return rows;
}

double Curves::work() const {
  const bool exponentials = shape_.free_slopes || site_.most_answered > 30;
  double work = 8 * products_ + (shape_.free_slopes ? 40 : 20) * inputs_ +
                40.0 * slots() * static_cast<double>(site_.recipes.size()) +
                (exponentials ? 28.0 : 3.0) * site_.rows.units;
  for (const Curves& testlet : testlets_) work += kUsualTestletNodes * testlet.work();
  return work;
}

void Curves::resize(int width) {
  width_ = width;
  const auto grow = [&](Packs& packs, std::size_t rows) {
    if (packs.size() < rows * width) packs.resize(rows * width);
  };
  for (Packs* packs : {&nodes_, &node_gradient_, &trait_, &growth_, &trait_slope_})
    grow(*packs, slots());
  grow(table_, row_count_);
  grow(passed_, first_step_.back());
  if (site_.rows.guessing) grow(guessed_, site_.rows.items);
}

double Curves::shift(const Parameters& parameters, const Recipe& recipe, int slot) const {
  double sum = 0;
  for (int j = 0; j < shape_.trait_terms; ++j) {
    for (const int k : dimensions_of(slot))
      sum += parameters.delta[k * shape_.trait_terms + j] * recipe.covariates[j];
  }
  return sum;
}

// How far from 0 any trait gets.
double Curves::reach(const Parameters& parameters) {
  double largest_shift = 0;
  for (int slot = 0; shape_.trait_terms > 0 && slot < slots(); ++slot) {
    for (const Recipe& recipe : site_.recipes)
      largest_shift = std::max(largest_shift, std::abs(shift(parameters, recipe, slot)));
  }
  return largest_shift + dispatch(simd_, [&] {
           Pack largest = 0.0;
           for (int n = 0; n < slots() * width_; ++n) largest = max(largest, abs(nodes_[n]));
           return largest.largest();
         });
}

// Bounds on the size of the log of each item's factors. Once a testlet's effect is integrated out,
// it has moved them by no more than its SD.
void Curves::add_range(const Parameters& parameters, double reach, double& sum,
                       double& largest) const {
  for (const int i : site_.items) {
    const Item& item = shape_.items[i];
    const double tau = item_tau(shape_, parameters, context_.g, item);
    const double trait = std::abs(parameters.slope[i]) * reach + 1;
    double bound = 0;
    for (int l = item.first_step; l < item.first_step + item.steps; ++l) {
      const double log_odds = tau - parameters.difficulty[l];
      bound += item.guessing > 0 ? 2 * trait + std::abs(log_odds) : trait + std::max(log_odds, 0.0);
    }
    sum += bound;
    largest = std::max(largest, bound);
  }
  for (const Curves& testlet : testlets_) {
    const double sd = std::abs(parameters.testlet_sd[testlet.site_.testlet]);
    testlet.add_range(parameters, reach + sd, sum, largest);
  }
}

bool Curves::prepare_items(const Parameters& parameters, double reach) {
  double* log_odds = values_of(odds_.data());
  for (const int i : site_.items) {
    const Item& item = shape_.items[i];
    const double tau = item_tau(shape_, parameters, context_.g, item);
    double bound = item.steps * (std::abs(parameters.slope[i]) * reach + 1);
    for (int l = item.first_step; l < item.first_step + item.steps; ++l)
      bound += std::abs(*log_odds++ = tau - parameters.difficulty[l]);
    if (!(bound < context_.settings.largest_log)) return false;
  }
  std::fill(log_odds, values_of(odds_.data() + odds_.size()), 0.0);
  dispatch(simd_, [&] {
    for (Pack& odds : odds_) odds = exp(odds);
  });
  double sum = 0;
  double largest = 0;
  add_range(parameters, reach, sum, largest);
  const int factors = context_.settings.propagate ? 1 : shape_.dimensions;
  plain_ = std::min(sum, largest * site_.most_answered) * factors < kRange;
  plain_chunks_ = largest * kLargestChunk < kRange;
  return true;
}

// A testlet's nodes repeat these once for each value of its effect.
bool Curves::forward_testlet(const Parameters& parameters, int t) {
  Curves& testlet = testlets_[t];
  const double sd = parameters.testlet_sd[testlet.site_.testlet];
  double information = 0;
  for (const int i : testlet.site_.items)
    information += square(parameters.slope[i]) * item_information(shape_.items[i]);
  const double precision = information * square(std::min(std::abs(sd), kWidestTestlet));
  if (!std::isfinite(precision)) return false;
  const Rule& rule = *(testlet_rules_[t] = &context_.rules.smallest(precision, 1));
  if (testlet.row_count() * width_ * rule.size() > kMaxTablePacks) return false;
  testlet.resize(width_ * rule.size());
  dispatch(simd_, [&] {
    for (int slot = 0; slot < testlet.slots(); ++slot) {
      const Pack* own = nodes(testlet.slot_in_parent_[slot]);
      Pack* moved = testlet.nodes(slot);
      for (const double node : rule.nodes) {
        for (int n = 0; n < width_; ++n) *moved++ = own[n] + sd * node;
      }
    }
  });
  return testlet.forward(parameters);
}

// P(y) = prod_{l <= y} (growth odds_l) / S, with S their sum over y. The table gets 1 / S, and
// `passed` P(y > l). Guessing g scales 1 / S by 1 - g, and has a factor for a right answer.
SALTUS_INLINE void Curves::fill_item(int position, const Pack* growth) {
  const int width = width_;
  const Item& item = shape_.items[site_.items[position]];
  const double* odds = values_of(odds_.data()) + first_step_[position];
  Pack* share = row(site_.rows.denominator(position));
  Pack* passed = at(passed_, first_step_[position]);
  if (item.steps == 1) {
    const Pack single = odds[0];
    for (int n = 0; n < width; ++n) {
      const Pack known = growth[n] * single;
      const Pack wrong = 1.0 / (1.0 + known);
      share[n] = wrong;
      passed[n] = known * wrong;
    }
  }
  for (int n = 0; item.steps > 1 && n < width; ++n) {
    Pack numerator = 1.0;
    Pack sum = 1.0;
    for (int l = 0; l < item.steps; ++l)
      sum += passed[l * width + n] = numerator = numerator * (growth[n] * odds[l]);
    share[n] = 1.0 / sum;
    Pack above = 0.0;
    for (int l = item.steps - 1; l >= 0; --l)
      passed[l * width + n] = above = above + passed[l * width + n] * share[n];
  }
  for (int n = 0; item.guessing > 0 && n < width; ++n) {
    const Pack known = growth[n] * odds[0];
    share[n] *= 1 - item.guessing;
    row(site_.rows.lucky(position))[n] = (known + item.guessing) / (known * (1 - item.guessing));
    at(guessed_, position)[n] = item.guessing / (known + item.guessing);
  }
}

void Curves::fill_items(const Parameters& parameters, const Recipe& recipe) {
  dispatch(simd_, [&] {
    const int width = width_;
    for (int slot = 0; slot < slots(); ++slot) {
      const Pack moved = shift(parameters, recipe, slot);
      for (int n = slot * width; n < (slot + 1) * width; ++n) trait_[n] = nodes_[n] + moved;
    }
    std::pair<int, int> grown(kNone, kNone);
    for (const int position : recipe.answered) {
      const int i = site_.items[position];
      const std::pair wanted(site_.slot_of[position], shape_.items[i].slope_set);
      Pack* growth = at(growth_, wanted.first);
      if (std::exchange(grown, wanted) != wanted) {
        const Pack slope = parameters.slope[i];
        const Pack* trait = at(trait_, wanted.first);
        for (int n = 0; n < width; ++n) growth[n] = exp(slope * trait[n]);
      }
      fill_item(position, growth);
    }
  });
}

// With equal slopes, each point more is one more factor of the growth.
void Curves::fill_numerators(const Parameters& parameters, const Recipe& recipe) {
  dispatch(simd_, [&] {
    const int width = width_;
    fill(row(site_.rows.ones()), width, plain_ ? 1 : 0);
    std::pair<int, double> reached(kNone, 0);
    const Pack* previous = nullptr;
    for (const auto& [numerator, number] : recipe.numerators) {
      if (numerator.slot != reached.first) {
        reached = {numerator.slot, 0};
        previous = row(site_.rows.ones());
      }
      const double points = score(parameters, numerator);
      const Pack* trait = at(trait_, numerator.slot);
      const Pack* growth = at(growth_, numerator.slot);
      Pack* values = row(number);
      if (!plain_) {
        for (int n = 0; n < width; ++n) values[n] = points * trait[n];
      } else if (!shape_.free_slopes && points == reached.second + 1) {
        for (int n = 0; n < width; ++n) values[n] = previous[n] * growth[n];
      } else {
        for (int n = 0; n < width; ++n) values[n] = exp(points * trait[n]);
      }
      reached.second = points;
      previous = values;
    }
  });
}

void Curves::fill_testlets(const Recipe& recipe) {
  dispatch(simd_, [&] {
    for (const auto& [source, number] : recipe.testlets) {
      Curves& testlet = testlets_[source.first];
      const double log_scale = testlet.log_scale(source.second);
      const Pack scale = plain_ ? std::exp(log_scale) : log_scale;
      for (int n = 0; n < width_; ++n) {
        const Pack sum =
            weighted_sum(*testlet_rules_[source.first], testlet.row(source.second) + n, width_);
        row(number)[n] = plain_ ? sum * scale : log(sum) + scale;
      }
    }
  });
}

void Curves::multiply(const std::vector<Product>& products, bool logs) {
  dispatch(simd_, [&] {
    const std::size_t width = width_;
    Pack* table = table_.data();
    for (const Product& product : products) {
      Pack* out = table + product.out * width;
      const Pack* first = table + product.first * width;
      const Pack* second = table + product.second * width;
      if (logs) {
        for (std::size_t n = 0; n < width; ++n) out[n] = first[n] + second[n];
      } else {
        for (std::size_t n = 0; n < width; ++n) out[n] = first[n] * second[n];
      }
    }
  });
}

void Curves::multiply_by_logs(const Recipe& recipe) {
  const auto take_log = [&](int number) {
    dispatch(simd_, [&] {
      for (Pack* value = row(number); value != row(number + 1); ++value) *value = log(*value);
    });
  };
  for (std::size_t at = 0; !plain_chunks_ && at < recipe.answered.size(); ++at) {
    const int position = recipe.answered[at];
    take_log(site_.rows.denominator(position));
    if (shape_.items[site_.items[position]].guessing > 0) take_log(site_.rows.lucky(position));
  }
  multiply(recipe.within_chunks, !plain_chunks_);
  if (plain_chunks_) std::for_each(recipe.chunks.begin(), recipe.chunks.end(), take_log);
  multiply(recipe.across_chunks, true);
  dispatch(simd_, [&] {
    const int width = width_;
    for (int u = recipe.begin; u < recipe.end; ++u) {
      const Pack* values = row(u);
      Pack top = values[0];
      for (int n = 1; n < width; ++n) top = max(top, values[n]);
      log_scales_[u] = top.largest();
    }
    for (int u = recipe.begin; u < recipe.end; ++u) {
      Pack* values = row(u);
      const Pack top = log_scales_[u];
      for (int n = 0; n < width; ++n) values[n] = exp(values[n] - top, -kRange / 3);
    }
  });
}

bool Curves::forward(const Parameters& parameters) {
  if (!prepare_items(parameters, reach(parameters))) return false;
  for (int t = 0; t < static_cast<int>(testlets_.size()); ++t) {
    if (!forward_testlet(parameters, t)) return false;
  }
  for (const Recipe& recipe : site_.recipes) {
    fill_items(parameters, recipe);
    fill_numerators(parameters, recipe);
    fill_testlets(recipe);
    if (plain_) {
      multiply(recipe.within_chunks, false);
      multiply(recipe.across_chunks, false);
    } else {
      multiply_by_logs(recipe);
    }
  }
  return true;
}

}  // namespace saltus::stages
