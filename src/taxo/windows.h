#ifndef SALTUS_TAXO_WINDOWS_H
#define SALTUS_TAXO_WINDOWS_H

#include <cstdint>
#include <vector>

#include "core/rng.h"
#include "taxo/sample.h"

namespace saltus::taxo {

// What a window's covariance matrix of the outputs is reduced to.
enum class WindowStatistic : std::uint8_t { kMeanCovariance, kMeanAbsolute, kEigenvalue };

// MAXCOV and MAXEIG. One pass along the order gives running sums of the outputs and their
// products, and each window is a difference of two of them.
class WindowCurve {
 public:
  WindowCurve(std::vector<Block> windows, bool simd);

  // Adds weight * (mean input, statistic) of each window to x and y. With `orders` = 0 the
  // statistic is that of the covariance matrix averaged exactly over all orders of tied cases.
  // Otherwise the statistic itself is averaged over that many random orders.
  void add(const Sample& sample, const Ordering& ordering, const std::vector<int>& outputs,
           WindowStatistic statistic, int orders, Rng& rng, double weight, double* x, double* y);

  // Where a window's end falls: `share` of the way through `size` tied cases, which lie between
  // the running sums `below` and `above`.
  struct Edge {
    int below;
    int above;
    int size;
    double share;
  };

 private:
  void gather(const Sample& sample, const Ordering& ordering, const std::vector<int>& outputs);
  void place_edges(const Ordering* ties);
  void find_split_blocks(const Ordering& ordering);
  void shuffle_split_blocks(Rng& rng);
  void add_windows(WindowStatistic statistic, double weight, double* x, double* y);

  std::vector<Block> windows_;
  bool simd_;
  std::vector<int> positions_;  // of all window ends, ascending
  std::vector<Block> ends_;     // per window, its two ends as indices into positions_
  int outputs_ = 0;
  int width_ = 0;             // the outputs, the input, and zeros up to a multiple of four
  std::vector<double> rows_;  // cases in order x width
  std::vector<Edge> edges_;
  std::vector<int> stops_;    // the positions at which running sums are kept
  std::vector<double> sums_;  // per stop: width sums, then width x width sums of products
  std::vector<double> moments_;
  std::vector<Block> split_;
};

}  // namespace saltus::taxo

#endif
