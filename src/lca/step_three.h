#ifndef SALTUS_LCA_STEP_THREE_H
#define SALTUS_LCA_STEP_THREE_H

#include "core/linalg.h"
#include "core/parallel.h"
#include "model/chart.h"

// Step 3 relates external variables to classes that are known only through an assignment.
namespace saltus::lca {

enum class Correction { kNone, kMl, kBch };

// Matrices over persons have one column per person.
struct Assignment {
  Matrix shares;  // classes x persons: a_is
  Vector weights;
  Matrix errors;          // D_ts = P(assigned to s | in t)
  Matrix inverse_errors;  // needed by BCH alone
  Correction correction;
};

// An estimate, with what its three kinds of standard error are made from.
struct StepThree {
  Vector estimate;
  double value = 0;
  bool converged = false;
  Matrix information;
  Matrix scores;       // parameters x persons, unweighted
  Matrix sensitivity;  // parameters x vec D: the derivative of the summed scores
  Matrix tangent;      // parameters x the directions that constraints leave free; empty if all are
};

// The multinomial logit of class on `design` (terms x persons), with class 1 as the reference and
// the estimate stacked class by class. `prior` is each person's pseudo-count for every class.
StepThree fit_membership(const Assignment& assignment, const Matrix& design, const Vector& prior,
                         const Constraints& constraints, Runner& runner);

// The weighted means of `outcomes` (values x persons) in each class, by BCH or with no correction.
// Sets `spread` to their covariance within each class, as a block-diagonal matrix.
StepThree fit_means(const Assignment& assignment, const Matrix& outcomes, Matrix& spread);

struct Outcome {
  Vector values;   // standardised, or category numbers from 0
  int categories;  // 0 for a normal outcome
  bool equal_variances;
};

// The distribution of an outcome in each class, by maximum likelihood. The parameters are the
// logits of classes 2..K, and then the K means and the log SDs, or for each class the logits of
// categories 2..M.
StepThree fit_outcome(const Assignment& assignment, const Outcome& outcome, const Vector& start,
                      Runner& runner);

}  // namespace saltus::lca

#endif
