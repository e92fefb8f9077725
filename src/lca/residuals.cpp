#include "lca/residuals.h"

#include <algorithm>
#include <cmath>

#include "core/special.h"

namespace saltus::lca {
namespace {

// Expected counts are E_mr = sum_i sum_t w_i p_it P(m | t) P(r | t).
double residual(const Model& model, const Expectation& state, const Posterior& posterior, int j,
                int l) {
  const Patterns& data = model.data;
  const Item& first = data.items[j];
  const Item& second = data.items[l];
  Values observed(first.categories * second.categories);
  Values totals(model.classes);
  for (int i = 0; i < data.count; ++i) {
    const std::uint8_t* y = data.answers(i);
    if (y[j] == first.categories || y[l] == second.categories) continue;
    observed[y[j] * second.categories + y[l]] += data.weight[i];
    const double* p = &posterior.probability[static_cast<std::size_t>(i) * model.classes];
    for (int t = 0; t < model.classes; ++t) totals[t] += data.weight[i] * p[t];
  }
  if (*std::max_element(totals.begin(), totals.end()) == 0) return std::nan("");
  double sum = 0;
  for (int m = 0; m < first.categories; ++m) {
    for (int r = 0; r < second.categories; ++r) {
      double expected = 0;
      for (int t = 0; t < model.classes; ++t) {
        expected += totals[t] * state.probability.cell(first.first_cell + m)[t] *
                    state.probability.cell(second.first_cell + r)[t];
      }
      if (expected > 0) sum += square(observed[m * second.categories + r] - expected) / expected;
    }
  }
  return sum / ((first.categories - 1) * (second.categories - 1));
}

}  // namespace

Values bivariate_residuals(const Model& model, const Values& theta, Runner& runner) {
  Expectation state(model.data, model.classes, runner.simd());
  Posterior posterior;
  model.evaluate(theta, state, &posterior);
  const std::size_t items = model.data.items.size();
  Values residuals(items * (items - 1) / 2);
  runner.for_each(static_cast<int>(items) - 1, [&](int j, int /*slot*/) {
    std::size_t at = j * (2 * items - j - 1) / 2;
    for (int l = j + 1; l < static_cast<int>(items); ++l) {
      residuals[at++] = residual(model, state, posterior, j, l);
    }
  });
  return residuals;
}

}  // namespace saltus::lca
