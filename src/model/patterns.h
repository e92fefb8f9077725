#ifndef SALTUS_MODEL_PATTERNS_H
#define SALTUS_MODEL_PATTERNS_H

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <string_view>
#include <vector>

// Persons who are alike, for all that a model can tell, are merged before any sum over persons.
namespace saltus {

template <typename T>
struct Grouping {
  std::vector<int> group_of;  // by person
  std::vector<int> example;   // one person of each group
  std::vector<T> keys;        // in the order in which the groups first appeared
  std::vector<std::size_t> starts{0};

  int size() const { return static_cast<int>(example.size()); }
  const T* key(int group) const { return keys.data() + starts[group]; }

  // Numbers the groups in the order of their keys, which does not depend on that of the persons.
  // The keys themselves are dropped.
  void sort() {
    std::vector<int> order(size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int a, int b) {
      return std::lexicographical_compare(key(a), key(a + 1), key(b), key(b + 1));
    });
    keys = {};
    renumber(order);
  }

  // Group g becomes what group order[g] was.
  void renumber(const std::vector<int>& order) {
    std::vector<int> number(size());
    for (int g = 0; g < size(); ++g) number[order[g]] = g;
    for (int& group : group_of) group = number[group];
    const std::vector<int> before = example;
    for (int g = 0; g < size(); ++g) example[g] = before[order[g]];
  }

  std::vector<double> totals(const double* weights) const {
    std::vector<double> sums(size());
    for (std::size_t p = 0; p < group_of.size(); ++p) sums[group_of[p]] += weights[p];
    return sums;
  }
};

// Groups persons by the key that describe(person, keys) appends. An open-addressing hash table
// keeps the time linear in persons.
template <typename T, typename Describe>
Grouping<T> group_by(int persons, const Describe& describe) {
  std::size_t slots = 2;
  while (slots < 2 * static_cast<std::size_t>(persons)) slots *= 2;
  std::vector<int> table(slots, -1);
  Grouping<T> groups;
  groups.group_of.reserve(persons);
  const auto bytes = [&](std::size_t from, std::size_t to) {
    return std::string_view(reinterpret_cast<const char*>(groups.keys.data() + from),
                            (to - from) * sizeof(T));
  };
  for (int p = 0; p < persons; ++p) {
    describe(p, groups.keys);
    if (p == 0) groups.keys.reserve(groups.keys.size() * std::min(persons, 1 << 17));
    const std::string_view own = bytes(groups.starts.back(), groups.keys.size());
    std::size_t slot = std::hash<std::string_view>{}(own) & (slots - 1);
    while (table[slot] >= 0 &&
           bytes(groups.starts[table[slot]], groups.starts[table[slot] + 1]) != own) {
      slot = (slot + 1) & (slots - 1);
    }
    if (table[slot] < 0) {
      table[slot] = groups.size();
      groups.example.push_back(p);
      groups.starts.push_back(groups.keys.size());
    }
    groups.keys.resize(groups.starts.back());
    groups.group_of.push_back(table[slot]);
  }
  return groups;
}

}  // namespace saltus

#endif
