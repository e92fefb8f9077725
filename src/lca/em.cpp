#include "lca/em.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/special.h"

namespace saltus::lca {
namespace {

// Solves A x = b in place by Cholesky, from the lower triangle of A. The M-step has many systems of
// about ten unknowns, for which a library call costs more than the arithmetic.
bool solve_in_place(double* a, double* b, int n) {
  for (int j = 0; j < n; ++j) {
    double* column = a + j * n;
    if (!(column[j] > 0)) return false;
    const double inverse = 1 / std::sqrt(column[j]);
    for (int i = j; i < n; ++i) column[i] *= inverse;
    b[j] *= inverse;
    for (int k = j + 1; k < n; ++k) {
      for (int i = k; i < n; ++i) a[k * n + i] -= column[i] * column[k];
      b[k] -= column[k] * b[j];
    }
  }
  for (int j = n - 1; j >= 0; --j) {
    for (int i = j + 1; i < n; ++i) b[j] -= a[j * n + i] * b[i];
    b[j] /= a[j * n + j];
  }
  return true;
}

// The gain in sum_m count_m log p_m when the logits of p move by length * change.
double multinomial_gain(const double* count, const double* probability, int stride,
                        const double* change, int n, double length) {
  double gain = 0;
  double total = 0;
  double growth = 0;
  for (int m = 0; m < n; ++m) {
    gain += count[m * stride] * length * change[m];
    total += count[m * stride];
    growth += probability[m * stride] * std::expm1(length * change[m]);
  }
  return gain - total * std::log1p(growth);
}

// How much of a Newton step to take, given the widest range of its changes to the logits of one
// distribution. Curvature grows by at most exp(range), so a step with a range under 1 always gains.
template <typename Gain>
double step_length(double range, const Gain& gain) {
  double length = std::min(1.0, 8 / range);
  while (length * range > 1 && !(gain(length) > 0)) length /= 2;
  return length;
}

double range_of(const double* x, int n) {
  const auto [low, high] = std::minmax_element(x, x + n);
  return *high - *low;
}

}  // namespace

void add_class_derivatives(const Model& model, const Expectation& state, double* gradient,
                           double* information, int leading) {
  const int terms = model.data.terms;
  for (int u = 0; u < model.data.design_rows; ++u) {
    const double* z = &model.data.design[static_cast<std::size_t>(u) * terms];
    const double* p = state.probability.row(u);
    const double* count = state.count.row(u);
    const double total = std::accumulate(count, count + model.classes, 0.0);
    for (int t = 1; t < model.classes; ++t) {
      for (int a = 0; a < terms; ++a) {
        const std::size_t at = (t - 1) * terms + a;
        gradient[at] += (count[t] - total * p[t]) * z[a];
        for (int s = t; s < model.classes; ++s) {
          const double factor = total * p[t] * ((s == t ? 1 : 0) - p[s]) * z[a];
          double* column = information + at * leading + (s - 1) * terms;
          for (int b = s == t ? a : 0; b < terms; ++b) column[b] += factor * z[b];
        }
      }
    }
  }
}

Em::Em(const Model& model, bool simd)
    : model_(model),
      state_(model.data, model.classes, simd),
      leap_(model.size),
      precision_(model.size) {}

double Em::step(const Values& theta, Values& next) {
  const double value = model_.evaluate(theta, state_);
  next = theta;
  if (!std::isfinite(value)) return value;
  update_classes(next.data());
  for (std::size_t j = 0; j < model_.data.items.size(); ++j) {
    const Item& item = model_.data.items[j];
    const int first = model_.first_parameter[j];
    if (item.ordinal) {
      update_ordinal(item, next.data() + first, precision_.data() + first);
    } else {
      update_nominal(item, next.data() + first, precision_.data() + first);
    }
  }
  return value;
}

Values Em::sorted_sizes() const {
  Values sizes = model_.class_sizes(state_);
  std::sort(sizes.begin(), sizes.end());
  return sizes;
}

void Em::begin_cycle(Climb& climb, double tolerance) {
  const double before = step(climb.theta, first_);
  climb.quiet = before - climb.value < tolerance * (1 + std::abs(before)) ? climb.quiet + 1 : 0;
  climb.value = before;
  ++climb.cycles;
}

// With r = x1 - x0 and v = x2 - 2 x1 + x0, the leap is to x0 + 2 s r + s^2 v, for s = |r| / |v|.
// The norms weight by precision, so that logits on their way to infinity do not set s.
void Em::end_cycle(Climb& climb) {
  const double plain = step(first_, second_);
  double speed = 0;
  double bend = 0;
  for (int i = 0; i < model_.size; ++i) {
    speed += precision_[i] * square(first_[i] - climb.theta[i]);
    bend += precision_[i] * square(second_[i] - 2 * first_[i] + climb.theta[i]);
  }
  const double length = bend > 0 ? std::clamp(std::sqrt(speed / bend), 1.0, climb.longest_step) : 1;
  for (int i = 0; i < model_.size; ++i) {
    leap_[i] = climb.theta[i] + 2 * length * (first_[i] - climb.theta[i]) +
               square(length) * (second_[i] - 2 * first_[i] + climb.theta[i]);
  }
  if (step(leap_, climb.theta) >= plain) {
    if (length == climb.longest_step) climb.longest_step *= 2;
  } else {
    climb.theta = second_;
    climb.longest_step = std::max(1.0, length / 2);
  }
}

// Turns the gradient in direction_ into a Newton step. The ridge covers terms that no person with
// any weight has.
bool Em::solve_newton(int size, double* precision) {
  for (int i = 0; i < size; ++i) {
    precision[i] = information_[i * size + i];
    information_[i * size + i] += 1e-13 * model_.data.total;
  }
  return solve_in_place(information_.data(), direction_.data(), size);
}

void Em::update_classes(double* theta) {
  const Patterns& data = model_.data;
  const int classes = model_.classes;
  if (data.row.empty()) {
    const double* count = state_.count.row(0);
    for (int t = 1; t < classes; ++t) {
      theta[t - 1] = std::log(count[t] / count[0]);
      precision_[t - 1] = count[t] * count[0] / (count[t] + count[0]);
    }
    return;
  }
  const int size = (classes - 1) * data.terms;
  direction_.assign(size, 0);
  information_.assign(size * size, 0);
  add_class_derivatives(model_, state_, direction_.data(), information_.data(), size);
  if (!solve_newton(size, precision_.data())) return;
  change_.assign(static_cast<std::size_t>(data.design_rows) * classes, 0);
  double range = 0;
  for (std::size_t u = 0; u < data.row_weight.size(); ++u) {
    const double* z = &data.design[u * data.terms];
    for (int t = 1; t < classes; ++t) {
      change_[u * classes + t] =
          std::inner_product(z, z + data.terms, &direction_[(t - 1) * data.terms], 0.0);
    }
    range = std::max(range, range_of(&change_[u * classes], classes));
  }
  const double length = step_length(range, [&](double trial) {
    double gain = 0;
    for (std::size_t u = 0; u < data.row_weight.size(); ++u) {
      gain += multinomial_gain(state_.count.row(u), state_.probability.row(u), 1,
                               &change_[u * classes], classes, trial);
    }
    return gain;
  });
  for (int i = 0; i < size; ++i) theta[i] += length * direction_[i];
}

void Em::update_nominal(const Item& item, double* theta, double* precision) {
  for (int t = 0; t < model_.classes; ++t) {
    const double first = state_.count.cell(item.first_cell)[t];
    for (int m = 1; m < item.categories; ++m) {
      const double count = state_.count.cell(item.first_cell + m)[t];
      *theta++ = std::log(count / first);
      *precision++ = count * first / (count + first);
    }
  }
}

// One damped Newton step on the concave sum_tm count_tm log p_tm.
void Em::update_ordinal(const Item& item, double* theta, double* precision) {
  const int categories = item.categories;
  const int size = categories + model_.classes - 2;
  const int stride = state_.count.stride;
  const double* counts = state_.count.cell(item.first_cell);
  const double* probabilities = state_.probability.cell(item.first_cell);
  direction_.assign(size, 0);
  information_.assign(size * size, 0);
  for (int t = 0; t < model_.classes; ++t) {
    const int slope = categories + t - 2;
    double total = 0;
    double mean = 0;
    for (int m = 0; m < categories; ++m) {
      total += counts[m * stride + t];
      mean += item.steps[m] * probabilities[m * stride + t];
    }
    for (int m = 0; m < categories; ++m) {
      const double expected = total * probabilities[m * stride + t];
      if (t > 0) {
        direction_[slope] += counts[m * stride + t] * (item.steps[m] - mean);
        information_[slope * size + slope] += expected * square(item.steps[m] - mean);
      }
      if (m == 0) continue;
      double* column = &information_[(m - 1) * size];
      direction_[m - 1] += counts[m * stride + t] - expected;
      column[m - 1] += expected;
      for (int r = m; r < categories; ++r)
        column[r - 1] -= expected * probabilities[r * stride + t];
      if (t > 0) column[slope] = expected * (item.steps[m] - mean);
    }
  }
  if (!solve_newton(size, precision)) return;
  change_.assign(model_.classes * categories, 0);
  double range = 0;
  for (int t = 0; t < model_.classes; ++t) {
    const double slope = t > 0 ? direction_[categories + t - 2] : 0;
    for (int m = 1; m < categories; ++m)
      change_[t * categories + m] = direction_[m - 1] + slope * item.steps[m];
    range = std::max(range, range_of(&change_[t * categories], categories));
  }
  const double length = step_length(range, [&](double trial) {
    double gain = 0;
    for (int t = 0; t < model_.classes; ++t) {
      gain += multinomial_gain(counts + t, probabilities + t, stride, &change_[t * categories],
                               categories, trial);
    }
    return gain;
  });
  for (int i = 0; i < size; ++i) theta[i] += length * direction_[i];
}

}  // namespace saltus::lca
