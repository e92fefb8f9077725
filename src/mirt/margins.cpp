// The margins come from Mehler's expansion. If item j's expected category number is
// sum_n h_jn He_n(x) / sqrt(n!) in its own standardised predictor x, the mean product of two items
// whose predictors correlate by rho is sum_n rho^n h_jn h_kn. So one-dimensional quadrature serves
// for any number of traits.

#include "mirt/margins.h"

#include <cmath>
#include <optional>

#include "core/gram.h"
#include "core/lattice.h"
#include "core/quadrature.h"

namespace saltus::mirt {
namespace {

// Values of u x the categories above the lowest.
Matrix probabilities(const Item& item, const Vector& intercepts, const Vector& u) {
  return trace_item(item, intercepts.data(), u).p.rightCols(item.categories - 1);
}

// Where the first category is a key, all the others count as one.
Vector numbers(const Item& item) {
  if (item.steps[0] > 0) return Vector::Ones(item.categories - 1);
  return Vector::LinSpaced(item.categories - 1, 1, item.categories - 1);
}

// Where each item's shares start, and after the last, the pairs.
struct MarginLayout {
  explicit MarginLayout(const std::vector<Item>& items) {
    for (const Item& item : items) first.push_back(first.back() + item.categories - 1);
  }
  int items() const { return static_cast<int>(first.size()) - 1; }
  int singles() const { return first.back(); }
  int pair(int j, int k) const {
    return singles() + std::max(j, k) * (std::max(j, k) - 1) / 2 + std::min(j, k);
  }
  int size() const { return pair(0, items()); }
  std::vector<int> first{0};
};

// Nodes x terms: column n gives a function's coefficient of He_n / sqrt(n!).
Matrix hermite_weights(const NormalGrid& grid, int terms) {
  Matrix weights(grid.weights.size(), terms);
  weights.col(0) = grid.weights;
  for (int n = 1; n < terms; ++n) {
    weights.col(n) = grid.nodes.col(0).cwiseProduct(weights.col(n - 1));
    if (n > 1) weights.col(n) -= std::sqrt(n - 1) * weights.col(n - 2);
    weights.col(n) /= std::sqrt(n);
  }
  return weights;
}

// In each matrix the first column is the value, and any others are its derivatives in the item's
// overall slope and in its intercepts.
struct Expansion {
  Matrix shares;
  Matrix h;
};

Expansion expand(const Item& item, Vector intercepts, double length, const NormalGrid& grid,
                 const Matrix& hermite, bool derive) {
  constexpr double kStep = 1e-7;
  const int columns = derive ? 2 + item.predictors : 1;
  Matrix shares(item.categories - 1, columns);
  Matrix means(grid.weights.size(), columns);
  for (int c = 0; c < columns; ++c) {
    double& moved = c < 2 ? length : intercepts[item.first + c - 2];
    moved += c > 0 ? kStep : 0;
    const Matrix p = probabilities(item, intercepts, length * grid.nodes.col(0));
    moved -= c > 0 ? kStep : 0;
    shares.col(c) = p.transpose() * grid.weights;
    means.col(c) = p * numbers(item);
    if (c == 0) continue;
    shares.col(c) = (shares.col(c) - shares.col(0)) / kStep;
    means.col(c) = (means.col(c) - means.col(0)) / kStep;
  }
  return {shares, crossprod(hermite, means)};
}

// A margin depends on the slopes and the traits' covariance only through the variances and the
// covariance of its items' predictors.
class Derivatives {
 public:
  Derivatives(const MarginModel& model, const IntMatrix& free, const Vector& lengths,
              Margins& result)
      : model_(model),
        free_(free),
        lengths_(lengths),
        spread_(product(model.slopes, model.covariance)),
        result_(result) {
    result.by_slope.setZero(result.values.size(), model.slopes.size());
    result.by_intercept.setZero(result.values.size(), model.intercepts.size());
    result.by_covariance.setZero(result.values.size(), free.rows());
  }

  // `own` is a row of an Expansion of item j.
  void add_item(int row, int j, const Vector& own) {
    const Item& item = model_.items[j];
    result_.by_intercept.row(row).segment(item.first, item.predictors) = own.tail(item.predictors);
    add_covariance(row, j, j, 0.5 * own[1] / lengths_[j]);
  }

  void add_covariance(int row, int j, int k, double slope) {
    const Matrix& a = model_.slopes;
    for (Eigen::Index d = 0; d < a.cols(); ++d) {
      result_.by_slope(row, d * a.rows() + j) += slope * spread_(k, d);
      result_.by_slope(row, d * a.rows() + k) += slope * spread_(j, d);
    }
    for (Eigen::Index p = 0; p < free_.rows(); ++p) {
      const int r = free_(p, 0);
      const int c = free_(p, 1);
      result_.by_covariance(row, p) +=
          slope * (a(j, r) * a(k, c) + (r == c ? 0 : a(j, c) * a(k, r)));
    }
  }

 private:
  const MarginModel& model_;
  const IntMatrix& free_;
  const Vector& lengths_;
  Matrix spread_;
  Margins& result_;
};

// Points for averaging over the traits, as values of a'theta for each item. They lie along the
// principal axes of the slopes, on a grid for two traits or on a lattice for more.
NormalGrid predictor_points(const MarginModel& model, std::uint64_t seed) {
  const Spectrum traits = spectrum(model.covariance);
  Matrix slopes =
      product(model.slopes, traits.vectors * traits.values.cwiseMax(0).cwiseSqrt().asDiagonal());
  slopes = product(slopes, spectrum(crossprod(slopes, slopes)).vectors);
  NormalGrid points;
  if (slopes.cols() > 2) {
    const int n = slopes.rows() > 40 ? 8192 : 4096;
    points = {lattice_points(n, static_cast<int>(slopes.cols()), seed),
              Vector::Constant(n, 1.0 / n)};
  } else {
    const Vector steepest = slopes.cwiseAbs().colwise().maxCoeff();
    points = normal_grid(steepest.cwiseMax(2.5).cwiseMin(12.5).cwiseInverse(), 7);
  }
  return {tcrossprod(points.nodes, slopes), points.weights};
}

// The mean of the outer products of the margins' means given the traits. Sets `mean` to their mean.
Matrix between_points(const MarginLayout& layout, const Matrix& shares, const Matrix& scores,
                      const Vector& weights, Vector& mean, Runner& runner) {
  constexpr Eigen::Index kChunk = 2048;
  Matrix sum = Matrix::Zero(layout.size(), layout.size());
  mean.setZero(layout.size());
  for (Eigen::Index first = 0; first < weights.size(); first += kChunk) {
    const Eigen::Index rows = std::min(kChunk, weights.size() - first);
    const Vector roots = weights.segment(first, rows).cwiseSqrt();
    const auto own = scores.middleRows(first, rows);
    Matrix margins(rows, layout.size());
    margins.leftCols(layout.singles()) = roots.asDiagonal() * shares.middleRows(first, rows);
    for (int k = 0; k < layout.items(); ++k) {
      for (int j = 0; j < k; ++j)
        margins.col(layout.pair(j, k)) = roots.cwiseProduct(own.col(j)).cwiseProduct(own.col(k));
    }
    sum += gram(margins, runner);
    mean += margins.transpose() * roots;
  }
  return sum;
}

}  // namespace

Margins model_margins(const MarginModel& model, const IntMatrix* free) {
  const MarginLayout layout(model.items);
  const Matrix predictors = tcrossprod(product(model.slopes, model.covariance), model.slopes);
  const Vector lengths = predictors.diagonal().cwiseMax(1e-8).cwiseSqrt();
  const int terms = std::min(500, static_cast<int>(std::ceil(20 + 8 * square(lengths.maxCoeff()))));
  const NormalGrid grid = normal_grid(Vector::Constant(1, 0.5 / std::sqrt(terms)), 10);
  const Matrix hermite = hermite_weights(grid, terms);
  Margins result{Vector(layout.size()), Vector(layout.size() - layout.singles()), {}, {}, {}};
  std::optional<Derivatives> derivatives;
  if (free != nullptr) derivatives.emplace(model, *free, lengths, result);
  std::vector<Expansion> items;
  Vector sds(layout.items());
  for (int k = 0; k < layout.items(); ++k) {
    const Item& item = model.items[k];
    const Expansion& own = items.emplace_back(
        expand(item, model.intercepts, lengths[k], grid, hermite, free != nullptr));
    result.values.segment(layout.first[k], item.categories - 1) = own.shares.col(0);
    sds[k] = std::sqrt(own.shares.col(0).dot(numbers(item).cwiseAbs2()) - square(own.h(0, 0)));
    for (int m = 0; derivatives && m < own.shares.rows(); ++m)
      derivatives->add_item(layout.first[k] + m, k, own.shares.row(m));
    for (int j = 0; j < k; ++j) {
      const int row = layout.pair(j, k);
      const double rho = predictors(j, k) / (lengths[j] * lengths[k]);
      Vector powers = Vector::Ones(terms);
      double by_rho = 0;
      for (int n = 1; n < terms; ++n) {
        powers[n] = std::abs(powers[n - 1]) > 1e-30 ? rho * powers[n - 1] : 0;
        by_rho += n * powers[n - 1] * items[j].h(n, 0) * own.h(n, 0);
      }
      result.values[row] = powers.cwiseProduct(items[j].h.col(0)).dot(own.h.col(0));
      result.correlations[row - layout.singles()] =
          (result.values[row] - items[j].h(0, 0) * own.h(0, 0)) / (sds[j] * sds[k]);
      if (!derivatives) continue;
      derivatives->add_covariance(row, j, k, by_rho / (lengths[j] * lengths[k]));
      for (const int side : {j, k}) {
        Vector slopes =
            items[side].h.transpose() * powers.cwiseProduct(items[j + k - side].h.col(0));
        slopes[1] -= by_rho * rho / lengths[side];
        derivatives->add_item(row, side, slopes);
      }
    }
  }
  return result;
}

// The covariance of the margins' means given the traits, plus their mean covariance given the
// traits, in which only margins that share an item take part.
Matrix margin_covariance(const std::vector<Item>& items, const Matrix& p, const Vector& w,
                         Runner& runner) {
  const MarginLayout layout(items);
  Matrix shares(w.size(), layout.singles());
  Matrix scores(w.size(), layout.items());
  Matrix variances(w.size(), layout.items());
  for (int j = 0; j < layout.items(); ++j) {
    const Matrix own = p.middleCols(layout.first[j] + j + 1, items[j].categories - 1);
    shares.middleCols(layout.first[j], own.cols()) = own;
    scores.col(j) = own * numbers(items[j]);
    variances.col(j) =
        (own * numbers(items[j]).cwiseAbs2() - scores.col(j).cwiseAbs2()).cwiseMax(0);
  }
  Vector mean;
  Matrix covariance = between_points(layout, shares, scores, w, mean, runner);
  for (Eigen::Index c = 0; c < mean.size(); ++c) covariance.col(c) -= mean[c] * mean;
  const Matrix both_vary = gram(w.cwiseSqrt().asDiagonal() * variances, runner);
  for (int j = 0; j < layout.items(); ++j) {
    const int first = layout.first[j];
    const int count = items[j].categories - 1;
    const Matrix among =
        gram(w.cwiseProduct(variances.col(j)).cwiseSqrt().asDiagonal() * scores, runner);
    const Matrix weighted = w.asDiagonal() * shares.middleCols(first, count);
    covariance.block(first, first, count, count) -=
        crossprod(weighted, shares.middleCols(first, count));
    covariance.diagonal().segment(first, count) += weighted.colwise().sum();
    const Matrix with_score = crossprod(
        weighted * numbers(items[j]).asDiagonal() - scores.col(j).asDiagonal() * weighted, scores);
    for (int k = 0; k < layout.items(); ++k) {
      if (k == j) continue;
      const int row = layout.pair(j, k);
      covariance.col(row).segment(first, count) += with_score.col(k);
      covariance.row(row).segment(first, count) += with_score.col(k);
      covariance(row, row) += both_vary(j, k) / 2;
      for (int l = 0; l < layout.items(); ++l) {
        if (l != j) covariance(layout.pair(j, l), row) += among(l, k);
      }
    }
  }
  return covariance;
}

Matrix margin_covariance(const MarginModel& model, Runner& runner) {
  const MarginLayout layout(model.items);
  const NormalGrid points = predictor_points(model, runner.seed());
  Matrix p(points.weights.size(), layout.singles() + layout.items());
  runner.for_each(layout.items(), [&](int j, int /*slot*/) {
    p.middleCols(layout.first[j] + j, model.items[j].categories) =
        trace_item(model.items[j], model.intercepts.data(), points.nodes.col(j)).p;
  });
  return margin_covariance(model.items, p, points.weights, runner);
}

}  // namespace saltus::mirt
