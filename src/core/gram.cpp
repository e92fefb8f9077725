#include "core/gram.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/pack.h"

namespace saltus {
namespace {

constexpr int kSide = 3;     // the kernel's nine sums and their inputs fill the registers
constexpr int kDepth = 256;  // rows of X in one pass, so that its columns stay in the cache
constexpr int kPanel = 12;   // columns of the result in one task

using Columns = std::array<const double*, kSide>;
using Sums = std::array<double, kSide * kSide>;

// out[r, c] = sum_i a_r[i] b_c[i], for kSide columns of each.
template <typename D>
SALTUS_INLINE void products(const Columns& a, const Columns& b, int n, Sums& out) {
  D sum[kSide * kSide];
#pragma GCC unroll 9
  for (int e = 0; e < kSide * kSide; ++e) sum[e] = 0.0;
  int i = 0;
  for (; i + D::kWidth <= n; i += D::kWidth) {
    const D right[kSide] = {D::load(b[0] + i), D::load(b[1] + i), D::load(b[2] + i)};
#pragma GCC unroll 9
    for (int e = 0; e < kSide * kSide; ++e) sum[e] += D::load(a[e / kSide] + i) * right[e % kSide];
  }
#pragma GCC unroll 9
  for (int e = 0; e < kSide * kSide; ++e) out[e] = sum[e].sum();
  for (; i < n; ++i) {
    for (int e = 0; e < kSide * kSide; ++e) out[e] += a[e / kSide][i] * b[e % kSide][i];
  }
}

template <typename D>
void run_products(const Columns& a, const Columns& b, int n, Sums& out) {
  run_as<D>([&] { products<D>(a, b, n, out); });
}

// Cholesky's method in place, a panel of columns at a time. Rows X' below the square end as
// X' L'^-1.
bool factorise(Matrix& work, Runner& runner) {
  constexpr int kStrip = 96;
  const auto n = static_cast<int>(work.cols());
  const auto rows = static_cast<int>(work.rows());
  for (int first = 0; first < n; first += kStrip) {
    const int width = std::min(kStrip, n - first);
    const Matrix earlier = work.block(first, 0, width, first);
    auto corner = work.block(first, first, width, width);
    Matrix lower;
    if (!cholesky(corner - tcrossprod(earlier, earlier), lower)) return false;
    corner = lower;
    runner.for_each((rows - first - width + kStrip - 1) / kStrip, [&](int strip, int) {
      const int row = first + width + strip * kStrip;
      const int height = std::min(kStrip, rows - row);
      auto panel = work.block(row, first, height, width);
      const Matrix left =
          panel.transpose() - tcrossprod(earlier, work.block(row, 0, height, first));
      panel = solve_lower(lower, left).transpose();
    });
  }
  return true;
}

}  // namespace

Matrix pair_sums(const Eigen::Map<const Matrix>& y, const Vector& weights, Runner& runner) {
  const auto size = static_cast<int>(y.cols());
  Packs sums(static_cast<std::size_t>(size) * size, 0.0);
  std::vector<int> columns(size);
  Packs own(size);
  for (Eigen::Index i = 0; i < y.rows(); ++i) {
    int count = 0;
    for (int j = 0; j < size; ++j) {
      columns[count] = j;
      count += std::isnan(y(i, j)) ? 0 : 1;
    }
    const double* row = y.data() + i;
    const double weight = weights[i];
    dispatch(runner.simd(), [&] {
      for (int a = 0; a < count; ++a) {
        const double value = row[columns[a] * y.rows()];
        own[a] = weight * Pack(1, value, value * value, value);
      }
      for (int b = 0; b < count; ++b) {
        const Pack other(1, 1, 1, row[columns[b] * y.rows()]);
        Pack* to = &sums[static_cast<std::size_t>(columns[b]) * size];
        for (int a = 0; a < count; ++a) to[columns[a]] += own[a] * other;
      }
    });
    if (i % 64 == 0) runner.poll();
  }
  Matrix result(size, Pack::kWidth * size);
  for (Eigen::Index at = 0; at < result.size(); ++at)
    result(at) = sums[at % sums.size()].v[at / sums.size()];
  return result;
}

Matrix gram(const Eigen::Ref<const Matrix>& x, Runner& runner) {
  const auto rows = static_cast<int>(x.rows());
  const auto size = static_cast<int>(x.cols());
  const auto kernel = runner.simd() ? run_products<Pack> : run_products<Simd<double, 2>>;
  // Each pass works on a copy of its rows, whose columns cannot collide in the cache. Its margin of
  // zeros lands in a margin of the result.
  Matrix slab = Matrix::Zero(kDepth + 8, size + kSide);
  Matrix sums = Matrix::Zero(size + kSide, size + kSide);
  const auto columns = [&](int first) {
    return Columns{&slab(0, first), &slab(0, first + 1), &slab(0, first + 2)};
  };
  for (int row = 0; row < rows; row += kDepth) {
    const int depth = std::min(kDepth, rows - row);
    slab.topLeftCorner(depth, size) = x.middleRows(row, depth);
    runner.for_each((size + kPanel - 1) / kPanel, [&](int panel, int) {
      const int end = std::min(size, (panel + 1) * kPanel);
      Sums out;
      for (int r = panel * kPanel; r < size; r += kSide) {
        for (int c = panel * kPanel; c < end && c <= r; c += kSide) {
          kernel(columns(r), columns(c), depth, out);
          for (int e = 0; e < kSide * kSide; ++e) sums(r + e / kSide, c + e % kSide) += out[e];
        }
      }
    });
  }
  return sums.topLeftCorner(size, size).selfadjointView<Eigen::Lower>();
}

Matrix multiply(const Matrix& a, const Matrix& b, Runner& runner) {
  constexpr Eigen::Index kRows = 64;
  const bool sparse = 8 * (a.array() != 0).count() < a.size();
  const Matrix rows_of_b = sparse ? b.transpose() : Matrix();
  Matrix result(a.rows(), b.cols());
  runner.for_each(static_cast<int>((a.rows() + kRows - 1) / kRows), [&](int task, int) {
    const Matrix strip = a.middleRows(task * kRows, std::min(kRows, a.rows() - task * kRows));
    Matrix sums =
        sparse ? Matrix::Zero(b.cols(), strip.rows()) : Matrix(product(strip, b).transpose());
    for (Eigen::Index at = 0; sparse && at < strip.size(); ++at) {
      if (strip(at) != 0)
        sums.col(at % strip.rows()) += strip(at) * rows_of_b.col(at / strip.rows());
    }
    result.middleRows(task * kRows, strip.rows()) = sums.transpose();
  });
  return result;
}

bool cholesky(const Matrix& symmetric, Matrix& lower, Runner& runner) {
  Matrix work = symmetric;
  if (!factorise(work, runner)) return false;
  lower = work.triangularView<Eigen::Lower>();
  return true;
}

Matrix whiten(const Matrix& covariance, const Matrix& x, Runner& runner) {
  Matrix work(covariance.rows() + x.cols(), covariance.cols());
  work << covariance, x.transpose();
  return factorise(work, runner) ? Matrix(work.bottomRows(x.cols()).transpose()) : Matrix();
}

}  // namespace saltus
