#include "lca/patterns.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace saltus::lca {
namespace {

// Copies one person's answers as bytes, and returns their FNV-1a hash.
std::uint64_t read_answers(const Persons& persons, const std::vector<Item>& items, int person,
                           std::uint8_t* answers) {
  std::uint64_t hash = 0xcbf29ce484222325ULL;
  for (std::size_t j = 0; j < items.size(); ++j) {
    const int code = persons.codes[j * persons.count + person];
    if (code >= items[j].categories) throw std::invalid_argument("an answer is out of range");
    answers[j] = code < 0 ? items[j].categories : code;
    hash = (hash ^ answers[j]) * 0x100000001b3ULL;
  }
  return hash;
}

}  // namespace

Patterns::Patterns(const Persons& persons, std::vector<Item> item_list)
    : items(std::move(item_list)), design_rows(persons.design_rows), terms(persons.terms) {
  for (Item& item : items) {
    item.first_cell = cells;
    item.radix = item.categories;
    cells += item.categories;
  }
  design.resize(static_cast<std::size_t>(design_rows) * terms);
  for (std::size_t i = 0; i < design.size(); ++i) {
    design[i] = persons.design[(i % terms) * design_rows + i / terms];
  }
  merge(persons);
  tally();
  bundle();
}

// An open-addressing hash table keeps the time linear in persons.
void Patterns::merge(const Persons& persons) {
  int bits = 1;
  while ((std::size_t{1} << bits) < 2 * static_cast<std::size_t>(persons.count)) ++bits;
  std::vector<int> table(std::size_t{1} << bits, -1);
  codes.resize(persons.count * items.size());
  of_person.resize(persons.count);
  for (int i = 0; i < persons.count; ++i) {
    std::uint8_t* own = &codes[count * items.size()];
    const int own_row = persons.rows != nullptr ? persons.rows[i] - 1 : 0;
    const auto is_own = [&](int pattern) {
      return std::equal(own, own + items.size(), answers(pattern)) &&
             (row.empty() || row[pattern] == own_row);
    };
    const std::uint64_t hash = read_answers(persons, items, i, own) + own_row;
    std::size_t slot = (hash * 0x9e3779b97f4a7c15ULL) >> (64 - bits);
    while (table[slot] >= 0 && !is_own(table[slot])) slot = (slot + 1) & (table.size() - 1);
    if (table[slot] < 0) {
      table[slot] = count++;
      weight.push_back(0);
      if (persons.rows != nullptr) row.push_back(own_row);
    }
    of_person[i] = table[slot];
    weight[table[slot]] += persons.weights[i];
  }
  codes.resize(count * items.size());
}

void Patterns::tally() {
  share.assign(cells, 0);
  row_weight.assign(design_rows, 0);
  for (int i = 0; i < count; ++i) {
    total += weight[i];
    row_weight[row.empty() ? 0 : row[i]] += weight[i];
    const std::uint8_t* y = answers(i);
    for (std::size_t j = 0; j < items.size(); ++j) {
      if (y[j] < items[j].categories) {
        share[items[j].first_cell + y[j]] += weight[i];
      } else {
        items[j].radix = items[j].categories + 1;
      }
    }
  }
  for (const Item& item : items) {
    double* own = &share[item.first_cell];
    const double sum = std::accumulate(own, own + item.categories, 0.0);
    for (int m = 0; m < item.categories; ++m)
      own[m] = sum > 0 ? own[m] / sum : 1.0 / item.categories;
  }
}

// A bundle's table is rebuilt in every iteration, so it pays only while far smaller than the data.
void Patterns::bundle() {
  const int largest = std::min(256, count / 5);
  for (int j = 0; j < static_cast<int>(items.size()); ++j) {
    if (bundles.empty() || bundles.back().size * items[j].radix > largest)
      bundles.push_back({j, j, 1});
    bundles.back().end_item = j + 1;
    bundles.back().size *= items[j].radix;
    bundle_stride = std::max(bundle_stride, bundles.back().size);
  }
  bundled.reserve(count * bundles.size());
  for (int i = 0; i < count; ++i) {
    const std::uint8_t* y = answers(i);
    for (const Bundle& part : bundles) {
      int code = 0;
      for (int j = part.end_item - 1; j >= part.first_item; --j)
        code = code * items[j].radix + y[j];
      bundled.push_back(code);
    }
  }
}

}  // namespace saltus::lca
