#ifndef SALTUS_TAXO_SAMPLE_H
#define SALTUS_TAXO_SAMPLE_H

#include <cstddef>
#include <vector>

namespace saltus::taxo {

// One data set, empirical or drawn. A comparison sample holds only values that the empirical data
// hold, so both number a value by its rank among those: its level. Sorting is then counting.
struct Sample {
  int cases = 0;
  int indicators = 0;
  std::vector<double> values;    // case by case
  std::vector<int> levels;       // indicator by indicator
  std::vector<int> level_count;  // per indicator

  const double* row(int i) const { return &values[static_cast<std::size_t>(i) * indicators]; }
  double* row(int i) { return &values[static_cast<std::size_t>(i) * indicators]; }
  const int* column_levels(int j) const { return &levels[static_cast<std::size_t>(j) * cases]; }
  int* column_levels(int j) { return &levels[static_cast<std::size_t>(j) * cases]; }
};

// `columns` is a column-major matrix.
Sample make_sample(const double* columns, int cases, int indicators);

// The positions begin..end-1 of a sorted order.
struct Block {
  int begin;
  int end;
  int size() const { return end - begin; }
};

// The cases in order of an input, which is one indicator or the sum of several.
class Ordering {
 public:
  void sort(const Sample& sample, const std::vector<int>& inputs);

  const int* cases() const { return cases_.data(); }

  // The input at each position.
  const double* inputs() const { return inputs_.data(); }

  // The tied cases that a cut after `edge` cases would part; an empty block at `edge` if none.
  Block split_by(int edge) const {
    if (edge == static_cast<int>(cases_.size())) return {edge, edge};
    const int begin = starts_[blocks_[edge]];
    return {begin, begin == edge ? edge : starts_[blocks_[edge] + 1]};
  }

 private:
  void sort_by_level(const Sample& sample, int input);
  void sort_by_sum(const Sample& sample, const std::vector<int>& inputs);
  void count_into_order(const int* keys, int key_count);
  void find_ties();

  std::vector<int> cases_;
  std::vector<double> inputs_;
  std::vector<int> blocks_;  // the block of each position
  std::vector<int> starts_;  // the first position of each block
  std::vector<int> buckets_;
  std::vector<double> sums_;
};

}  // namespace saltus::taxo

#endif
