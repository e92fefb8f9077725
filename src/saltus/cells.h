#ifndef SALTUS_SALTUS_CELLS_H
#define SALTUS_SALTUS_CELLS_H

#include <vector>

#include "core/linalg.h"
#include "core/pack.h"
#include "saltus/model.h"

// Persons collapsed by sufficient statistics, at three levels:
//   a unit   shares the likelihood of one trait: covariate shift, missing items and score;
//   a joint  has the same unit in every dimension, and so shares the integral over the traits;
//   a cell   also shares scores on each item group and class covariates, and so its posterior.
namespace saltus::stages {

struct Persons {
  IntMatrix codes;  // persons x items; negative is missing
  Vector weights;
  Matrix class_design;  // persons x class terms
  Matrix trait_design;  // persons x trait terms
};

// Consecutive units that lack the same items.
struct Pattern {
  Ints missing;  // positions within the dimension
  int begin;
  int end;
};

// The patterns of one row of the trait design.
struct Block {
  Doubles covariates;
  std::vector<Pattern> patterns;
};

struct Dimension {
  Ints items;
  std::vector<Block> blocks;
  Doubles scores;   // by unit
  Doubles answers;  // unit, position; kept only when slopes are free
  Ints unit_of;     // by joint
  bool has_missing = false;
  int unit_count() const { return static_cast<int>(scores.size()); }
};

struct Cells {
  std::vector<Dimension> dimensions;
  int joint_count = 0;
  int count = 0;
  double persons = 0;
  Ints cell_of;         // by person
  Ints joint_of;        // by cell, padded to whole packs
  Doubles step_totals;  // how many persons passed each step of each item

  // Each is a run of packs over the cells, padded with zeros.
  Packs weights;
  std::vector<Packs> group_scores;  // item group, dimension
  std::vector<Packs> class_design;  // by term
};

// The numbering depends on the answers alone, not on the order of the rows.
Cells collapse(const Shape& shape, const Persons& persons);

}  // namespace saltus::stages

#endif
