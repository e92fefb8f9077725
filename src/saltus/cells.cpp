#include "saltus/cells.h"

#include <algorithm>
#include <functional>

#include "model/patterns.h"

namespace saltus::stages {
namespace {

using Groups = Grouping<double>;

// The groups are in the order of their keys.
Groups sorted_groups(int persons, const std::function<void(int, Doubles&)>& describe) {
  Groups groups = group_by<double>(persons, describe);
  groups.sort();
  return groups;
}

void append_row(const Matrix& matrix, int row, Doubles& values) {
  for (Eigen::Index j = 0; j < matrix.cols(); ++j) values.push_back(matrix(row, j));
}

Ints missing_positions(const Persons& persons, const Ints& items, int p) {
  Ints missing;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (persons.codes(p, items[i]) < 0) missing.push_back(static_cast<int>(i));
  }
  return missing;
}

double points(const Persons& persons, int p, int item) {
  return std::max(persons.codes(p, item), 0);
}

double score(const Persons& persons, const Ints& items, int p) {
  double sum = 0;
  for (const int item : items) sum += points(persons, p, item);
  return sum;
}

// Fills the dimension's blocks, patterns and units, and returns each person's unit.
Ints collapse_dimension(const Shape& shape, const Persons& persons, Dimension& dimension) {
  const Ints& items = dimension.items;
  const Groups units =
      sorted_groups(static_cast<int>(persons.codes.rows()), [&](int p, Doubles& key) {
        append_row(persons.trait_design, p, key);
        const Ints missing = missing_positions(persons, items, p);
        key.push_back(static_cast<double>(missing.size()));
        key.insert(key.end(), missing.begin(), missing.end());
        key.push_back(score(persons, items, p));
        if (!shape.free_slopes) return;
        for (const int item : items) key.push_back(points(persons, p, item));
      });
  for (int u = 0; u < units.size(); ++u) {
    const int p = units.example[u];
    Doubles covariates;
    append_row(persons.trait_design, p, covariates);
    if (u == 0 || covariates != dimension.blocks.back().covariates) {
      dimension.blocks.push_back({covariates, {}});
    }
    std::vector<Pattern>& patterns = dimension.blocks.back().patterns;
    const Ints missing = missing_positions(persons, items, p);
    if (patterns.empty() || missing != patterns.back().missing) patterns.push_back({missing, u, u});
    ++patterns.back().end;
    dimension.has_missing = dimension.has_missing || !missing.empty();
    dimension.scores.push_back(score(persons, items, p));
    if (!shape.free_slopes) continue;
    for (const int item : items) dimension.answers.push_back(points(persons, p, item));
  }
  return units.group_of;
}

void append_group_scores(const Shape& shape, const Persons& persons, int p, Doubles& values) {
  const std::size_t start = values.size();
  values.resize(start + shape.tau_at(1, 0, 0));
  for (int i = 0; i < shape.item_count(); ++i) {
    const Item& item = shape.items[i];
    values[start + shape.tau_at(0, item.group, item.dimension)] += points(persons, p, i);
  }
}

Doubles count_steps(const Shape& shape, const Persons& persons) {
  Doubles totals(shape.step_count());
  for (int i = 0; i < shape.item_count(); ++i) {
    for (Eigen::Index p = 0; p < persons.codes.rows(); ++p) {
      for (int l = 0; l < persons.codes(p, i); ++l) {
        totals[shape.items[i].first_step + l] += persons.weights[p];
      }
    }
  }
  return totals;
}

void describe_cells(const Shape& shape, const Persons& persons, const Ints& example, Cells& cells) {
  const Packs zeros(packs_for(cells.count), 0.0);
  cells.weights = zeros;
  cells.group_scores.assign(shape.tau_at(1, 0, 0), zeros);
  cells.class_design.assign(shape.class_terms, zeros);
  for (int c = 0; c < cells.count; ++c) {
    Doubles scores;
    append_group_scores(shape, persons, example[c], scores);
    for (std::size_t j = 0; j < scores.size(); ++j) {
      values_of(cells.group_scores[j].data())[c] = scores[j];
    }
    for (int j = 0; j < shape.class_terms; ++j) {
      values_of(cells.class_design[j].data())[c] = persons.class_design(example[c], j);
    }
  }
  for (std::size_t p = 0; p < cells.cell_of.size(); ++p) {
    values_of(cells.weights.data())[cells.cell_of[p]] += persons.weights[p];
  }
}

}  // namespace

Cells collapse(const Shape& shape, const Persons& persons) {
  const int n = static_cast<int>(persons.codes.rows());
  Cells cells;
  cells.dimensions.resize(shape.dimensions);
  for (int i = 0; i < shape.item_count(); ++i) {
    cells.dimensions[shape.items[i].dimension].items.push_back(i);
  }
  std::vector<Ints> unit_of(shape.dimensions);
  for (int k = 0; k < shape.dimensions; ++k) {
    unit_of[k] = collapse_dimension(shape, persons, cells.dimensions[k]);
  }
  const Groups joints = sorted_groups(n, [&](int p, Doubles& key) {
    for (const Ints& units : unit_of) key.push_back(units[p]);
  });
  for (int k = 0; k < shape.dimensions; ++k) {
    for (const int p : joints.example) cells.dimensions[k].unit_of.push_back(unit_of[k][p]);
  }
  const Groups grouping = sorted_groups(n, [&](int p, Doubles& key) {
    key.push_back(joints.group_of[p]);
    append_group_scores(shape, persons, p, key);
    append_row(persons.class_design, p, key);
  });
  cells.joint_count = joints.size();
  cells.count = grouping.size();
  cells.persons = persons.weights.sum();
  cells.cell_of = grouping.group_of;
  for (const int p : grouping.example) cells.joint_of.push_back(joints.group_of[p]);
  cells.joint_of.resize(packs_for(cells.count) * Pack::kWidth);
  cells.step_totals = count_steps(shape, persons);
  describe_cells(shape, persons, grouping.example, cells);
  return cells;
}

}  // namespace saltus::stages
