#include "lca/patterns.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "model/patterns.h"

namespace saltus::lca {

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

// A person's key is their answers as bytes, and then the bytes of their row of the design.
void Patterns::merge(const Persons& persons) {
  const std::size_t size = items.size();
  Grouping<std::uint8_t> groups =
      group_by<std::uint8_t>(persons.count, [&](int i, std::vector<std::uint8_t>& keys) {
        keys.resize(keys.size() + size);
        std::uint8_t* own = &keys[keys.size() - size];
        for (std::size_t j = 0; j < size; ++j) {
          const int code = persons.codes[j * persons.count + i];
          if (code >= items[j].categories) throw std::invalid_argument("an answer is out of range");
          own[j] = code < 0 ? items[j].categories : code;
        }
        for (int shift = 0; persons.rows != nullptr && shift < 32; shift += 8)
          keys.push_back(persons.rows[i] >> shift);
      });
  count = groups.size();
  weight = groups.totals(persons.weights);
  codes.reserve(count * size);
  for (int g = 0; g < count; ++g) {
    codes.insert(codes.end(), groups.key(g), groups.key(g) + size);
    if (persons.rows != nullptr) row.push_back(persons.rows[groups.example[g]] - 1);
  }
  of_person = std::move(groups.group_of);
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
