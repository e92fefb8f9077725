#include "taxo/sample.h"

#include <algorithm>
#include <utility>

namespace saltus::taxo {
namespace {

// Sums of z-scores that differ by less than this were parted by rounding alone.
constexpr double kTieTolerance = 1e-10;

// Buckets up to this size are left to the closing insertion sort.
constexpr int kSmallBucket = 32;

}  // namespace

Sample make_sample(const double* columns, int cases, int indicators) {
  const std::size_t size = static_cast<std::size_t>(cases) * indicators;
  Sample sample{cases, indicators, std::vector<double>(size), std::vector<int>(size), {}};
  std::vector<std::pair<double, int>> sorted(cases);
  for (int j = 0; j < indicators; ++j, columns += cases) {
    for (int i = 0; i < cases; ++i) {
      sample.row(i)[j] = columns[i];
      sorted[i] = {columns[i], i};
    }
    std::sort(sorted.begin(), sorted.end());
    int level = 0;
    for (int i = 0; i < cases; ++i) {
      if (i > 0 && sorted[i].first > sorted[i - 1].first) ++level;
      sample.column_levels(j)[sorted[i].second] = level;
    }
    sample.level_count.push_back(level + 1);
  }
  return sample;
}

void Ordering::sort(const Sample& sample, const std::vector<int>& inputs) {
  cases_.resize(sample.cases);
  inputs_.resize(sample.cases);
  blocks_.resize(sample.cases);
  if (inputs.size() == 1) {
    sort_by_level(sample, inputs[0]);
  } else {
    sort_by_sum(sample, inputs);
  }
}

// A stable counting sort, which leaves the first position of each key in starts_.
void Ordering::count_into_order(const int* keys, int key_count) {
  const int n = static_cast<int>(cases_.size());
  starts_.assign(key_count + 2, 0);
  int* next = starts_.data() + 1;
  for (int i = 0; i < n; ++i) ++next[keys[i] + 1];
  for (int key = 0, total = 0; key <= key_count; ++key) next[key] = total += next[key];
  for (int i = 0; i < n; ++i) cases_[next[keys[i]]++] = i;
}

void Ordering::sort_by_level(const Sample& sample, int input) {
  const int* levels = sample.column_levels(input);
  const double* values = sample.values.data() + input;
  const std::size_t stride = sample.indicators;
  count_into_order(levels, sample.level_count[input]);
  for (int i = 0, n = sample.cases; i < n; ++i) {
    blocks_[i] = levels[cases_[i]];
    inputs_[i] = values[cases_[i] * stride];
  }
}

// Counting into buckets of equal width leaves the sums nearly sorted.
void Ordering::sort_by_sum(const Sample& sample, const std::vector<int>& inputs) {
  const int n = sample.cases;
  sums_.resize(n);
  buckets_.resize(n);
  double low = 0;
  double high = 0;
  for (int i = 0; i < n; ++i) {
    const double* row = sample.row(i);
    double sum = 0;
    for (const int j : inputs) sum += row[j];
    sums_[i] = sum;
    low = std::min(low, sum);
    high = std::max(high, sum);
  }
  const int bucket_count = 4 * n;
  const double scale = (bucket_count - 1) / (high - low + kTieTolerance);
  for (int i = 0; i < n; ++i) buckets_[i] = static_cast<int>((sums_[i] - low) * scale);
  count_into_order(buckets_.data(), bucket_count);
  for (int i = 0; i + kSmallBucket < n; ++i) {
    const int bucket = buckets_[cases_[i]];
    if (bucket != buckets_[cases_[i + kSmallBucket]]) continue;
    std::stable_sort(cases_.begin() + i, cases_.begin() + starts_[bucket + 1],
                     [&](int a, int b) { return sums_[a] < sums_[b]; });
    i = starts_[bucket + 1] - 1;
  }
  for (int i = 0; i < n; ++i) {
    const int moved = cases_[i];
    const double sum = sums_[moved];
    int at = i;
    for (; at > 0 && inputs_[at - 1] > sum; --at) {
      inputs_[at] = inputs_[at - 1];
      cases_[at] = cases_[at - 1];
    }
    inputs_[at] = sum;
    cases_[at] = moved;
  }
  find_ties();
}

// Numbers the blocks of tied sums, and gives all sums of a block one value.
void Ordering::find_ties() {
  const int n = static_cast<int>(cases_.size());
  int block = 0;
  blocks_[0] = 0;
  for (int i = 1; i < n; ++i) {
    starts_[block + 1] = i;
    block += static_cast<int>(inputs_[i] - inputs_[i - 1] > kTieTolerance);
    blocks_[i] = block;
  }
  starts_[block + 1] = n;
  for (int i = 0; i < n; ++i) inputs_[i] = inputs_[starts_[blocks_[i]]];
}

}  // namespace saltus::taxo
