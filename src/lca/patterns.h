#ifndef SALTUS_LCA_PATTERNS_H
#define SALTUS_LCA_PATTERNS_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace saltus::lca {

using Values = std::vector<double>;

// Persons as the caller holds them. Matrices are stored by column.
struct Persons {
  int count;
  const int* codes;       // persons x items; negative is missing
  const double* weights;  // persons
  const int* rows;        // each person's row of `design`, from 1; null when there is one row
  const double* design;   // distinct covariate rows x terms
  int design_rows;
  int terms;
};

// The categories of all items are numbered in one run of cells.
struct Item {
  int categories;
  bool ordinal;
  Values steps;  // by category: its score in an ordinal item, from 0
  int first_cell = 0;
  int radix = 0;  // categories, and one more if any answer is missing
};

// Neighbouring items whose answers are looked up together, as one byte.
struct Bundle {
  int first_item;
  int end_item;
  int size;  // the product of the items' radices
};

// The distinct combinations of answers and covariates, with their total weights.
struct Patterns {
  Patterns(const Persons& persons, std::vector<Item> item_list);

  const std::uint8_t* answers(int pattern) const { return &codes[pattern * items.size()]; }
  const double* covariates(int pattern) const {
    return &design[row.empty() ? 0 : row[pattern] * terms];
  }

  std::vector<Item> items;
  int cells = 0;
  int count = 0;
  std::vector<std::uint8_t> codes;  // by pattern; an item's `categories` marks a missing answer
  Values weight;
  std::vector<int> row;  // by pattern; empty without covariates
  std::vector<int> of_person;

  int design_rows;
  int terms;
  Values design;      // by row
  Values row_weight;  // the weight of the persons in each row
  double total = 0;
  Values share;  // by cell: its share of the item's answers

  std::vector<Bundle> bundles;
  int bundle_stride = 0;              // the largest bundle's size
  std::vector<std::uint8_t> bundled;  // by pattern, one code for each bundle

 private:
  void merge(const Persons& persons);
  void tally();
  void bundle();
};

}  // namespace saltus::lca

#endif
