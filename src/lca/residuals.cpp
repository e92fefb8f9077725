#include "lca/residuals.h"

#include <cmath>
#include <utility>

#include "core/special.h"

namespace saltus::lca {
namespace {

// The two-way tables of item j with each later item.
class PairTables {
 public:
  PairTables(const Model& model, const Posterior& posterior, Values answered, int j)
      : model_(model),
        j_(j),
        observed_(model.data.items[j].categories * model.data.cells),
        totals_(std::move(answered)) {
    const std::vector<Item>& items = model.data.items;
    for (int i = 0; i < model.data.count; ++i) {
      const std::uint8_t* y = model.data.answers(i);
      const double weight = model.data.weight[i];
      if (y[j] == items[j].categories) {
        add_posterior(model, posterior, i, j + 1, -1, totals_);
        continue;
      }
      double* row = &observed_[y[j] * model.data.cells];
      for (std::size_t l = j + 1; l < items.size(); ++l) {
        if (y[l] < items[l].categories) row[items[l].first_cell + y[l]] += weight;
      }
    }
  }

  // Adds `sign` times pattern i's weighted posterior to the totals of each item from `first` on
  // that it answers.
  static void add_posterior(const Model& model, const Posterior& posterior, int i, int first,
                            double sign, Values& totals) {
    const std::uint8_t* y = model.data.answers(i);
    const double* p = &posterior.probability[static_cast<std::size_t>(i) * model.classes];
    const double weight = sign * model.data.weight[i];
    for (std::size_t l = first; l < model.data.items.size(); ++l) {
      if (y[l] == model.data.items[l].categories) continue;
      for (int t = 0; t < model.classes; ++t) totals[l * model.classes + t] += weight * p[t];
    }
  }

  // Expected counts are E_mr = sum_i sum_t w_i p_it P(m | t) P(r | t), over those who answer both.
  double residual(const Expectation& state, int l) const {
    const Item& first = model_.data.items[j_];
    const Item& second = model_.data.items[l];
    double sum = 0;
    double persons = 0;
    for (int m = 0; m < first.categories; ++m) {
      for (int r = 0; r < second.categories; ++r) {
        double expected = 0;
        for (int t = 0; t < model_.classes; ++t) {
          expected += totals_[l * model_.classes + t] *
                      state.probability.cell(first.first_cell + m)[t] *
                      state.probability.cell(second.first_cell + r)[t];
        }
        const double observed = observed_[m * model_.data.cells + second.first_cell + r];
        persons += observed;
        if (expected > 0) sum += square(observed - expected) / expected;
      }
    }
    return persons > 0 ? sum / ((first.categories - 1) * (second.categories - 1)) : std::nan("");
  }

 private:
  const Model& model_;
  int j_;
  Values observed_;  // item j's categories x all cells
  Values totals_;    // items x classes
};

}  // namespace

Values bivariate_residuals(const Model& model, const Values& theta, Runner& runner) {
  Expectation state(model.data, model.classes, runner.simd());
  Posterior posterior;
  model.evaluate(theta, state, &posterior);
  const std::size_t items = model.data.items.size();
  Values answered(items * model.classes);
  for (int i = 0; i < model.data.count; ++i)
    PairTables::add_posterior(model, posterior, i, 0, 1, answered);
  Values residuals(items * (items - 1) / 2);
  runner.for_each(static_cast<int>(items) - 1, [&](int j, int /*slot*/) {
    const PairTables tables(model, posterior, answered, j);
    std::size_t at = j * (2 * items - j - 1) / 2;
    for (int l = j + 1; l < static_cast<int>(items); ++l)
      residuals[at++] = tables.residual(state, l);
  });
  return residuals;
}

}  // namespace saltus::lca
