// On the grid, the information follows from Louis's identity. With s(theta) the score that a
// pattern would have if its traits were known,
//
//   information = sum over patterns of weight * (E[-ds/dparameters] - Var[s]),
//
// both under the pattern's posterior. The first part needs only the expected counts at each node.
// For the second, s is expanded in functions that are orthonormal under the posterior: Var[s] is
// the sum of the outer products of its coefficients. The scores are smooth, so a few carry it all.

#include "mirt/information.h"

#include <cmath>
#include <map>

#include "core/gram.h"
#include "core/special.h"
#include "mirt/fit.h"

namespace saltus::mirt {
namespace {

// Every `stride`-th pattern from `first`, up to `count` of them.
Data thin(const Data& data, int first, int stride, int count) {
  Data part{data.items, {}, {}};
  for (int i = first; i < data.n_patterns() && part.n_patterns() < count; i += stride) {
    part.codes.insert(part.codes.end(), data.pattern(i), data.pattern(i) + data.n_items());
    part.weights.push_back(data.weights[i] * stride);
  }
  return part;
}

// An item's scores at the nodes of one grid.
class ScoreTables {
 public:
  ScoreTables(const Data& data, const Point& point, const Matrix& nodes, Runner& runner)
      : data_(data), point_(point), nodes_(nodes), tables_(data.n_items()) {
    runner.for_each(data.n_items(), [&](int j, int /*slot*/) {
      const Item& item = data.items[j];
      const Vector u = nodes.transpose() * point.slopes.col(j);
      tables_[j].assign(item.categories, Matrix::Zero(1 + item.intercepts(), u.size()));
      ByCategory counts{};
      for (int k = 0; k < item.categories; counts[k++] = 0) {
        counts[k] = 1;
        for (Eigen::Index q = 0; q < u.size(); ++q) {
          double* score = &tables_[j][k](0, q);
          *score = add_item_gradient(item, point.intercepts.data(), u[q], counts, score + 1);
        }
      }
    });
  }

  // The nodes of `posterior` x the parameters of the answered items, whose `places` in a gradient
  // it also lists. Each row is multiplied by its entry of `roots`.
  Matrix scores(const std::int8_t* y, const NodePosterior& posterior, const Vector& roots,
                std::vector<int>& places) const {
    const int traits = point_.traits();
    places.clear();
    for (int j = 0; j < data_.n_items(); ++j) {
      for (int k = 0; y[j] >= 0 && k < traits; ++k) places.push_back(j * traits + k);
      for (int c = data_.items[j].first; y[j] >= 0 && c < data_.items[j].end(); ++c)
        places.push_back(static_cast<int>(point_.slopes.size()) + c);
    }
    Matrix scaled(roots.size(), traits);
    for (Eigen::Index q = 0; q < roots.size(); ++q)
      scaled.row(q) = roots[q] * nodes_.col(posterior.nodes[q]);
    Matrix result(roots.size(), places.size());
    for (int j = 0, at = 0; j < data_.n_items(); ++j) {
      if (y[j] < 0) continue;
      const Matrix& table = tables_[j][y[j]];
      for (Eigen::Index q = 0; q < roots.size(); ++q) {
        const double* score = &table(0, posterior.nodes[q]);
        for (int k = 0; k < traits; ++k) result(q, at + k) = score[0] * scaled(q, k);
        for (int c = 1; c < table.rows(); ++c) result(q, at + traits + c - 1) = score[c] * roots[q];
      }
      at += traits + data_.items[j].intercepts();
    }
    return result;
  }

 private:
  const Data& data_;
  const Point& point_;
  const Matrix& nodes_;
  std::vector<std::vector<Matrix>> tables_;  // item, category: (u, intercepts) x nodes
};

// Parameters x functions: the coefficients of `scores`, the constant first. With `spread`, each
// further function is the score of which most is left, until a negligible share of the variance is.
Matrix expand_scores(const Matrix& scores, const Vector& roots, bool spread) {
  const Eigen::Index most =
      spread ? std::min({scores.rows(), scores.cols() + 1, Eigen::Index{96}}) : 1;
  Matrix basis(scores.rows(), most);
  Matrix coefficients(scores.cols(), most);
  basis.col(0) = roots;
  coefficients.col(0) = scores.transpose() * roots;
  Vector left = scores.colwise().squaredNorm().transpose() - coefficients.col(0).cwiseAbs2();
  const double enough = 1e-5 * left.sum() + 1e-12;
  Eigen::Index used = 1;
  for (; used < most && left.sum() > enough; ++used) {
    Eigen::Index pivot = 0;
    left.maxCoeff(&pivot);
    const Vector known = coefficients.row(pivot).head(used);
    basis.col(used) = (scores.col(pivot) - basis.leftCols(used) * known).normalized();
    coefficients.col(used) = scores.transpose() * basis.col(used);
    left -= coefficients.col(used).cwiseAbs2();
  }
  return coefficients.leftCols(used);
}

// Calls visit(pattern, places, coefficients) on the workers, and returns the grid's evaluation.
using Visit = std::function<void(int, const std::vector<int>&, const Matrix&)>;

Evaluation expand_patterns(const Data& data, const Point& point, bool spread, const Visit& visit,
                           Runner& runner) {
  const Vector spacing = grid_spacing(data, point);
  const Matrix nodes = grid_nodes(spacing, 0);
  const ScoreTables tables(data, point, nodes, runner);
  Request request;
  request.gradient = request.curvature = spread;
  request.pattern_posterior = [&](int i, const NodePosterior& posterior) {
    const Vector roots =
        Eigen::Map<const Vector>(posterior.weights.data(),
                                 static_cast<Eigen::Index>(posterior.weights.size()))
            .cwiseSqrt()
            .normalized();
    std::vector<int> places;
    const Matrix scores = tables.scores(data.pattern(i), posterior, roots, places);
    visit(i, places, expand_scores(scores, roots, spread));
  };
  return make_grid(data, spacing, 0, runner)->evaluate(point, request);
}

// The second-order expansion of the log-likelihood around one point, as an engine. Differences of
// its gradient, which are cheap, carry the information to the optimiser's coordinates.
class Quadratic : public Engine {
 public:
  Quadratic(const Data& data, const Point& point, Runner& runner)
      : centre_(flatten(point)),
        gradient_(Vector::Zero(point.size())),
        information_(Matrix::Zero(point.size(), point.size())) {
    const int batch = std::max(64, (1 << 21) / point.size());
    for (int first = 0; first < data.n_patterns(); first += batch)
      add(thin(data, first, 1, batch), point, runner);
  }

  Evaluation evaluate(const Point& point, const Request& /*request*/) override {
    Evaluation result;
    result.gradient = gradient_;
    const Vector move = flatten(point) - centre_;
    for (Eigen::Index p = 0; p < move.size(); ++p) {
      if (move[p] != 0) result.gradient -= move[p] * information_.col(p);
    }
    return result;
  }

 private:
  static Vector flatten(const Point& point) {
    Vector values(point.size());
    values << Eigen::Map<const Vector>(point.slopes.data(), point.slopes.size()), point.intercepts;
    return values;
  }

  // Patterns that answered the same items share one product.
  void add(const Data& part, const Point& point, Runner& runner) {
    std::vector<std::vector<int>> places(part.n_patterns());
    std::vector<Matrix> spreads(part.n_patterns());
    const Visit keep = [&](int i, const std::vector<int>& own, const Matrix& coefficients) {
      places[i] = own;
      spreads[i] =
          std::sqrt(part.weights[i]) * coefficients.rightCols(coefficients.cols() - 1).transpose();
    };
    const Evaluation complete = expand_patterns(part, point, true, keep, runner);
    gradient_ += complete.gradient;
    information_ += complete.curvature;
    std::map<std::vector<int>, std::vector<int>> alike;
    for (int i = 0; i < part.n_patterns(); ++i) alike[places[i]].push_back(i);
    for (const auto& [own, patterns] : alike) {
      Eigen::Index rows = 0;
      for (const int i : patterns) rows += spreads[i].rows();
      Matrix stack(rows, own.size());
      for (const int i : patterns)
        stack.middleRows(rows -= spreads[i].rows(), spreads[i].rows()) = spreads[i];
      const Matrix missing = stack.rows() > 100 ? gram(stack, runner) : crossprod(stack, stack);
      for (std::size_t b = 0; b < own.size(); ++b) {
        for (std::size_t a = 0; a < own.size(); ++a) information_(own[a], own[b]) -= missing(a, b);
      }
      runner.poll();
    }
  }

  Vector centre_;
  Vector gradient_;
  Matrix information_;
};

}  // namespace

// Without the grid, the information comes from forward differences of the sampled gradient, with
// the sites held still. Their errors average out over the answers, so many answers need few points.
// Guessing makes the weights uneven, and needs many more. It and small data sets get central
// differences.
Matrix observed_information(const Data& data, const Parameters& parameters, const Vector& x,
                            bool allow_grid, Runner& runner) {
  const Point point = parameters.unpack(x).estimate.point();
  const bool grid = allow_grid && grid_suits(data, point);
  const bool central = data.has_guessing() || data.codes.size() < 15000;
  std::unique_ptr<Engine> engine;
  if (grid) {
    engine = std::make_unique<Quadratic>(data, point, runner);
  } else {
    int pairs = 8;
    while (pairs < 128 && pairs * data.codes.size() < 1000000) pairs *= 2;
    std::unique_ptr<Posterior> posterior = make_posterior(data, point.traits(), runner);
    posterior->reach_tails();
    posterior->sample(point, pairs_by_weight(data, pairs * (data.has_guessing() ? 16 : 1)), 0);
    posterior->evaluate(point, {});
    posterior->freeze();
    engine = std::move(posterior);
  }
  runner.expect((central ? 2 : 1) * x.size() + 1);
  const Objective objective = [&](const Vector& at, Vector& gradient) {
    runner.advance();
    runner.poll();
    return penalised(*engine, parameters, at, &gradient);
  };
  if (grid || central)
    return -hessian(objective, x, grid ? 1e-5 : data.has_guessing() ? 3e-3 : 1e-3);
  return -forward_hessian(objective, x, 2e-4);
}

Matrix pattern_scores(const Data& data, const Parameters& parameters, const Vector& x,
                      bool allow_grid, int pairs, Runner& runner) {
  const Parameters::State state = parameters.unpack(x);
  const Point point = state.estimate.point();
  Matrix scores(data.n_patterns(), x.size());
  Request request;
  request.pattern_gradient = [&](int i, const double* gradient) {
    scores.row(i) = parameters.pull_back(state, gradient);
  };
  if (allow_grid && grid_suits(data, point)) {
    const Visit spread = [&](int i, const std::vector<int>& places, const Matrix& coefficients) {
      Vector gradient = Vector::Zero(point.size());
      for (std::size_t p = 0; p < places.size(); ++p) gradient[places[p]] = coefficients(p, 0);
      request.pattern_gradient(i, gradient.data());
    };
    expand_patterns(data, point, false, spread, runner);
    return scores;
  }
  const std::unique_ptr<Posterior> posterior = make_posterior(data, point.traits(), runner);
  if (pairs > 0) posterior->sample(point, pairs_by_weight(data, pairs), 0);
  posterior->evaluate(point, request);
  return scores;
}

Matrix outer_information(const Data& data, const Parameters& parameters, const Vector& x,
                         bool allow_grid, int stride, int pairs, Runner& runner) {
  constexpr int kBatch = 4096;
  Matrix information = Matrix::Zero(x.size(), x.size());
  for (int first = 0; first < data.n_patterns(); first += kBatch * stride) {
    const Data part = thin(data, first, stride, kBatch);
    Matrix scores = pattern_scores(part, parameters, x, allow_grid, pairs, runner);
    for (int i = 0; i < part.n_patterns(); ++i) scores.row(i) *= std::sqrt(part.weights[i]);
    information += gram(scores, runner);
  }
  return information;
}

}  // namespace saltus::mirt
