#ifndef SALTUS_STRUCTURES_NODES_H
#define SALTUS_STRUCTURES_NODES_H

#include <vector>

#include "core/linalg.h"
#include "core/pack.h"

// Item response models whose latent variable takes finitely many values, the nodes. With item j's
// score y in 0..M and the node's coordinates t,
//
//   P(y | t) is proportional to exp(c_jy + y a_j't),   c_j0 = 0.
//
// Skewed traits, classes on a line, and traits inside classes differ only in their nodes.
namespace saltus::structures {

struct Answers {
  IntMatrix codes;  // items x persons; negative is missing
  Vector weights;
  IntVector steps;  // M by item
};

// The parameters, or the gradient with respect to them.
struct NodeModel {
  Vector intercepts;  // item by item
  Matrix loadings;    // coordinates x items
  Matrix nodes;       // nodes x coordinates
  Vector log_weights;
};

class NodeLikelihood {
 public:
  NodeLikelihood(const Answers& answers, bool simd) : answers_(answers), simd_(simd) {}

  // The log-likelihood; fills `gradient`, in which the log weights count as free.
  double evaluate(const NodeModel& model, NodeModel& gradient);

  // After evaluate().
  const Vector& by_person() const { return by_person_; }

 private:
  void prepare(const NodeModel& model, NodeModel& gradient);
  SALTUS_INLINE Pack level(const NodeModel& model, int j, int n) const;
  SALTUS_INLINE void tabulate_items(const NodeModel& model);
  SALTUS_INLINE void add_person(const NodeModel& model, int p, NodeModel& gradient);
  SALTUS_INLINE void differentiate_items(const NodeModel& model, NodeModel& gradient);

  const Answers& answers_;
  bool simd_;
  int width_ = 0;  // packs over the nodes
  int size_ = 0;   // coordinates
  std::vector<int> first_step_;
  std::vector<double> scores_;  // of one person, by coordinate
  Vector by_person_;

  // By node, within coordinate, item or step.
  Packs nodes_;
  Packs node_gradient_;
  Packs log_denominators_;
  Packs probabilities_;
  Packs skipped_;  // expected persons who skipped each item
  Packs base_;     // log weight less all log denominators
  Packs persons_;  // expected persons
  Packs posterior_;
};

}  // namespace saltus::structures

#endif
