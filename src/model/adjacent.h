#ifndef SALTUS_MODEL_ADJACENT_H
#define SALTUS_MODEL_ADJACENT_H

#include <array>

#include "core/special.h"

namespace saltus {

constexpr int kMaxCategories = 50;
using ByCategory = std::array<double, kMaxCategories>;

// The adjacent-category curve at one point: P(y = k) is proportional to exp(logit(k)), where
// logit(k) is the score of k times the trait, plus an intercept, and logit(0) = 0. Fills `p`, and
// returns the log of the denominator.
template <typename Logit>
double adjacent_probabilities(int categories, const Logit& logit, ByCategory& p) {
  p[0] = 0;
  for (int k = 1; k < categories; ++k) p[k] = logit(k);
  return softmax(p.data(), categories);
}

}  // namespace saltus

#endif
