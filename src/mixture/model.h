#ifndef SALTUS_MIXTURE_MODEL_H
#define SALTUS_MIXTURE_MODEL_H

#include <cstdint>
#include <vector>

#include "core/linalg.h"
#include "core/simd.h"

// Classes with any indicators, in groups, in clusters and over waves. The likelihood of a unit,
// which is a cluster or one person, is
//
//   sum_m omega_m prod_persons pi_m' F_1 A_m1 F_2 ... F_T 1,
//
// where F_t is diagonal and holds the density of wave t's answers in each class. The index m is a
// class of clusters, on which pi and the transitions A depend, or a node of a random intercept, on
// which F depends.
//
// Every distribution in it is a law, whose parameters are a run of eta = offset + X x for a sparse
// X. All that models share or regress is in X, and a Chart holds the terms that users fix or tie.
namespace saltus::mixture {

enum class Type : std::uint8_t {
  kSoftmax,  // eta holds the logits of `size` outcomes
  kPoisson,  // the log of the rate
  kNormal,   // `size` means, and then the covariances' lower triangle by rows
  kGiven,    // no law: the data hold the log density in each class
};

struct Law {
  Type type;
  int first;
  int size;

  int entries() const { return type == Type::kNormal ? size + size * (size + 1) / 2 : size; }
};

// A log density is linear in the features: 1, then the numbers, then their products.
inline int feature_count(Type type, int size) {
  return type == Type::kNormal ? 1 + size + size * (size + 1) / 2 : type == Type::kPoisson ? 2 : 1;
}

// Indicators that depend on one another within a class.
struct Block {
  Type type;
  int column;  // its first among a wave's numbers
  int size;
  int first_law, laws;  // the classes run fastest
  // By normal item: the least variance, and the share of persons in its largest heap of ties.
  Vector least_variance, heap;

  int features() const { return feature_count(type, size); }

  // Calls visit(f, value) for each feature, given a wave's numbers.
  template <typename Visit>
  SALTUS_INLINE void for_features(const double* numbers, const Visit& visit) const {
    visit(0, 1.0);
    if (type == Type::kSoftmax) return;
    const double* y = numbers + column;
    for (int a = 0, pair = 1 + size; a < size; ++a) {
      visit(1 + a, y[a]);
      for (int b = 0; type == Type::kNormal && b <= a; ++b) visit(pair++, y[a] * y[b]);
    }
  }
};

// One way in which a block is seen.
struct Case {
  int law;     // in the first class at the first node; the other classes follow
  int stride;  // between the laws of successive nodes
  int row;     // of its first feature
  // The outcomes that agree with the answers, or the numbers that are not missing.
  std::vector<int> parts;
};

struct Model {
  int classes, waves, tops;
  bool nodes;  // whether m is a node
  std::vector<Law> laws;
  std::vector<Block> blocks;
  std::vector<Case> cases;
  int rows;  // features of all cases

  int size;  // of x
  Vector offset;
  std::vector<int> starts, columns;  // X by rows
  std::vector<double> slopes;
  // Pseudo-counts, laid out like eta. A Poisson law has its persons there and the log of their mean
  // in `offset`. A normal law has, beside each mean, the persons that hold that log variance.
  Vector prior;

  // Members are persons, or several alike. Arrays run by member, then wave.
  int width;  // numbers in a wave; a missing one is 0
  const double* numbers;
  const int* seen;   // then by block: the case, from 1, or 0
  const int* moves;  // the law of pi, or of A's first row, for the first m
  const double* copies;
  std::vector<int> unit_starts;
  const int* top_laws;  // by unit, like `weights`
  const double* weights;

  int units() const { return static_cast<int>(unit_starts.size()) - 1; }

  double eta(Eigen::Index entry, const Vector& x) const {
    double sum = 0;
    for (int e = starts[entry]; e < starts[entry + 1]; ++e) sum += slopes[e] * x[columns[e]];
    return offset[entry] + sum;
  }
};

}  // namespace saltus::mixture

#endif
