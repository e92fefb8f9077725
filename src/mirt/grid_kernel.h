#ifndef SALTUS_MIRT_GRID_KERNEL_H
#define SALTUS_MIRT_GRID_KERNEL_H

#include <algorithm>
#include <array>
#include <cmath>

#include "core/pack_math.h"
#include "mirt/nodes.h"

// The likelihoods, posteriors and expected counts of a batch of patterns on a grid.
namespace saltus::mirt {

constexpr int kBatch = 32;          // patterns that share a pass over the tables
constexpr int kFewTiles = 6;        // so few are not worth bounding
constexpr double kNegligible = 22;  // tiles this far below a pattern's best log weight are skipped
constexpr int kPacks = kTile / Pack::kWidth;

struct alignas(64) Tile {
  Pack at[kPacks];

  SALTUS_INLINE double* values() { return values_of(at); }
  SALTUS_INLINE const double* values() const { return values_of(at); }
  SALTUS_INLINE void clear() { at[0] = at[1] = at[2] = at[3] = 0.0; }
  SALTUS_INLINE void add(const Tile& other) {
#pragma GCC unroll 4
    for (int p = 0; p < kPacks; ++p) at[p] += other.at[p];
  }
  SALTUS_INLINE void add_product(const Tile& a, const Tile& b) {
#pragma GCC unroll 4
    for (int p = 0; p < kPacks; ++p) at[p] += a.at[p] * b.at[p];
  }
  SALTUS_INLINE double dot(const Tile& b) const {
    return ((at[0] * b.at[0] + at[1] * b.at[1]) + (at[2] * b.at[2] + at[3] * b.at[3])).sum();
  }
  SALTUS_INLINE double sum() const { return ((at[0] + at[1]) + (at[2] + at[3])).sum(); }
  SALTUS_INLINE double largest() const {
    return max(max(at[0], at[1]), max(at[2], at[3])).largest();
  }
};

// Tables hold a tile for each group of nodes and each row of sample.h.
struct Batch {
  const Tile* log_p;
  const Tile* peaks;  // laid out like log_p, with the largest entries of 16 tiles in one
  int tiles;          // of all classes, class by class
  int rows;
  const int* starts;  // of each pattern in `pattern_rows`, and after the last
  const int* pattern_rows;
  const double* weights;
  int patterns;
  int classes;
  int shifted;          // traits whose prior mean differs between patterns
  const Tile* axes;     // a class's tiles x those traits
  const double* tilts;  // patterns x classes x (1 + shifted): c and m of c + m'z; or null
  Tile* posterior;      // patterns x tiles; valid where `mass` is positive
  // Patterns x tiles, and a tile's length to spare: turns `posterior` into probabilities, or is 0.
  double* mass;
  double* log_likelihood;
  Tile* counts;     // expected counts to add to, or null
  double* moments;  // laid out like `tilts`: the posterior sums of 1 and z; or null

  SALTUS_INLINE int tilt_at(int i, int c) const { return (i * classes + c) * (1 + shifted); }
};

// The sum of the prior's row of `table` and those that pattern i lists.
template <typename D>
SALTUS_INLINE void add_rows(const Batch& b, int i, const Tile* table, D* sum) {
  constexpr int kParts = kTile / D::kWidth;
#pragma GCC unroll 8
  for (int p = 0; p < kParts; ++p) sum[p] = D::load(table->values() + p * D::kWidth);
  for (int r = b.starts[i]; r < b.starts[i + 1]; ++r) {
    const double* row = table[b.pattern_rows[r]].values();
#pragma GCC unroll 8
    for (int p = 0; p < kParts; ++p) sum[p] += D::load(row + p * D::kWidth);
  }
}

// Stores pattern i's log weights on tile t, the `own`-th of class c, in `posterior`, and returns
// the largest.
template <typename D>
SALTUS_INLINE double weigh_tile(const Batch& b, int i, int t, int c, int own) {
  constexpr int kParts = kTile / D::kWidth;
  D sum[kParts];
  add_rows<D>(b, i, b.log_p + static_cast<std::size_t>(t) * b.rows, sum);
  if (b.tilts != nullptr) {
    const double* tilt = b.tilts + b.tilt_at(i, c);
#pragma GCC unroll 8
    for (int p = 0; p < kParts; ++p) sum[p] += *tilt;
    for (int k = 0; k < b.shifted; ++k) {
      const double* z = b.axes[own * b.shifted + k].values();
#pragma GCC unroll 8
      for (int p = 0; p < kParts; ++p) sum[p] += tilt[1 + k] * D::load(z + p * D::kWidth);
    }
  }
  D top = sum[0];
#pragma GCC unroll 8
  for (int p = 0; p < kParts; ++p) {
    sum[p].store(b.posterior[i * b.tiles + t].values() + p * D::kWidth);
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
  const int each = b.tiles / b.classes;
  // A tile's first node is its lowest along every trait, and its last the highest.
  for (int c = 0; b.tilts != nullptr && c < b.classes; ++c) {
    const double* tilt = b.tilts + b.tilt_at(i, c);
    for (int t = 0; t < each; ++t) {
      double most = *tilt;
      for (int k = 0; k < b.shifted; ++k)
        most += tilt[1 + k] * b.axes[t * b.shifted + k].values()[tilt[1 + k] > 0 ? kTile - 1 : 0];
      bounds[c * each + t] += most;
    }
  }
  const auto best = static_cast<int>(std::max_element(bounds, bounds + b.tiles) - bounds);
  return weigh_tile<D>(b, i, best, best / each, best % each) - kNegligible;
}

// Leaves each pattern's log weights in `posterior`, and the largest of each tile in `mass`.
// A tile that cannot matter keeps its bound instead.
template <typename D>
SALTUS_INLINE void add_log_weights(const Batch& b) {
  const bool bounded = b.tiles > kFewTiles;
  const int each = b.tiles / b.classes;
  std::array<double, kBatch> least;
  for (int i = 0; bounded && i < b.patterns; ++i) least[i] = bound_tiles<D>(b, i);
  for (int t = 0; t < b.tiles; ++t) {
    const int c = t / each;
    for (int i = 0; i < b.patterns; ++i) {
      double& top = b.mass[i * b.tiles + t];
      if (!bounded || top > least[i]) top = weigh_tile<D>(b, i, t, c, t - c * each);
    }
  }
}

// L_i = sum_q exp(l_iq) over pattern i's log weights l_iq, and its posterior is exp(l_iq) / L_i.
template <typename D>
SALTUS_INLINE void normalise(const Batch& b, int i) {
  double* mass = b.mass + i * b.tiles;
  double top = mass[0];
  for (int t = 1; t < b.tiles; ++t) top = mass[t] > top ? mass[t] : top;
  D sum = 0.0;
  for (int t = 0; t < b.tiles; ++t) {
    mass[t] = mass[t] > top - kNegligible ? 1 : 0;
    if (mass[t] == 0) continue;
    double* at = b.posterior[i * b.tiles + t].values();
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

// counts[r, q] += w_i posterior_iq, for each row r that pattern i lists.
template <typename D>
SALTUS_INLINE void add_counts(const Batch& b) {
  constexpr int kParts = kTile / D::kWidth;
  for (int t = 0; t < b.tiles; ++t) {
    Tile* table = b.counts + static_cast<std::size_t>(t) * b.rows;
    for (int i = 0; i < b.patterns; ++i) {
      const double scale = b.mass[i * b.tiles + t] * b.weights[i];
      if (scale == 0) continue;
      D share[kParts];
#pragma GCC unroll 8
      for (int p = 0; p < kParts; ++p) {
        share[p] = scale * D::load(b.posterior[i * b.tiles + t].values() + p * D::kWidth);
      }
      const int* end = b.pattern_rows + b.starts[i + 1];
      for (const int* r = b.pattern_rows + b.starts[i]; r < end; ++r) {
        double* row = table[*r].values();
#pragma GCC unroll 8
        for (int p = 0; p < kParts; ++p) share[p].add_to(row + p * D::kWidth);
      }
    }
  }
}

// By class, sum_q posterior_iq and sum_q posterior_iq z_qk.
SALTUS_INLINE void write_moments(const Batch& b, int i) {
  const int each = b.tiles / b.classes;
  for (int c = 0; c < b.classes; ++c) {
    double* to = b.moments + b.tilt_at(i, c);
    for (int k = 0; k <= b.shifted; ++k) {
      double sum = 0;
      for (int t = 0, at = i * b.tiles + c * each; t < each; ++t, ++at) {
        if (b.mass[at] == 0) continue;
        const Tile& weights = b.posterior[at];
        sum += b.mass[at] * (k == 0 ? weights.sum() : weights.dot(b.axes[t * b.shifted + k - 1]));
      }
      to[k] = sum;
    }
  }
}

template <typename D>
SALTUS_INLINE void run_batch(const Batch& b) {
  add_log_weights<D>(b);
  for (int i = 0; i < b.patterns; ++i) normalise<D>(b, i);
  for (int i = 0; b.moments != nullptr && i < b.patterns; ++i) write_moments(b, i);
  if (b.counts != nullptr) add_counts<D>(b);
}

// After run_batch(), of a function with these `values` at the nodes.
inline double posterior_mean(const Batch& b, int i, const double* values) {
  double mean = 0;
  for (int t = 0, at = i * b.tiles; t < b.tiles; ++t, ++at) {
    for (int q = 0; b.mass[at] > 0 && q < kTile; ++q)
      mean += b.mass[at] * b.posterior[at].values()[q] * values[t * kTile + q];
  }
  return mean;
}

}  // namespace saltus::mirt

#endif
