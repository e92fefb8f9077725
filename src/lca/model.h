#ifndef SALTUS_LCA_MODEL_H
#define SALTUS_LCA_MODEL_H

#include <vector>

#include "core/rng.h"
#include "lca/expectation.h"
#include "lca/patterns.h"

namespace saltus::lca {

// One non-zero derivative.
struct Entry {
  int parameter;
  double value;
};
using SparseVector = std::vector<Entry>;

// The latent class model on unconstrained parameters theta, which holds in turn
//   the class logits, term by term for each of the classes 2..K, and then for each item
//   nominal: the logits of categories 2..M against the first, class by class;
//   ordinal: alpha_2..alpha_M and beta_2..beta_K, for the logits alpha_m + beta_t steps_m.
// The objective is the log-likelihood plus pseudo-counts times log-probabilities.
struct Model {
  Model(const Patterns& patterns, int class_count, double bayes_constant);

  // Raises every pseudo-count to at least `floor`, which keeps the maximum finite.
  void set_floor(double floor);

  // Fills the probabilities of `state`.
  void unpack(const Values& theta, Expectation& state) const;

  // Runs the E-step, adds the pseudo-counts to the counts of `state`, and returns the objective.
  double evaluate(const Values& theta, Expectation& state, Posterior* posterior = nullptr) const;

  Values random_start(Rng& rng) const;

  // The classes from largest to smallest.
  std::vector<int> order_by_size(const Values& theta) const;

  // The parameters of the same model with its classes in the given order.
  Values reorder(const Values& theta, const std::vector<int>& order) const;

  // The class probabilities of `state`, averaged over persons.
  Values class_sizes(const Expectation& state) const;

  // The derivative of log P(category m of item j | class t).
  SparseVector answer_score(const Expectation& state, int j, int m, int t) const;

  const Patterns& data;
  int classes;
  double bayes;
  std::vector<int> first_parameter;  // by item
  int size;
  Values cell_prior;  // pseudo-counts, the same for every class
  Values row_prior;
};

}  // namespace saltus::lca

#endif
