#include "taxo/windows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/pack.h"
#include "taxo/factor.h"

namespace saltus::taxo {
namespace {

using Edge = WindowCurve::Edge;

constexpr int kLookAhead = 24;

// Carries the running sums `from` over the rows begin..end-1 into `to`, for the products of
// columns a..a+3 with columns b..b+3.
SALTUS_INLINE void extend_tile(const double* begin, const double* end, int width, int a, int b,
                               const double* from, double* to) {
  const int at = width + a * width + b;
  Pack sum = Pack::load(from + b);
  Pack first = Pack::load(from + at);
  Pack second = Pack::load(from + at + width);
  Pack third = Pack::load(from + at + 2 * width);
  Pack fourth = Pack::load(from + at + 3 * width);
  for (const double* row = begin; row < end; row += width) {
    const Pack values = Pack::load(row + b);
    sum += values;
    first += values * row[a];
    second += values * row[a + 1];
    third += values * row[a + 2];
    fourth += values * row[a + 3];
  }
  sum.store(to + b);
  first.store(to + at);
  second.store(to + at + width);
  third.store(to + at + 2 * width);
  fourth.store(to + at + 3 * width);
}

SALTUS_INLINE void run_sums(const double* rows, int width, const int* stops, int stop_count,
                            double* sums) {
  const std::size_t stride = width * (width + 1);
  std::fill_n(sums, stride, 0.0);
  for (int s = 1; s < stop_count; ++s, sums += stride) {
    const double* begin = rows + static_cast<std::size_t>(stops[s - 1]) * width;
    const double* end = rows + static_cast<std::size_t>(stops[s]) * width;
    for (int a = 0; a < width; a += 4) {
      for (int b = a; b < width; b += 4) extend_tile(begin, end, width, a, b, sums, sums + stride);
    }
  }
}

// Drawing a share f of B tied cases without replacement gives the sums of two columns the
// covariance f (1 - f) B / (B - 1) times the block's centred sum of products.
SALTUS_INLINE double draw_variance(double share, int size) {
  return share * (1 - share) * size / std::max(size - 1, 1);
}

// The means and covariances of one window of n cases, averaged over the orders of tied cases:
// E cov = (E Sxy - (E Sx E Sy + cov(Sx, Sy)) / n) / (n - 1). Laid out like one stop's sums.
SALTUS_INLINE void window_moments(const double* sums, int width, int outputs, const Edge& left,
                                  const Edge& right, int n, double* moments) {
  const std::size_t stride = width * (width + 1);
  const double* l0 = sums + left.below * stride;
  const double* l1 = sums + left.above * stride;
  const double* r0 = sums + right.below * stride;
  const double* r1 = sums + right.above * stride;
  const bool one_block = left.below == right.below && left.above == right.above;
  const double per_case = 1.0 / n;
  const double per_freedom = 1.0 / (n - 1);
  const double left_draw = per_case * draw_variance(one_block ? 0 : left.share, left.size);
  const double right_draw =
      per_case * draw_variance(right.share - (one_block ? left.share : 0), right.size);
  const double left_centre = left_draw / std::max(left.size, 1);
  const double right_centre = right_draw / std::max(right.size, 1);
  for (int b = 0; b < width; b += 4) {
    const Pack in_left = Pack::load(l1 + b) - Pack::load(l0 + b);
    const Pack in_right = Pack::load(r1 + b) - Pack::load(r0 + b);
    const Pack sum =
        Pack::load(r0 + b) - Pack::load(l0 + b) + in_right * right.share - in_left * left.share;
    (sum * per_case).store(moments + b);
    for (int a = 0; a < std::min(outputs - 1, b + 4); ++a) {
      const int at = width + a * width + b;
      const Pack products =
          Pack::load(r0 + at) - Pack::load(l0 + at) +
          (Pack::load(r1 + at) - Pack::load(r0 + at)) * (right.share - right_draw) -
          (Pack::load(l1 + at) - Pack::load(l0 + at)) * (left.share + left_draw);
      const Pack centres =
          in_left * ((l1[a] - l0[a]) * left_centre) + in_right * ((r1[a] - r0[a]) * right_centre);
      ((products + centres - sum * moments[a]) * per_freedom).store(moments + at);
    }
  }
}

// `covariances` holds the pairs a < b at [a * width + b].
SALTUS_INLINE double reduce(const double* covariances, int width, int outputs,
                            WindowStatistic statistic) {
  if (statistic == WindowStatistic::kEigenvalue) {
    return hollow_eigenvalue(covariances, width, outputs);
  }
  double sum = 0;
  for (int a = 0; a < outputs; ++a) {
    for (int b = a + 1; b < outputs; ++b) {
      const double covariance = covariances[a * width + b];
      sum += statistic == WindowStatistic::kMeanAbsolute ? std::abs(covariance) : covariance;
    }
  }
  return sum * (2.0 / (outputs * (outputs - 1)));
}

// All that one pass reads and writes.
struct Pass {
  const double* rows;
  int outputs;
  const std::vector<int>& stops;
  const std::vector<Block>& windows;
  const Block* ends;
  const Edge* edges;
  WindowStatistic statistic;
  double weight;
  double* sums;
  double* moments;
  double* x;
  double* y;
};

SALTUS_INLINE void run_pass(const Pass& pass, int width) {
  run_sums(pass.rows, width, pass.stops.data(), static_cast<int>(pass.stops.size()), pass.sums);
  for (std::size_t w = 0; w < pass.windows.size(); ++w) {
    window_moments(pass.sums, width, pass.outputs, pass.edges[pass.ends[w].begin],
                   pass.edges[pass.ends[w].end], pass.windows[w].size(), pass.moments);
    pass.x[w] += pass.weight * pass.moments[pass.outputs];
    pass.y[w] += pass.weight * reduce(pass.moments + width, width, pass.outputs, pass.statistic);
  }
}

// A constant width lets the compiler drop the loops over tiles in the commonest case.
SALTUS_INLINE void run_pass_of_width(const Pass& pass, int width) {
  if (width == 4) {
    run_pass(pass, 4);
  } else {
    run_pass(pass, width);
  }
}

}  // namespace

WindowCurve::WindowCurve(std::vector<Block> windows, bool simd)
    : windows_(std::move(windows)), simd_(simd) {
  for (const Block& window : windows_) {
    positions_.insert(positions_.end(), {window.begin, window.end});
  }
  std::sort(positions_.begin(), positions_.end());
  positions_.erase(std::unique(positions_.begin(), positions_.end()), positions_.end());
  const auto index = [&](int position) {
    return static_cast<int>(std::lower_bound(positions_.begin(), positions_.end(), position) -
                            positions_.begin());
  };
  for (const Block& window : windows_) ends_.push_back({index(window.begin), index(window.end)});
  edges_.resize(positions_.size());
}

void WindowCurve::add(const Sample& sample, const Ordering& ordering,
                      const std::vector<int>& outputs, WindowStatistic statistic, int orders,
                      Rng& rng, double weight, double* x, double* y) {
  gather(sample, ordering, outputs);
  split_.clear();
  if (orders > 0) find_split_blocks(ordering);
  place_edges(orders > 0 ? nullptr : &ordering);
  const int passes = split_.empty() ? 1 : orders;
  for (int pass = 0; pass < passes; ++pass) {
    shuffle_split_blocks(rng);
    add_windows(statistic, weight / passes, x, y);
  }
}

void WindowCurve::gather(const Sample& sample, const Ordering& ordering,
                         const std::vector<int>& outputs) {
  const int count = outputs_ = static_cast<int>(outputs.size());
  const int width = width_ = padded(count + 1);
  rows_.resize(static_cast<std::size_t>(sample.cases) * width);
  double* to = rows_.data();
  const int n = sample.cases;
  const int* cases = ordering.cases();
  for (int i = 0; i < n; ++i, to += width) {
    // A large sample outgrows the cache, so rows are asked for well before they are read.
    const double* ahead = sample.row(cases[std::min(i + kLookAhead, n - 1)]);
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + sample.indicators / 2);
    __builtin_prefetch(ahead + sample.indicators - 1);
    const double* from = sample.row(cases[i]);
    Pack(0.0).store(to + width - 4);
    for (int j = 0; j < count; ++j) to[j] = from[outputs[j]];
    to[count] = ordering.inputs()[i];
  }
}

// Without `ties`, every case counts as a block of its own.
void WindowCurve::place_edges(const Ordering* ties) {
  stops_.resize(2 * positions_.size() + 2);
  int* stops = stops_.data();
  int last = 0;
  stops[0] = 0;
  for (std::size_t e = 0; e < positions_.size(); ++e) {
    const int position = positions_[e];
    const Block block = ties != nullptr ? ties->split_by(position) : Block{position, position};
    for (const int stop : {block.begin, block.end}) {
      stops[last + 1] = stop;
      last += static_cast<int>(stop > stops[last]);
    }
    const double share = static_cast<double>(position - block.begin) / std::max(block.size(), 1);
    edges_[e] = {last - static_cast<int>(block.size() > 0), last, block.size(), share};
  }
  stops_.resize(last + 1);
}

// Only the order of ties that a window's end parts can change a curve.
void WindowCurve::find_split_blocks(const Ordering& ordering) {
  for (const int position : positions_) {
    const Block block = ordering.split_by(position);
    if (block.size() > 0 && (split_.empty() || split_.back().begin != block.begin)) {
      split_.push_back(block);
    }
  }
}

void WindowCurve::shuffle_split_blocks(Rng& rng) {
  const std::size_t width = width_;
  for (const Block& block : split_) {
    double* first = &rows_[block.begin * width];
    for (int i = block.size() - 1; i > 0; --i) {
      double* row = first + i * width;
      double* other = first + rng.below(i + 1) * width;
      for (std::size_t j = 0; j < width; j += 4) {
        const Pack kept = Pack::load(row + j);
        Pack::load(other + j).store(row + j);
        kept.store(other + j);
      }
    }
  }
}

void WindowCurve::add_windows(WindowStatistic statistic, double weight, double* x, double* y) {
  const std::size_t stride = width_ * (width_ + 1);
  sums_.resize(std::max(sums_.size(), stops_.size() * stride));
  moments_.resize(stride);
  const Pass pass{rows_.data(), outputs_,        stops_,    windows_,
                  ends_.data(), edges_.data(),   statistic, weight,
                  sums_.data(), moments_.data(), x,         y};
  dispatch(simd_, [&] { run_pass_of_width(pass, width_); });
}

}  // namespace saltus::taxo
