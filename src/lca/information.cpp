#include "lca/information.h"

#include <algorithm>

#include "core/pack.h"
#include "lca/buffer.h"
#include "lca/em.h"

namespace saltus::lca {
namespace {

// The lower triangle of sum_i w_i p_it p_iu x_i x_i' for each pair of classes, with pairs fastest.
struct Moments {
  const Patterns& data;
  std::size_t features;
  std::size_t width;  // the padded number of pairs
  double* sums;
  const double* products;  // w_i p_it p_iu for the patterns from `first` to `end`
  int first;
  int end;
};

SALTUS_INLINE void add_scaled(double* sum, const double* x, double scale, std::size_t width) {
  for (std::size_t q = 0; q < width; q += Pack::kWidth) (scale * Pack::load(x + q)).add_to(sum + q);
}

// The rows of item j, or those of the covariates for j = -1. No two items share a row.
SALTUS_INLINE void add_moments(const Moments& moments, int j) {
  const Patterns& data = moments.data;
  const Item* items = data.items.data();
  const std::size_t width = moments.width;
  const int terms = data.terms;
  for (int i = moments.first; i < moments.end; ++i) {
    const double* product = moments.products + (i - moments.first) * width;
    const double* z = data.covariates(i);
    const std::uint8_t* y = data.answers(i);
    if (j < 0) {
      for (int a = 0; a < terms; ++a) {
        double* row = moments.sums + a * moments.features * width;
        for (int b = 0; b <= a; ++b) add_scaled(row + b * width, product, z[a] * z[b], width);
      }
    } else if (y[j] < items[j].categories) {
      double* row = moments.sums + (terms + items[j].first_cell + y[j]) * moments.features * width;
      for (int b = 0; b < terms; ++b) add_scaled(row + b * width, product, z[b], width);
      for (int l = 0; l <= j; ++l) {
        if (y[l] == items[l].categories) continue;
        add_scaled(row + (terms + items[l].first_cell + y[l]) * width, product, 1, width);
      }
    }
  }
}

}  // namespace

Point::Point(const Model& own_model, const Values& theta, bool simd)
    : model(own_model),
      state(model.data, model.classes, simd),
      value(model.evaluate(theta, state, &posterior)),
      features_(model.data.terms + model.data.cells) {
  const Patterns& data = model.data;
  for (int t = 0; t < model.classes; ++t) {
    for (int a = 0; a < data.terms; ++a) {
      maps_.push_back(t == 0 ? SparseVector{} : SparseVector{{(t - 1) * data.terms + a, 1}});
    }
    for (int j = 0; j < static_cast<int>(data.items.size()); ++j) {
      for (int m = 0; m < data.items[j].categories; ++m) {
        maps_.push_back(model.answer_score(state, j, m, t));
      }
    }
  }
}

template <typename Visit>
void Point::for_features(int pattern, const Visit& visit) const {
  const Patterns& data = model.data;
  for (int a = 0; a < data.terms; ++a) visit(a, data.covariates(pattern)[a]);
  const std::uint8_t* y = data.answers(pattern);
  for (std::size_t j = 0; j < data.items.size(); ++j) {
    if (y[j] < data.items[j].categories) visit(data.terms + data.items[j].first_cell + y[j], 1.0);
  }
}

// Observed information is complete-data information less the posterior covariance of the score.
void Point::derivatives(Runner& runner, Vector& gradient, Matrix& information) const {
  gradient.setZero(model.size);
  information.setZero(model.size, model.size);
  add_complete(gradient, information);
  subtract_missing(runner, information);
}

Vector Point::gradient() const {
  Vector result = Vector::Zero(model.size);
  Matrix information = Matrix::Zero(model.size, model.size);
  add_complete(result, information);
  return result;
}

void Point::add_complete(Vector& gradient, Matrix& information) const {
  add_class_derivatives(model, state, gradient.data(), information.data(), model.size);
  for (int a = 0; a < model.first_parameter[0]; ++a) {
    for (int b = 0; b < a; ++b) information(b, a) = information(a, b);
  }
  for (const Item& item : model.data.items) {
    const int end = item.first_cell + item.categories;
    for (int t = 0; t < model.classes; ++t) {
      double total = 0;
      for (int c = item.first_cell; c < end; ++c) total += state.count.cell(c)[t];
      for (int c = item.first_cell; c < end; ++c) {
        const double expected = total * state.probability.cell(c)[t];
        const SparseVector& score = map(t, model.data.terms + c);
        for (const Entry& a : score) {
          gradient[a.parameter] += state.count.cell(c)[t] * a.value;
          for (const Entry& b : score) {
            information(b.parameter, a.parameter) += expected * a.value * b.value;
          }
        }
      }
    }
  }
}

// The posterior covariance is the sum over t < u of p_t p_u (A_t - A_u) x x' (A_t - A_u)'.
void Point::subtract_missing(Runner& runner, Matrix& information) const {
  constexpr int kChunk = 4096;
  const Patterns& data = model.data;
  const int classes = model.classes;
  const int items = static_cast<int>(data.items.size());
  const std::size_t features = features_;
  const std::size_t width = padded(classes * (classes - 1) / 2);
  Buffer sums(features * features * width);
  Buffer products(std::min(kChunk, data.count) * width);
  for (int first = 0; first < data.count; first += kChunk) {
    const int end = std::min(first + kChunk, data.count);
    for (int i = first; i < end; ++i) {
      const double* p = &posterior.probability[static_cast<std::size_t>(i) * classes];
      double* product = products.data() + (i - first) * width;
      for (int t = 0; t < classes; ++t) {
        for (int u = 0; u < t; ++u) *product++ = data.weight[i] * p[t] * p[u];
      }
    }
    const Moments moments{data, features, width, sums.data(), products.data(), first, end};
    runner.for_each(items + 1, [&](int task, int /*slot*/) {
      dispatch(runner.simd(), [&] { add_moments(moments, items - 1 - task); });
    });
  }
  Matrix pair(features_, features_);
  const double* own = sums.data();
  for (int t = 0; t < classes; ++t) {
    for (int u = 0; u < t; ++u, ++own) {
      for (int a = 0; a < features_; ++a) {
        for (int b = 0; b <= a; ++b) pair(a, b) = pair(b, a) = own[(a * features + b) * width];
      }
      subtract_pair(t, u, pair, information);
      runner.poll();
    }
  }
}

void Point::subtract_pair(int t, int u, const Matrix& moments, Matrix& information) const {
  // Adds sign * x (A_t - A_u)' to `result`.
  const auto add_mapped = [&](const Matrix& x, double sign, Matrix& result) {
    for (int f = 0; f < features_; ++f) {
      for (const Entry& a : map(t, f)) result.col(a.parameter) += sign * a.value * x.col(f);
      for (const Entry& a : map(u, f)) result.col(a.parameter) -= sign * a.value * x.col(f);
    }
  };
  Matrix half = Matrix::Zero(features_, model.size);
  add_mapped(moments, 1, half);
  add_mapped(half.transpose(), -1, information);
}

Matrix Point::scores() const {
  const Patterns& data = model.data;
  Matrix result = Matrix::Zero(data.count, model.size);
  for (int i = 0; i < data.count; ++i) {
    const double* prior = state.probability.row(data.row.empty() ? 0 : data.row[i]);
    for (int t = 0; t < model.classes; ++t) {
      const double p = posterior.probability[static_cast<std::size_t>(i) * model.classes + t];
      for_features(i, [&](int f, double x) {
        const double share = f < data.terms ? p - prior[t] : p;
        for (const Entry& a : map(t, f)) result(i, a.parameter) += share * x * a.value;
      });
    }
  }
  return result;
}

// The gradient of p_t is the sum over u of p_t (1[t = u] - p_u) A_u x.
Matrix Point::posterior_gradient(const Matrix& b, Runner& runner) const {
  const int classes = model.classes;
  const int pairs = classes * classes;
  Matrix sums = Matrix::Zero(pairs * classes, features_);
  Vector factor(pairs * classes);
  for (int i = 0; i < model.data.count; ++i) {
    const double* p = &posterior.probability[static_cast<std::size_t>(i) * classes];
    double* next = factor.data();
    for (int u = 0; u < classes; ++u) {
      for (int s = 0; s < classes; ++s) {
        const double scale = model.data.weight[i] * b(i, s);
        for (int t = 0; t < classes; ++t) *next++ = scale * p[t] * ((t == u ? 1 : 0) - p[u]);
      }
    }
    for_features(i, [&](int f, double x) { sums.col(f) += x * factor; });
    if (i % 256 == 0) runner.poll();
  }
  Matrix result = Matrix::Zero(pairs, model.size);
  for (int u = 0; u < classes; ++u) {
    for (int f = 0; f < features_; ++f) {
      for (const Entry& a : map(u, f)) {
        result.col(a.parameter) += a.value * sums.col(f).segment(u * pairs, pairs);
      }
    }
  }
  return result.transpose();
}

std::vector<SparseVector> Point::reported_gradients() const {
  const Patterns& data = model.data;
  const int logits = model.first_parameter[0];
  std::vector<SparseVector> gradients(model.classes);
  for (int t = 0; t < model.classes; ++t) {
    for (int k = 0; k < logits; ++k) {
      const int s = 1 + k / data.terms;
      double sum = 0;
      for (std::size_t u = 0; u < data.row_weight.size(); ++u) {
        const double* p = state.probability.row(u);
        sum += data.row_weight[u] * p[t] * ((t == s ? 1 : 0) - p[s]) *
               data.design[u * data.terms + k % data.terms];
      }
      gradients[t].push_back({k, sum / data.total});
    }
  }
  for (int t = 0; t < model.classes; ++t) {
    for (int c = 0; c < data.cells; ++c) {
      gradients.push_back(map(t, data.terms + c));
      for (Entry& a : gradients.back()) a.value *= state.probability.cell(c)[t];
    }
  }
  return gradients;
}

}  // namespace saltus::lca
