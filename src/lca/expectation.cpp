#include "lca/expectation.h"

#include <algorithm>
#include <cmath>

#include "core/pack_math.h"
#include "core/special.h"

// A pattern's joint probability with each class is a product of one table entry per bundle of
// items. Its posterior is added to the same entries of a table of sums, which is then collapsed to
// counts by item. Where products would underflow, the tables hold logarithms instead.
namespace saltus::lca {
namespace {

constexpr int kBlock = 64;
constexpr double kSmallest = 1e-280;

struct Pass {
  const Patterns& data;
  const ByClass& source;
  ByClass& count;
  int classes;
  double* tables;
  double* sums;
  double* joint;  // kBlock x stride
  Posterior* posterior;
};

template <bool kLog>
SALTUS_INLINE Pack combine(const Pack& a, const Pack& b) {
  return kLog ? a + b : a * b;
}

// Each item multiplies the table's length by its radix. A missing answer leaves entries as they
// are.
template <bool kLog>
SALTUS_INLINE void fill_table(const Pass& pass, const Bundle& bundle, double* table) {
  const int stride = pass.source.stride;
  std::fill_n(table, stride, kLog ? 0.0 : 1.0);
  int length = stride;
  for (int j = bundle.first_item; j < bundle.end_item; ++j) {
    const Item item = pass.data.items[j];
    if (item.radix > item.categories) std::copy_n(table, length, table + item.categories * length);
    for (int m = item.categories - 1; m >= 0; --m) {
      for (int t = 0; t < stride; t += Pack::kWidth) {
        const Pack factor = Pack::load(pass.source.cell(item.first_cell + m) + t);
        for (int at = t; at < length; at += stride) {
          combine<kLog>(Pack::load(table + at), factor).store(table + m * length + at);
        }
      }
    }
    length *= item.radix;
  }
}

// Sums out the items from last to first, which leaves the class totals in the first entry.
SALTUS_INLINE void collapse_sums(const Pass& pass, const Bundle& bundle, double* sums) {
  const int stride = pass.source.stride;
  int length = bundle.size * stride;
  for (int j = bundle.end_item - 1; j >= bundle.first_item; --j) {
    const Item item = pass.data.items[j];
    length /= item.radix;
    for (int m = 0; m < item.radix; ++m) {
      for (int t = 0; t < stride; t += Pack::kWidth) {
        Pack total = {};
        for (int at = t; at < length; at += stride) {
          const Pack part = Pack::load(sums + m * length + at);
          total += part;
          if (m > 0) part.add_to(sums + at);
        }
        if (m < item.categories) total.store(pass.count.cell(item.first_cell + m) + t);
      }
    }
  }
}

// Joint probabilities of `size` patterns from `first`, for kPacks * 4 classes from class `t`.
// Their sums over classes are added to `density`.
template <bool kLog, int kPacks>
SALTUS_INLINE void gather(const Pass& pass, std::size_t stride, int t, int first, int size,
                          double* density) {
  const std::size_t bundles = pass.data.bundles.size();
  const std::size_t step = pass.data.bundle_stride * stride;
  const std::uint8_t* code = &pass.data.bundled[first * bundles];
  const int* row = pass.data.row.empty() ? nullptr : &pass.data.row[first];
  const double* priors = pass.source.rows.data() + t;
  const double* tables = pass.tables + t;
  double* joint = pass.joint + t;
  for (int i = 0; i < size; ++i, code += bundles, joint += stride) {
    const double* prior = row != nullptr ? priors + row[i] * stride : priors;
    Pack low = Pack::load(prior);
    Pack high = {};
    if (kPacks == 2) high = Pack::load(prior + Pack::kWidth);
#pragma GCC unroll 4
    for (std::size_t g = 0; g < bundles; ++g) {
      const double* entry = tables + g * step + code[g] * stride;
      low = combine<kLog>(low, Pack::load(entry));
      if (kPacks == 2) high = combine<kLog>(high, Pack::load(entry + Pack::kWidth));
    }
    low.store(joint);
    if (kPacks == 2) {
      high.store(joint + Pack::kWidth);
      low += high;
    }
    density[i] += low.sum();
  }
}

template <int kPacks>
SALTUS_INLINE void add_to(double* entry, const Pack& low, const Pack& high) {
  low.add_to(entry);
  if (kPacks == 2) high.add_to(entry + Pack::kWidth);
}

// Adds scale * joint to the sums, for the same patterns and classes as gather().
template <int kPacks>
SALTUS_INLINE void scatter(const Pass& pass, std::size_t stride, int t, int first, int size,
                           const double* scale) {
  const std::size_t bundles = pass.data.bundles.size();
  const std::size_t step = pass.data.bundle_stride * stride;
  const std::uint8_t* code = &pass.data.bundled[first * bundles];
  const int* row = pass.data.row.empty() ? nullptr : &pass.data.row[first];
  double* totals = pass.count.rows.data() + t;
  double* sums = pass.sums + t;
  const double* joint = pass.joint + t;
  for (int i = 0; i < size; ++i, code += bundles, joint += stride) {
    const Pack low = Pack::load(joint) * scale[i];
    const Pack high = Pack::load(joint + (kPacks - 1) * Pack::kWidth) * scale[i];
    if (row != nullptr) add_to<kPacks>(totals + row[i] * stride, low, high);
#pragma GCC unroll 4
    for (std::size_t g = 0; g < bundles; ++g) {
      add_to<kPacks>(sums + g * step + code[g] * stride, low, high);
    }
  }
}

void record(const Pass& pass, int first, int size, const double* density, const double* shift) {
  for (int i = 0; i < size; ++i) {
    const std::size_t pattern = first + i;
    pass.posterior->log_likelihood[pattern] = std::log(density[i]) + shift[i];
    for (int t = 0; t < pass.classes; ++t) {
      pass.posterior->probability[pattern * pass.classes + t] =
          pass.joint[i * pass.source.stride + t] / density[i];
    }
  }
}

// Adds one block's log-likelihood to `total`, and 1 / density to `rarity`. kStride is the padded
// number of classes where it is known at compile time, and otherwise 0.
template <bool kLog, int kStride>
SALTUS_INLINE void run_block(const Pass& pass, int first, Pack& total, Pack& rarity) {
  constexpr int kPacks = kStride == 2 * Pack::kWidth ? 2 : 1;
  const int stride = kStride > 0 ? kStride : pass.source.stride;
  const int size = std::min(kBlock, pass.data.count - first);
  double density[kBlock] = {};
  double scale[kBlock];
  double shift[kBlock];
  std::copy_n(&pass.data.weight[first], size, scale);
  for (int t = 0; t < stride; t += kPacks * Pack::kWidth) {
    gather<kLog, kPacks>(pass, stride, t, first, size, density);
  }
  if (kLog) {
    for (int i = 0; i < size; ++i) {
      shift[i] = softmax(pass.joint + i * stride, pass.classes);
      density[i] = 1;
      total.v[0] += scale[i] * shift[i];
    }
  } else {
    for (int i = size; i < padded(size); ++i) {
      density[i] = 1;
      scale[i] = 0;
    }
    for (int i = 0; i < size; i += Pack::kWidth) {
      const Pack inverse = 1.0 / Pack::load(density + i);
      total += Pack::load(scale + i) * log(Pack::load(density + i));
      (Pack::load(scale + i) * inverse).store(scale + i);
      rarity += inverse;
    }
  }
  if (pass.posterior != nullptr) {
    if (!kLog) std::fill_n(shift, size, 0.0);
    record(pass, first, size, density, shift);
  }
  for (int t = 0; t < stride; t += kPacks * Pack::kWidth) {
    scatter<kPacks>(pass, stride, t, first, size, scale);
  }
}

// The log-likelihood, or NaN if a product came near underflow.
template <bool kLog, int kStride>
SALTUS_INLINE double run_pass(const Pass& pass) {
  const std::vector<Bundle>& bundles = pass.data.bundles;
  const std::size_t step = pass.data.bundle_stride * pass.source.stride;
  for (std::size_t g = 0; g < bundles.size(); ++g) {
    fill_table<kLog>(pass, bundles[g], pass.tables + g * step);
  }
  std::fill_n(pass.sums, bundles.size() * step, 0.0);
  std::fill(pass.count.rows.begin(), pass.count.rows.end(), 0.0);
  double log_likelihood = 0;
  for (int first = 0; first < pass.data.count; first += kBlock) {
    Pack total = {};
    Pack rarity = {};
    run_block<kLog, kStride>(pass, first, total, rarity);
    if (!(rarity.sum() < 1 / kSmallest)) return std::nan("");
    log_likelihood += total.sum();
  }
  for (std::size_t g = 0; g < bundles.size(); ++g) {
    collapse_sums(pass, bundles[g], pass.sums + g * step);
  }
  if (pass.data.row.empty()) std::copy_n(pass.sums, pass.source.stride, pass.count.rows.data());
  return log_likelihood;
}

SALTUS_INLINE double run_any(const Pass& pass, bool in_logs) {
  if (in_logs) return run_pass<true, 0>(pass);
  if (pass.source.stride == Pack::kWidth) return run_pass<false, Pack::kWidth>(pass);
  if (pass.source.stride == 2 * Pack::kWidth) return run_pass<false, 2 * Pack::kWidth>(pass);
  return run_pass<false, 0>(pass);
}

bool is_long_test(const Patterns& data) {
  double log_patterns = 0;
  for (const Item& item : data.items) log_patterns += std::log(item.categories);
  return log_patterns > -0.5 * std::log(kSmallest);
}

}  // namespace

Expectation::Expectation(const Patterns& data, int classes, bool simd)
    : probability(data, classes),
      log_probability(data, classes),
      count(data, classes),
      data_(data),
      classes_(classes),
      simd_(simd),
      long_test_(is_long_test(data)),
      tables_(data.bundles.size() * data.bundle_stride * count.stride),
      sums_(data.bundles.size() * data.bundle_stride * count.stride),
      joint_(kBlock * count.stride) {}

double Expectation::run(Posterior* posterior) {
  if (posterior != nullptr) {
    posterior->probability.resize(static_cast<std::size_t>(data_.count) * classes_);
    posterior->log_likelihood.resize(data_.count);
  }
  const auto attempt = [&](bool in_logs) {
    const ByClass& source = in_logs ? log_probability : probability;
    const Pass pass{data_,          source,       count,         classes_,
                    tables_.data(), sums_.data(), joint_.data(), posterior};
    return dispatch(simd_, [&] { return run_any(pass, in_logs); });
  };
  const double value = attempt(long_test_);
  return std::isnan(value) ? attempt(true) : value;
}

}  // namespace saltus::lca
