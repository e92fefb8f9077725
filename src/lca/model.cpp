#include "lca/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/special.h"

namespace saltus::lca {
namespace {

// So small that a probability whose maximum is at 0 costs the log-likelihood no printed digit.
constexpr double kFloor = 1e-9;

// Turns n logits, `stride` apart, into log-probabilities, and writes the probabilities too.
void normalise(double* logit, double* probability, int n, int stride) {
  double top = logit[0];
  for (int i = 1; i < n; ++i) top = std::max(top, logit[i * stride]);
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += probability[i * stride] = std::exp(logit[i * stride] - top);
  const double shift = top + std::log(sum);
  for (int i = 0; i < n; ++i) {
    probability[i * stride] /= sum;
    logit[i * stride] -= shift;
  }
}

// Row t of a matrix whose first row is zero and is not stored.
double against_first(const double* stored, int width, int t, int column) {
  return t == 0 ? 0 : stored[(t - 1) * width + column];
}

// Reorders the rows of such a matrix, and takes the new first row from each.
void reorder_rows(const double* from, double* to, int width, const std::vector<int>& order) {
  for (std::size_t t = 1; t < order.size(); ++t) {
    for (int p = 0; p < width; ++p) {
      *to++ = against_first(from, width, order[t], p) - against_first(from, width, order[0], p);
    }
  }
}

// Logits scatter around those of the observed shares.
void start_nominal(const double* share, const Item& item, int classes, Rng& rng, double* theta) {
  const int categories = item.categories;
  for (int t = 0; t < classes; ++t) {
    const double first = std::log(share[0] + 0.01) + rng.normal();
    for (int m = 1; m < categories; ++m)
      *theta++ = std::log(share[m] + 0.01) + rng.normal() - first;
  }
}

// Class means scatter by about two thirds of the item's standard deviation.
void start_ordinal(const double* share, const Item& item, int classes, Rng& rng, double* theta) {
  const int categories = item.categories;
  double mean = 0;
  double variance = 0.25;
  for (int m = 0; m < categories; ++m) mean += share[m] * item.steps[m];
  for (int m = 0; m < categories; ++m) variance += share[m] * square(item.steps[m] - mean);
  const double spread = 0.7 / std::sqrt(variance);
  const double first = spread * rng.normal();
  for (int m = 1; m < categories; ++m) {
    *theta++ = std::log((share[m] + 0.01) / (share[0] + 0.01)) + first * item.steps[m];
  }
  for (int t = 1; t < classes; ++t) *theta++ = spread * rng.normal() - first;
}

}  // namespace

Model::Model(const Patterns& patterns, int class_count, double bayes_constant)
    : data(patterns),
      classes(class_count),
      bayes(bayes_constant),
      size((classes - 1) * data.terms) {
  for (const Item& item : data.items) {
    first_parameter.push_back(size);
    size += item.ordinal ? item.categories + classes - 2 : classes * (item.categories - 1);
  }
  set_floor(kFloor);
}

// With constant a, a cell gets a q / K for its observed share q, and each of the U covariate rows
// a / (K U).
void Model::set_floor(double floor) {
  floor *= std::min(1.0, data.total / 100);
  cell_prior = data.share;
  for (double& prior : cell_prior) prior = std::max(bayes * prior / classes, floor);
  row_prior = data.row_weight;
  const auto used =
      std::count_if(row_prior.begin(), row_prior.end(), [](double w) { return w > 0; });
  for (double& prior : row_prior) prior = prior > 0 ? std::max(bayes / classes, floor) / used : 0;
}

void Model::unpack(const Values& theta, Expectation& state) const {
  for (int u = 0; u < data.design_rows; ++u) {
    double* logit = state.log_probability.row(u);
    const double* z = &data.design[static_cast<std::size_t>(u) * data.terms];
    logit[0] = 0;
    for (int t = 1; t < classes; ++t) {
      logit[t] = std::inner_product(z, z + data.terms, &theta[(t - 1) * data.terms], 0.0);
    }
    normalise(logit, state.probability.row(u), classes, 1);
  }
  const int stride = state.count.stride;
  for (std::size_t j = 0; j < data.items.size(); ++j) {
    const Item& item = data.items[j];
    const int free = item.categories - 1;
    const double* own = theta.data() + first_parameter[j];
    for (int t = 0; t < classes; ++t) {
      double* logit = state.log_probability.cell(item.first_cell) + t;
      const double* base = item.ordinal ? own : own + t * free;
      const double slope = item.ordinal ? against_first(own + free, 1, t, 0) : 0;
      logit[0] = 0;
      for (int m = 1; m <= free; ++m) logit[m * stride] = base[m - 1] + slope * item.steps[m];
      normalise(logit, state.probability.cell(item.first_cell) + t, item.categories, stride);
    }
  }
}

double Model::evaluate(const Values& theta, Expectation& state, Posterior* posterior) const {
  unpack(theta, state);
  const double log_likelihood = state.run(posterior);
  double log_prior = 0;
  const auto add_prior = [&](double prior, const double* log_probability, double* count) {
    for (int t = 0; t < classes; ++t) {
      log_prior += prior * log_probability[t];
      count[t] += prior;
    }
  };
  for (int c = 0; c < data.cells; ++c) {
    add_prior(cell_prior[c], state.log_probability.cell(c), state.count.cell(c));
  }
  for (int u = 0; u < data.design_rows; ++u) {
    add_prior(row_prior[u], state.log_probability.row(u), state.count.row(u));
  }
  return log_likelihood + log_prior;
}

Values Model::random_start(Rng& rng) const {
  Values theta(size);
  for (std::size_t j = 0; j < data.items.size(); ++j) {
    const Item& item = data.items[j];
    (item.ordinal ? start_ordinal : start_nominal)(&data.share[item.first_cell], item, classes, rng,
                                                   theta.data() + first_parameter[j]);
  }
  return theta;
}

Values Model::class_sizes(const Expectation& state) const {
  Values sizes(classes);
  for (int u = 0; u < data.design_rows; ++u) {
    for (int t = 0; t < classes; ++t) {
      sizes[t] += state.probability.row(u)[t] * data.row_weight[u] / data.total;
    }
  }
  return sizes;
}

std::vector<int> Model::order_by_size(const Values& theta) const {
  Expectation state(data, classes, false);
  unpack(theta, state);
  const Values sizes = class_sizes(state);
  std::vector<int> order(classes);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return sizes[a] > sizes[b]; });
  return order;
}

Values Model::reorder(const Values& theta, const std::vector<int>& order) const {
  Values sorted(size);
  reorder_rows(theta.data(), sorted.data(), data.terms, order);
  for (std::size_t j = 0; j < data.items.size(); ++j) {
    const int free = data.items[j].categories - 1;
    const double* from = theta.data() + first_parameter[j];
    double* to = sorted.data() + first_parameter[j];
    if (data.items[j].ordinal) {
      const double slope = against_first(from + free, 1, order[0], 0);
      for (int m = 0; m < free; ++m) to[m] = from[m] + slope * data.items[j].steps[m + 1];
      reorder_rows(from + free, to + free, 1, order);
    } else {
      for (int t = 0; t < classes; ++t) std::copy_n(from + order[t] * free, free, to + t * free);
    }
  }
  return sorted;
}

SparseVector Model::answer_score(const Expectation& state, int j, int m, int t) const {
  const Item& item = data.items[j];
  const int free = item.categories - 1;
  const int first = first_parameter[j] + (item.ordinal ? 0 : t * free);
  SparseVector score;
  score.reserve(free + 1);
  double mean = 0;
  for (int r = 1; r <= free; ++r) {
    const double probability = state.probability.cell(item.first_cell + r)[t];
    score.push_back({first + r - 1, (r == m ? 1 : 0) - probability});
    mean += item.steps[r] * probability;
  }
  if (item.ordinal && t > 0) score.push_back({first + free + t - 1, item.steps[m] - mean});
  return score;
}

}  // namespace saltus::lca
