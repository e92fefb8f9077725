#ifndef SALTUS_MIRT_GRID_KERNEL_H
#define SALTUS_MIRT_GRID_KERNEL_H

#include <algorithm>
#include <array>
#include <cmath>

#include "core/pack_math.h"

// The likelihoods, posteriors and expected counts of a batch of patterns on a grid.
namespace saltus::mirt {

constexpr int kBatch = 32;          // patterns that share a pass over the tables
constexpr int kTile = 16;           // nodes in a tile: 16 in a line, or 4 by 4
constexpr double kNegligible = 22;  // tiles this far below a pattern's best log weight are skipped

struct alignas(64) Tile {
  std::array<double, kTile> at;
};

// Tables hold a tile for each group of nodes and each row. A row is one joint answer to a bundle
// of items, so a pattern is a short list of rows. The first bundle's rows also carry the prior.
struct Batch {
  const Tile* log_p;
  const Tile* peaks;  // laid out like log_p, with the largest entries of 16 tiles in one
  int tiles;
  int rows;
  const int* pattern_rows;  // patterns x bundles
  int bundles;
  const double* weights;
  int patterns;
  Tile* posterior;  // patterns x tiles; valid where `mass` is positive
  // Patterns x tiles, and a tile's length to spare: turns `posterior` into probabilities, or is 0.
  double* mass;
  double* log_likelihood;
  Tile* counts;  // expected counts to add to, or null
};

// The sum of the rows of `table` that pattern i lists.
template <typename D>
SALTUS_INLINE void add_rows(const Batch& b, int i, const Tile* table, D* sum) {
  constexpr int kPacks = kTile / D::kWidth;
#pragma GCC unroll 8
  for (int p = 0; p < kPacks; ++p) sum[p] = 0.0;
  for (int r = i * b.bundles; r < (i + 1) * b.bundles; ++r) {
    const double* row = table[b.pattern_rows[r]].at.data();
#pragma GCC unroll 8
    for (int p = 0; p < kPacks; ++p) sum[p] += D::load(row + p * D::kWidth);
  }
}

// Stores pattern i's log weights on tile t in `posterior`, and returns the largest.
template <typename D>
SALTUS_INLINE double weigh_tile(const Batch& b, int i, int t) {
  constexpr int kPacks = kTile / D::kWidth;
  const Tile* table = b.log_p + static_cast<std::size_t>(t) * b.rows;
  D sum[kPacks];
  add_rows<D>(b, i, table, sum);
  D top = sum[0];
#pragma GCC unroll 8
  for (int p = 0; p < kPacks; ++p) {
    sum[p].store(b.posterior[i * b.tiles + t].at.data() + p * D::kWidth);
    top = max(top, sum[p]);
  }
  return top.largest();
}

// Leaves in `mass` an upper bound on pattern i's log weights in each tile: the sum of its rows'
// peaks. Returns the bound under which a tile is sure to be negligible.
template <typename D>
SALTUS_INLINE double bound_tiles(const Batch& b, int i) {
  double* bounds = b.mass + i * b.tiles;
  for (int t = 0; t < b.tiles; t += kTile) {
    D sum[kTile / D::kWidth];
    add_rows<D>(b, i, b.peaks + static_cast<std::size_t>(t / kTile) * b.rows, sum);
#pragma GCC unroll 8
    for (int p = 0; p < kTile / D::kWidth; ++p) sum[p].store(bounds + t + p * D::kWidth);
  }
  const auto best = static_cast<int>(std::max_element(bounds, bounds + b.tiles) - bounds);
  return weigh_tile<D>(b, i, best) - kNegligible;
}

// Leaves each pattern's log weights in `posterior`, and the largest of each tile in `mass`.
// A tile that cannot matter keeps its bound instead.
template <typename D>
SALTUS_INLINE void add_log_weights(const Batch& b) {
  std::array<double, kBatch> least;
  for (int i = 0; i < b.patterns; ++i) least[i] = bound_tiles<D>(b, i);
  for (int t = 0; t < b.tiles; ++t) {
    for (int i = 0; i < b.patterns; ++i) {
      double& top = b.mass[i * b.tiles + t];
      if (top > least[i]) top = weigh_tile<D>(b, i, t);
    }
  }
}

template <typename D>
SALTUS_INLINE void normalise(const Batch& b, int i) {
  double* mass = b.mass + i * b.tiles;
  double top = mass[0];
  for (int t = 1; t < b.tiles; ++t) top = mass[t] > top ? mass[t] : top;
  D sum = 0.0;
  for (int t = 0; t < b.tiles; ++t) {
    mass[t] = mass[t] > top - kNegligible ? 1 : 0;
    if (mass[t] == 0) continue;
    double* at = b.posterior[i * b.tiles + t].at.data();
#pragma GCC unroll 8
    for (int q = 0; q < kTile; q += D::kWidth) {
      const D weight = exp(D::load(at + q) - top, -200);
      weight.store(at + q);
      sum += weight;
    }
  }
  const double total = sum.sum();
  const double share = 1 / total;
  for (int t = 0; t < b.tiles; ++t) mass[t] *= share;
  b.log_likelihood[i] = top + std::log(total);
}

template <typename D>
SALTUS_INLINE void add_counts(const Batch& b) {
  constexpr int kPacks = kTile / D::kWidth;
  for (int t = 0; t < b.tiles; ++t) {
    Tile* table = b.counts + static_cast<std::size_t>(t) * b.rows;
    for (int i = 0; i < b.patterns; ++i) {
      const double scale = b.mass[i * b.tiles + t] * b.weights[i];
      if (scale == 0) continue;
      D share[kPacks];
#pragma GCC unroll 8
      for (int p = 0; p < kPacks; ++p) {
        share[p] = scale * D::load(b.posterior[i * b.tiles + t].at.data() + p * D::kWidth);
      }
      const int* end = b.pattern_rows + (i + 1) * b.bundles;
      for (const int* r = end - b.bundles; r < end; ++r) {
        double* row = table[*r].at.data();
#pragma GCC unroll 8
        for (int p = 0; p < kPacks; ++p) {
          share[p].add_to(row + p * D::kWidth);
        }
      }
    }
  }
}

template <typename D>
SALTUS_INLINE void run_batch(const Batch& b) {
  add_log_weights<D>(b);
  for (int i = 0; i < b.patterns; ++i) normalise<D>(b, i);
  if (b.counts != nullptr) add_counts<D>(b);
}

}  // namespace saltus::mirt

#endif
