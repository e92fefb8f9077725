#include "core/rank.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/gram.h"

namespace saltus {
namespace {

// The coordinates in the order in which Cholesky's method takes them, the best informed first, and
// how many have `least` information given those before.
std::pair<std::vector<int>, int> pivot_order(const Matrix& information, double least,
                                             Runner& runner) {
  const auto size = static_cast<int>(information.rows());
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  Matrix lower(size, size);
  Vector left = information.diagonal();
  int rank = 0;
  for (; rank < size; ++rank) {
    runner.poll();
    const auto best = std::max_element(order.begin() + rank, order.end(),
                                       [&](int a, int b) { return left[a] < left[b]; });
    std::iter_swap(order.begin() + rank, best);
    const int pivot = order[rank];
    if (!(left[pivot] > least)) break;
    const Vector row = lower.row(pivot).head(rank);
    lower.col(rank) =
        (information.col(pivot) - lower.leftCols(rank) * row) / std::sqrt(left[pivot]);
    left -= lower.col(rank).cwiseAbs2();
  }
  return {order, rank};
}

}  // namespace

// With x = Q (R1 R2) in the order of the pivots, the null space is (-R1^-1 R2, I).
Span column_span(Matrix x, Matrix targets, double tolerance, const std::function<void()>& poll) {
  const auto size = static_cast<int>(x.cols());
  Vector lengths = x.colwise().norm();
  const double noise = size > 0 ? 1e-12 * lengths.maxCoeff() : 0;
  for (int j = 0; j < size; ++j) {
    if (!(lengths[j] > noise)) x.col(j).setZero();
  }
  Vector left = x.colwise().norm();
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  Matrix r = Matrix::Zero(size, size);
  int rank = 0;
  for (; rank < size; ++rank) {
    if (poll) poll();
    const auto worth = [&](int j) { return left[j] > tolerance * lengths[j] ? left[j] : 0; };
    const auto best = std::max_element(order.begin() + rank, order.end(),
                                       [&](int a, int b) { return worth(a) < worth(b); });
    if (worth(*best) == 0) break;
    std::iter_swap(order.begin() + rank, best);
    const Vector q = x.col(order[rank]).normalized();
    for (int at = rank; at < size; ++at) {
      const int j = order[at];
      r(j, rank) = q.dot(x.col(j));
      x.col(j) -= r(j, rank) * q;
      left[j] = x.col(j).norm();
    }
    for (Eigen::Index j = 0; j < targets.cols(); ++j) targets.col(j) -= q.dot(targets.col(j)) * q;
  }
  Matrix sorted(size, rank);
  for (int at = 0; at < size; ++at) sorted.row(at) = r.row(order[at]).head(rank);
  const Matrix mix =
      solve_lower_transposed(sorted.topRows(rank), sorted.bottomRows(size - rank).transpose());
  Span span{
      {order.begin(), order.begin() + rank}, Matrix::Zero(size, size - rank), std::move(targets)};
  for (int at = 0; at < rank; ++at) span.null.row(order[at]) = -mix.row(at);
  for (int at = rank; at < size; ++at) span.null(order[at], at - rank) = 1;
  return span;
}

// With the kept coordinates' information LL', the root is L'^-1. Its columns are directions of one
// SD. Each other coordinate gives a flat direction, in which the kept ones make up for its move.
Inverse invert_information(const Matrix& information, double least, Runner& runner) {
  const auto size = static_cast<int>(information.rows());
  const auto log_volume = [](const Matrix& root) { return root.diagonal().array().log().sum(); };
  Matrix root = whiten(information, Matrix::Identity(size, size), runner).transpose();
  if (size == 0 || (root.size() > 0 && root.squaredNorm() < 1 / least)) {
    return {root, Matrix(size, 0), log_volume(root)};
  }
  const auto [order, rank] = pivot_order(information, least, runner);
  Matrix sorted(rank, size);
  for (int j = 0; j < size; ++j) {
    for (int i = 0; i < rank; ++i) sorted(i, j) = information(order[i], order[j]);
  }
  root = whiten(sorted.leftCols(rank), Matrix::Identity(rank, rank), runner).transpose();
  Matrix directions = Matrix::Identity(size, size);
  directions.topLeftCorner(rank, rank) = root;
  directions.topRightCorner(rank, size - rank) =
      -multiply(root, multiply(root.transpose(), sorted.rightCols(size - rank), runner), runner);
  Matrix placed(size, size);
  int curved = 0;
  int flat = 0;
  for (int j = 0; j < size; ++j) {
    const double excess = directions.col(j).norm() * std::sqrt(least);
    const bool known = j < rank && excess < 1;
    if (!known) directions.col(j) /= excess;
    const int at = known ? curved++ : size - ++flat;
    for (int i = 0; i < size; ++i) placed(order[i], at) = directions(i, j);
  }
  return {placed.leftCols(curved), placed.rightCols(flat), log_volume(directions)};
}

}  // namespace saltus
