#ifndef SALTUS_MIRT_ITEMS_H
#define SALTUS_MIRT_ITEMS_H

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "model/adjacent.h"

// Item curves as functions of u = a'theta. With F the logistic function and c the item's
// intercepts:
//   binary    P(y = 1) = F(u + c0)
//   guessing  P(y = 1) = c1 + (1 - c1) F(u + c0)
//   graded    P(y >= k) = F(u + c[k - 1])
//   partial   P(y = k) is proportional to exp(s_k u + c[k - 1]), and to 1 for k = 0
namespace saltus::mirt {

enum class Kind : std::uint8_t { kBinary, kGuessing, kGraded, kPartial };

struct Item {
  Kind kind;
  int categories;
  int first;                                // where its intercepts start among those of all items
  std::array<float, kMaxCategories> steps;  // s_k: whole numbers that rise from 0

  int intercepts() const { return kind == Kind::kGuessing ? 2 : categories - 1; }
  int end() const { return first + intercepts(); }
};

// One item at one u. In the functions below `c` holds the intercepts of all items.
struct Curve {
  ByCategory log_p;
  ByCategory score;  // d log p / du
};

void evaluate_curve(const Item& item, const double* c, double u, Curve& curve);

// Adds the derivatives of sum_k counts[k] log P(y = k) in the item's own intercepts to
// `gradient`, and returns its derivative in u.
double add_item_gradient(const Item& item, const double* c, double u, const ByCategory& counts,
                         double* gradient);

// Fisher information about u.
double curve_information(const Curve& curve, int categories);
double item_information(const Item& item, const double* c, double u);

// Answer patterns with their frequencies.
struct Data {
  std::vector<Item> items;
  std::vector<std::int8_t> codes;  // pattern by pattern; -1 is missing
  std::vector<double> weights;

  int n_items() const { return static_cast<int>(items.size()); }
  int n_patterns() const { return static_cast<int>(weights.size()); }
  int n_intercepts() const { return items.back().end(); }
  bool has_guessing() const {
    return std::any_of(items.begin(), items.end(),
                       [](const Item& item) { return item.kind == Kind::kGuessing; });
  }
  const std::int8_t* pattern(int i) const { return codes.data() + items.size() * i; }
};

}  // namespace saltus::mirt

#endif
