#include "mirt/items.h"

#include <cmath>

#include "core/special.h"

namespace saltus::mirt {
namespace {

// A graded category has probability F(x1) - F(x2) = F(x1) F(-x2) (1 - exp(x2 - x1)), a form that
// never cancels. Binary items are graded items with two categories.
void graded_curve(int categories, const double* d, double u, Curve& curve) {
  curve.log_p[0] = 0;
  curve.score[0] = 0;
  for (int k = 1; k < categories; ++k) {
    const double x = u + d[k - 1];
    const double e = std::exp(-std::abs(x));
    const double log_above = std::min(x, 0.0) - std::log1p(e);
    const double above = (x < 0 ? e : 1) / (1 + e);
    curve.log_p[k - 1] += log_above - x;
    curve.score[k - 1] -= above;
    curve.log_p[k] = log_above;
    curve.score[k] = (x < 0 ? 1 : e) / (1 + e);
    if (k > 1) curve.log_p[k - 1] += std::log(-std::expm1(d[k - 1] - d[k - 2]));
  }
}

void guessing_curve(const double* c, double u, Curve& curve) {
  graded_curve(2, c, u, curve);
  const double known = (1 - c[1]) * -curve.score[0];
  curve.log_p[0] += std::log1p(-c[1]);
  curve.log_p[1] = std::log(c[1] + known);
  curve.score[1] *= known / (c[1] + known);
}

// Fills the probabilities of a partial-credit item, and returns the log of their denominator.
double partial_probabilities(const Item& item, const double* d, double u, ByCategory& p) {
  return adjacent_probabilities(
      item.categories, [&](int k) { return item.steps[k] * u + d[k - 1]; }, p);
}

void partial_curve(const Item& item, const double* d, double u, Curve& curve) {
  const int categories = item.categories;
  ByCategory p;
  const double log_sum = partial_probabilities(item, d, u, p);
  double mean = 0;
  for (int k = 1; k < categories; ++k) mean += item.steps[k] * p[k];
  for (int k = 0; k < categories; ++k) {
    curve.log_p[k] = (k > 0 ? item.steps[k] * u + d[k - 1] : 0) - log_sum;
    curve.score[k] = item.steps[k] - mean;
  }
}

double graded_gradient(int categories, const double* d, double u, const ByCategory& counts,
                       double* gradient) {
  double total = 0;
  for (int k = 1; k < categories; ++k) {
    const double slope = counts[k] - (counts[k] + counts[k - 1]) * logistic(u + d[k - 1]);
    gradient[k - 1] += slope;
    total += slope;
    if (k > 1) {
      const double gap = counts[k - 1] / std::expm1(d[k - 2] - d[k - 1]);
      gradient[k - 2] += gap;
      gradient[k - 1] -= gap;
    }
  }
  return total;
}

double guessing_gradient(const double* c, double u, const ByCategory& counts, double* gradient) {
  const double known = logistic(u + c[0]);
  const double right = counts[1] * (1 - known) / (c[1] + (1 - c[1]) * known);
  const double slope = known * ((1 - c[1]) * right - counts[0]);
  gradient[0] += slope;
  gradient[1] += right - counts[0] / (1 - c[1]);
  return slope;
}

double partial_gradient(const Item& item, const double* d, double u, const ByCategory& counts,
                        double* gradient) {
  const int categories = item.categories;
  ByCategory p;
  partial_probabilities(item, d, u, p);
  double persons = 0;
  double total = 0;
  for (int k = 0; k < categories; ++k) persons += counts[k];
  for (int k = 1; k < categories; ++k) {
    gradient[k - 1] += counts[k] - persons * p[k];
    total += item.steps[k] * (counts[k] - persons * p[k]);
  }
  return total;
}

}  // namespace

void evaluate_curve(const Item& item, const double* c, double u, Curve& curve) {
  c += item.first;
  if (item.kind == Kind::kGuessing) return guessing_curve(c, u, curve);
  if (item.kind == Kind::kPartial) return partial_curve(item, c, u, curve);
  graded_curve(item.categories, c, u, curve);
}

double add_item_gradient(const Item& item, const double* c, double u, const ByCategory& counts,
                         double* gradient) {
  c += item.first;
  if (item.kind == Kind::kGuessing) return guessing_gradient(c, u, counts, gradient);
  if (item.kind == Kind::kPartial) return partial_gradient(item, c, u, counts, gradient);
  return graded_gradient(item.categories, c, u, counts, gradient);
}

double curve_information(const Curve& curve, int categories) {
  double information = 0;
  for (int k = 0; k < categories; ++k) {
    information += std::exp(curve.log_p[k]) * square(curve.score[k]);
  }
  return information;
}

double item_information(const Item& item, const double* c, double u) {
  Curve curve;
  evaluate_curve(item, c, u, curve);
  return curve_information(curve, item.categories);
}

}  // namespace saltus::mirt
