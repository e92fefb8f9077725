#include "mirt/sample.h"

#include <numeric>
#include <utility>

#include "model/patterns.h"

namespace saltus::mirt {
namespace {

std::vector<Unit> list_units(const Data& data, const Layout& layout) {
  std::vector<Unit> units;
  std::vector<int> unit_of(data.n_items(), -1);  // by testlet
  for (int j = 0; j < data.n_items(); ++j) {
    const Item& item = data.items[j];
    const bool known = item.testlet >= 0 && unit_of[item.testlet] >= 0;
    if (item.testlet >= 0 && !known) unit_of[item.testlet] = static_cast<int>(units.size());
    Unit& unit = known ? units[unit_of[item.testlet]] : units.emplace_back();
    unit.items.push_back(j);
    unit.levels = unit.singles += item.categories;
    for (int at = 0; at < item.rows() * layout.axes; ++at)
      unit.places.push_back(layout.slope(item.row, at));
    for (int c = item.first; c < item.end(); ++c) unit.places.push_back(layout.intercept(c));
    for (int k = 0; layout.bent && k < layout.traits; ++k) unit.places.push_back(layout.bend(j, k));
  }
  return units;
}

// Each pattern's level of the unit, or -1. A testlet gets its levels here.
std::vector<int> read_levels(const Data& data, Unit& unit) {
  std::vector<int> levels(data.n_patterns());
  if (data.items[unit.items[0]].testlet < 0) {
    for (int i = 0; i < data.n_patterns(); ++i)
      levels[i] = data.pattern(i)[unit.items[0]];  // NOLINT(bugprone-signed-char-misuse)
    return levels;
  }
  const std::size_t size = unit.items.size();
  std::vector<std::int8_t> first((1 + unit.singles) * size, -1);
  for (std::size_t m = 0, level = 1; m < size; ++m) {
    for (int k = 0; k < data.items[unit.items[m]].categories; ++k)
      first[size * level++ + m] = static_cast<std::int8_t>(k);
  }
  const int before = 1 + unit.singles;
  const auto describe = [&](int i, std::vector<std::int8_t>& keys) {
    for (std::size_t m = 0; m < size; ++m)
      keys.push_back(i < before ? first[size * i + m] : data.pattern(i - before)[unit.items[m]]);
  };
  const auto joint = group_by<std::int8_t>(before + data.n_patterns(), describe);
  unit.levels = joint.size() - 1;
  unit.answers.assign(joint.key(1), joint.key(joint.size()));
  for (int i = 0; i < data.n_patterns(); ++i) levels[i] = joint.group_of[before + i] - 1;
  return levels;
}

// A bundle in the making, with each pattern's row in it, or -1.
struct Draft {
  Bundle bundle;
  std::vector<int> row;
};

// The draft with one more unit. `both` counts the patterns that had a row, and answered the unit.
Draft extend(const Draft& draft, const std::vector<int>& levels, int count, int& both) {
  const Bundle& old = draft.bundle;
  Draft next{{old.first_unit, old.units + 1, old.first_row, 0, {}}, draft.row};
  std::vector<int> number(static_cast<std::size_t>(old.rows + 1) * (count + 1), -1);
  both = 0;
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const int row = draft.row[i];
    if (row < 0 && levels[i] < 0) continue;
    both += row >= 0 && levels[i] >= 0 ? 1 : 0;
    int& own = number[(row + 1) * (count + 1) + levels[i] + 1];
    if (own < 0) {
      own = next.bundle.rows++;
      for (int u = 0; u < old.units; ++u)
        next.bundle.levels.push_back(row < 0 ? -1 : old.levels[row * old.units + u]);
      next.bundle.levels.push_back(levels[i]);
    }
    next.row[i] = own;
  }
  return next;
}

// A unit joins a bundle while the additions that it spares the patterns outweigh those that the
// larger table takes.
std::vector<Draft> bundle_units(const Data& data, std::vector<Unit>& units) {
  constexpr int kMostRows = 64;
  constexpr int kTableCost = 5;
  std::vector<Draft> drafts;
  for (int u = 0; u < static_cast<int>(units.size()); ++u) {
    const std::vector<int> levels = read_levels(data, units[u]);
    int both = 0;
    int first_row = 1;
    if (u > 0) {
      const Bundle& last = drafts.back().bundle;
      first_row = last.first_row + last.rows;
      if (std::max(last.rows, units[u].levels) < kMostRows) {
        Draft longer = extend(drafts.back(), levels, units[u].levels, both);
        const auto added = static_cast<int>(longer.bundle.levels.size() - last.levels.size());
        if (longer.bundle.rows <= kMostRows && kTableCost * (added - units[u].levels) < both) {
          drafts.back() = std::move(longer);
          continue;
        }
      }
    }
    const Draft empty{{u, 0, first_row, 0, {}}, std::vector<int>(levels.size(), -1)};
    drafts.push_back(extend(empty, levels, units[u].levels, both));
  }
  return drafts;
}

std::vector<std::vector<int>> typical_item_sets(const Data& data, const std::vector<int>& starts) {
  std::vector<int> chosen{0};
  for (int i = 0; i < data.n_patterns(); ++i) {
    if (starts[i + 1] - starts[i] > starts[chosen[0] + 1] - starts[chosen[0]]) chosen[0] = i;
    if (i % (1 + data.n_patterns() / 100) == 0) chosen.push_back(i);
  }
  std::vector<std::vector<int>> sets;
  for (std::size_t at = 1; at <= chosen.size() && data.n_patterns() > 0; ++at) {
    std::vector<int> own;
    for (int j = 0; j < data.n_items(); ++j) {
      if (data.pattern(chosen[at - 1])[j] >= 0) own.push_back(j);
    }
    if (std::find(sets.begin(), sets.end(), own) == sets.end()) sets.push_back(std::move(own));
  }
  return sets;
}

}  // namespace

Sample::Sample(const Data& data, const Layout& layout, Matrix shifts, Matrix logits)
    : data(data),
      layout(layout),
      v(std::move(shifts)),
      w(std::move(logits)),
      units(list_units(data, layout)),
      bundle_of{-1},
      starts(data.n_patterns() + 1, 0) {
  std::vector<Draft> drafts = bundle_units(data, units);
  for (const Draft& draft : drafts) {
    for (int i = 0; i < n_patterns(); ++i) starts[i + 1] += draft.row[i] >= 0 ? 1 : 0;
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  rows.resize(starts.back());
  std::vector<int> next = starts;
  for (Draft& draft : drafts) {
    for (int i = 0; i < n_patterns(); ++i) {
      if (draft.row[i] >= 0) rows[next[i]++] = draft.bundle.first_row + draft.row[i];
    }
    bundle_of.resize(bundle_of.size() + draft.bundle.rows, static_cast<int>(bundles.size()));
    bundles.push_back(std::move(draft.bundle));
  }
  item_sets = typical_item_sets(data, starts);
}

}  // namespace saltus::mirt
