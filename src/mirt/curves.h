#ifndef SALTUS_MIRT_CURVES_H
#define SALTUS_MIRT_CURVES_H

#include "core/pack_math.h"
#include "mirt/items.h"

// The curves of items.h at four points at once. Each takes an item's predictors `e`, and gives the
// probabilities `p` and the scores `s`: d log p_k / d e_j, category by category.
namespace saltus::mirt {

constexpr double kFarthest = 230;  // no predictor counts as further out, so that nothing underflows

// F(e) and 1 - F(e), neither by subtraction.
SALTUS_INLINE void logistic_pair(const Pack& e, Pack& above, Pack& below) {
  const Pack odds = exp(min(-e, kFarthest), -kFarthest);
  above = 1.0 / (1.0 + odds);
  below = odds * above;
}

// A category has probability F(e1) - F(e2) = F(e1) F(-e2) (1 - exp(e2 - e1)), a form that never
// cancels. Binary items are graded items with two categories.
SALTUS_INLINE void graded_curve(int predictors, const Pack* e, Pack* p, Pack* s) {
  p[0] = 1.0;
  for (int j = 0; j < predictors; ++j) {
    Pack below;
    logistic_pair(e[j], p[j + 1], below);
    p[j] *= below;
    s[j * predictors + j] = -p[j + 1];
    s[(j + 1) * predictors + j] = below;
    if (j == 0) continue;
    const Pack ratio = exp(min(e[j] - e[j - 1], -1e-12));
    const Pack gap = ratio / (1.0 - ratio);
    p[j] *= 1.0 - ratio;
    s[j * predictors + j - 1] += gap;
    s[j * predictors + j] -= gap;
  }
}

SALTUS_INLINE void guessing_curve(const Pack* e, Pack* p, Pack* s) {
  Pack known;
  Pack unknown;
  logistic_pair(e[0], known, unknown);
  p[0] = (1.0 - e[1]) * unknown;
  p[1] = e[1] + (1.0 - e[1]) * known;
  s[0] = -known;
  s[1] = -1.0 / (1.0 - e[1]);
  s[2] = p[0] * known / p[1];
  s[3] = unknown / p[1];
}

// The scores of successive categories lie `stride` apart.
SALTUS_INLINE void nominal_curve(int predictors, int stride, const Pack* e, Pack* p, Pack* s) {
  Pack top = 0.0;
  for (int j = 0; j < predictors; ++j) top = max(top, e[j]);
  Pack total = p[0] = exp(-top, -kFarthest);
  for (int j = 0; j < predictors; ++j) total += p[j + 1] = exp(e[j] - top, -kFarthest);
  const Pack share = 1.0 / total;
  for (int k = 0; k <= predictors; ++k) p[k] *= share;
  for (int k = 0; k <= predictors; ++k) {
    for (int j = 0; j < predictors; ++j) s[k * stride + j] = (k == j + 1 ? 1.0 : 0.0) - p[j + 1];
  }
}

SALTUS_INLINE void nested_curve(int predictors, const Pack* e, Pack* p, Pack* s) {
  nominal_curve(predictors - 1, predictors, e + 1, p + 1, s + predictors + 1);
  Pack wrong;
  logistic_pair(e[0], p[0], wrong);
  s[0] = wrong;
  for (int k = 1; k <= predictors; ++k) {
    p[k] *= wrong;
    s[k * predictors] = -p[0];
  }
}

SALTUS_INLINE void product_curve(int predictors, const Pack* e, Pack* p, Pack* s) {
  p[0] = 0.0;
  p[1] = 1.0;
  for (int j = 0; j < predictors; ++j) {
    Pack passed;
    logistic_pair(e[j], passed, s[predictors + j]);
    p[0] += p[1] * s[predictors + j];
    p[1] *= passed;
  }
  const Pack odds = p[1] / p[0];
  for (int j = 0; j < predictors; ++j) s[j] = -odds * s[predictors + j];
}

// Room for one item's curve, and the curve itself once evaluate() has been called on `e`.
struct Curve {
  explicit Curve(int categories)
      : e(categories + 1), p(categories), s(static_cast<std::size_t>(categories) * e.size()) {}
  explicit Curve(const std::vector<Item>& items) : Curve(widest(items)) {}

  SALTUS_INLINE void evaluate(const Item& item) {
    if (item.kind == Kind::kGraded || item.kind == Kind::kNested) {
      for (int at = 0; at < item.categories * item.predictors; ++at) s[at] = 0.0;
    }
    switch (item.kind) {
      case Kind::kBinary:
      case Kind::kGraded:
        return graded_curve(item.predictors, e.data(), p.data(), s.data());
      case Kind::kGuessing:
        return guessing_curve(e.data(), p.data(), s.data());
      case Kind::kNested:
        return nested_curve(item.predictors, e.data(), p.data(), s.data());
      case Kind::kProduct:
        return product_curve(item.predictors, e.data(), p.data(), s.data());
      default:
        return nominal_curve(item.predictors, item.predictors, e.data(), p.data(), s.data());
    }
  }

  // At the values `u` of a'theta, one for each of the item's rows. `c` holds all items' intercepts.
  SALTUS_INLINE void evaluate(const Item& item, const Pack* u, const double* c) {
    for (int j = 0; j < item.predictors; ++j)
      e[j] = item.rate(j) * u[item.row_of(j) - item.row] + c[item.first + j];
    evaluate(item);
  }

  // d log p_k / du for the item's row r, from 0.
  SALTUS_INLINE Pack by_row(const Item& item, int k, int r) const {
    if (item.kind >= Kind::kNominal) return s[k * item.predictors + r];
    Pack sum = 0.0;
    for (int j = 0; j < item.predictors; ++j) sum += item.rate(j) * s[k * item.predictors + j];
    return sum;
  }

  // Fisher's information about the u of two rows.
  SALTUS_INLINE Pack information(const Item& item, int r, int q) const {
    Pack sum = 0.0;
    for (int k = 0; k < item.categories; ++k) sum += p[k] * by_row(item, k, r) * by_row(item, k, q);
    return sum;
  }

  static int widest(const std::vector<Item>& items) {
    int most = 2;
    for (const Item& item : items) most = std::max({most, item.categories, item.predictors});
    return most;
  }

  Packs e, p, s;
};

}  // namespace saltus::mirt

#endif
