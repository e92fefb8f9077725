#include "lca/step_three.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/newton.h"
#include "core/optimise.h"
#include "core/special.h"

namespace saltus::lca {
namespace {

// One person's term of the objective, as a function of l_t, the log joint probability of class t.
//   none  sum_t a_t l_t
//   BCH   sum_t w_t l_t, with w = a D^-1
//   ML    sum_s a_s log Q_s, with Q_s = sum_t exp(l_t) D_ts
class Term {
 public:
  explicit Term(const Assignment& assignment)
      : slope(assignment.errors.rows()),
        assignment_(assignment),
        classes_(static_cast<int>(slope.size())),
        joint_(classes_),
        assigned_(classes_) {}

  // Returns the term and sets `slope`, its gradient in l.
  double evaluate(Eigen::Index person, const Vector& log_joint) {
    shares_ = assignment_.shares.col(person).data();
    if (assignment_.correction == Correction::kMl) return evaluate_ml(log_joint);
    for (int t = 0; t < classes_; ++t) {
      slope[t] = assignment_.correction == Correction::kNone
                     ? shares_[t]
                     : assignment_.shares.col(person).dot(assignment_.inverse_errors.col(t));
    }
    return slope.dot(log_joint);
  }

  // The second derivative in l_t and l_u.
  double curvature(int t, int u) const {
    if (assignment_.correction != Correction::kMl) return 0;
    double sum = t == u ? slope[t] : 0;
    for (int s = 0; s < classes_; ++s) sum -= shares_[s] * posterior(t, s) * posterior(u, s);
    return sum;
  }

  // The derivative of slope_t in D_us.
  double sensitivity(int t, int u, int s) const {
    if (assignment_.correction == Correction::kNone) return 0;
    if (assignment_.correction == Correction::kBch) {
      return -slope[u] * assignment_.inverse_errors(s, t);
    }
    return shares_[s] * joint_[u] / assigned_[s] * ((t == u ? 1 : 0) - posterior(t, s));
  }

  Vector slope;

 private:
  double posterior(int t, int s) const {
    return joint_[t] * assignment_.errors(t, s) / assigned_[s];
  }

  double evaluate_ml(const Vector& log_joint) {
    joint_ = log_joint;
    double value = softmax(joint_.data(), classes_);
    slope.setZero();
    for (int s = 0; s < classes_; ++s) {
      assigned_[s] = std::max(joint_.dot(assignment_.errors.col(s)), 1e-300);
      if (shares_[s] == 0) continue;
      value += shares_[s] * std::log(assigned_[s]);
      for (int t = 0; t < classes_; ++t) slope[t] += shares_[s] * posterior(t, s);
    }
    return value;
  }

  const Assignment& assignment_;
  int classes_;
  const double* shares_ = nullptr;
  Vector joint_;
  Vector assigned_;
};

// Sets log_p to the log softmax of itself, and p to the softmax.
void log_softmax(Vector& log_p, Vector& p) {
  p = log_p;
  log_p.array() -= softmax(p.data(), static_cast<int>(p.size()));
}

void reset_pieces(const Assignment& assignment, Eigen::Index size, StepThree& result) {
  result.scores.setZero(size, assignment.shares.cols());
  result.sensitivity.setZero(size, assignment.errors.size());
}

struct Membership {
  const Assignment& assignment;
  const Matrix& design;
  const Vector& prior;
  Runner& runner;

  // Fills the value, the information and `gradient`; with `pieces`, the rest of `result` too, and
  // the value then leaves out the prior.
  void evaluate(StepThree& result, Vector& gradient, bool pieces) const {
    const auto classes = static_cast<int>(assignment.errors.rows());
    const Eigen::Index terms = design.rows();
    const Eigen::Index size = result.estimate.size();
    Term term(assignment);
    Vector log_p(classes);
    Vector p(classes);
    result.value = 0;
    gradient.setZero(size);
    result.information.setZero(size, size);
    if (pieces) reset_pieces(assignment, size, result);
    for (Eigen::Index i = 0; i < design.cols(); ++i) {
      const auto z = design.col(i);
      const double weight = assignment.weights[i];
      const double total = weight + classes * prior[i];
      log_p[0] = 0;
      for (int t = 1; t < classes; ++t)
        log_p[t] = result.estimate.segment((t - 1) * terms, terms).dot(z);
      log_softmax(log_p, p);
      result.value += weight * term.evaluate(i, log_p) + (pieces ? 0 : prior[i] * log_p.sum());
      for (int t = 1; t < classes; ++t) {
        const Eigen::Index at = (t - 1) * terms;
        gradient.segment(at, terms) += (weight * term.slope[t] + prior[i] - total * p[t]) * z;
        for (int u = 1; u < classes; ++u) {
          const double c = total * p[t] * ((t == u ? 1 : 0) - p[u]) - weight * term.curvature(t, u);
          for (Eigen::Index b = 0; b < terms; ++b) {
            result.information.col((u - 1) * terms + b).segment(at, terms) += c * z[b] * z;
          }
        }
        if (!pieces) continue;
        result.scores.col(i).segment(at, terms) = (term.slope[t] - p[t]) * z;
        for (int k = 0; k < classes * classes; ++k) {
          result.sensitivity.col(k).segment(at, terms) +=
              weight * term.sensitivity(t, k % classes, k / classes) * z;
        }
      }
      if (i % 1024 == 0) runner.poll();
    }
  }

  // Constraints leave the moves z along the tangent.
  void maximise(StepThree& result) const {
    const Vector origin = result.estimate;
    const Matrix tangent =
        result.tangent.rows() > 0 ? result.tangent : Matrix::Identity(origin.size(), origin.size());
    Vector full;
    Vector last;
    const auto value = [&](const Vector& z) {
      if (last.size() == 0 || last != z) {
        result.estimate = origin + tangent * z;
        evaluate(result, full, false);
        last = z;
      }
      return result.value;
    };
    const Curved function{value,
                          [&](const Vector& z, Vector& gradient, Matrix& information) {
                            value(z);
                            gradient = tangent.transpose() * full;
                            information = crossprod(tangent, product(result.information, tangent));
                            return result.value;
                          },
                          assignment.weights.sum()};
    Vector z = Vector::Zero(tangent.cols());
    Matrix information;
    result.converged = z.size() == 0 || newton(function, z, information, runner);
    result.estimate = origin + tangent * z;
  }
};

// The log joint probability of each class with one value of the outcome, and its gradient.
class OutcomeModel {
 public:
  OutcomeModel(const Outcome& outcome, int classes, const Vector& theta)
      : outcome_(outcome), classes_(classes), theta_(theta) {
    log_sizes_ = logits(0, classes);
    log_softmax(log_sizes_, sizes_);
    for (int t = 0; t < classes && outcome.categories > 0; ++t) {
      log_shares_.push_back(logits(first_logit(t), outcome.categories));
      log_softmax(log_shares_.back(), shares_.emplace_back());
    }
  }

  // `gradients` is parameters x classes. Entries that are always zero are left untouched.
  void evaluate(double y, Vector& log_joint, Matrix& gradients) const {
    for (int t = 0; t < classes_; ++t) {
      for (int u = 1; u < classes_; ++u) gradients(u - 1, t) = (t == u ? 1 : 0) - sizes_[u];
      if (outcome_.categories > 0) {
        log_joint[t] = log_sizes_[t] + log_shares_[t][static_cast<int>(y)];
        for (int m = 1; m < outcome_.categories; ++m) {
          gradients(first_logit(t) + m - 1, t) = (y == m ? 1 : 0) - shares_[t][m];
        }
      } else {
        const int mean = classes_ - 1 + t;
        const int spread = 2 * classes_ - 1 + (outcome_.equal_variances ? 0 : t);
        const double inverse_sd = std::exp(-theta_[spread]);
        const double z = (y - theta_[mean]) * inverse_sd;
        log_joint[t] = log_sizes_[t] - theta_[spread] - z * z / 2;
        gradients(mean, t) = z * inverse_sd;
        gradients(spread, t) = z * z - 1;
      }
    }
  }

 private:
  int first_logit(int t) const { return classes_ - 1 + t * (outcome_.categories - 1); }

  Vector logits(int first, int n) const {
    Vector result = Vector::Zero(n);
    result.tail(n - 1) = theta_.segment(first, n - 1);
    return result;
  }

  const Outcome& outcome_;
  int classes_;
  const Vector& theta_;
  Vector log_sizes_;
  Vector sizes_;
  std::vector<Vector> log_shares_;
  std::vector<Vector> shares_;
};

// The log-likelihood and its gradient. `pieces`, if given, gets the scores and the sensitivity.
double outcome_likelihood(const Assignment& assignment, const Outcome& outcome, const Vector& theta,
                          Vector& gradient, StepThree* pieces) {
  const auto classes = static_cast<int>(assignment.errors.rows());
  const OutcomeModel model(outcome, classes, theta);
  Term term(assignment);
  Vector log_joint(classes);
  Matrix gradients = Matrix::Zero(theta.size(), classes);
  double value = 0;
  gradient.setZero(theta.size());
  if (pieces != nullptr) reset_pieces(assignment, theta.size(), *pieces);
  for (Eigen::Index i = 0; i < outcome.values.size(); ++i) {
    const double weight = assignment.weights[i];
    model.evaluate(outcome.values[i], log_joint, gradients);
    value += weight * term.evaluate(i, log_joint);
    for (int t = 0; t < classes; ++t) {
      gradient += weight * term.slope[t] * gradients.col(t);
      if (pieces == nullptr) continue;
      pieces->scores.col(i) += term.slope[t] * gradients.col(t);
      for (int k = 0; k < classes * classes; ++k) {
        pieces->sensitivity.col(k) +=
            weight * term.sensitivity(t, k % classes, k / classes) * gradients.col(t);
      }
    }
  }
  return value;
}

}  // namespace

StepThree fit_membership(const Assignment& assignment, const Matrix& design, const Vector& prior,
                         const Constraints& constraints, Runner& runner) {
  StepThree result;
  result.estimate.setZero(design.rows() * (assignment.errors.rows() - 1));
  const Chart chart([](const Vector& x) { return x; }, constraints, result.estimate);
  if (chart.constrains()) {
    const Chart::Place place = chart.expand(chart.reduce(result.estimate));
    result.estimate = place.x;
    result.tangent = chart.tangent(place);
  }
  if (assignment.correction == Correction::kMl) {
    // The uncorrected fit is the start. A light prior keeps it finite.
    Assignment uncorrected = assignment;
    uncorrected.correction = Correction::kNone;
    Membership{uncorrected, design, 1e-3 * assignment.weights, runner}.maximise(result);
  }
  const Membership model{assignment, design, prior, runner};
  model.maximise(result);
  Vector gradient;
  model.evaluate(result, gradient, true);
  return result;
}

// Class t's score is w_t (y - mean_t), where w is the slope of a person's term.
StepThree fit_means(const Assignment& assignment, const Matrix& outcomes, Matrix& spread) {
  const auto classes = static_cast<int>(assignment.errors.rows());
  const Eigen::Index size = outcomes.rows();
  const Vector none = Vector::Zero(classes);
  Term term(assignment);
  Vector totals = none;
  Matrix means = Matrix::Zero(size, classes);
  for (Eigen::Index i = 0; i < outcomes.cols(); ++i) {
    term.evaluate(i, none);
    totals += assignment.weights[i] * term.slope;
    for (int t = 0; t < classes; ++t)
      means.col(t) += assignment.weights[i] * term.slope[t] * outcomes.col(i);
  }
  means = means * totals.cwiseInverse().asDiagonal();
  StepThree result;
  result.estimate = Eigen::Map<Vector>(means.data(), means.size());
  result.converged = true;
  reset_pieces(assignment, means.size(), result);
  result.information = spread = Matrix::Zero(means.size(), means.size());
  Vector residual(size);
  for (Eigen::Index i = 0; i < outcomes.cols(); ++i) {
    term.evaluate(i, none);
    for (int t = 0; t < classes; ++t) {
      residual = outcomes.col(i) - means.col(t);
      result.scores.col(i).segment(t * size, size) = term.slope[t] * residual;
      residual *= assignment.weights[i];
      spread.block(t * size, t * size, size, size) +=
          residual.lazyProduct(result.scores.col(i).segment(t * size, size).transpose()) /
          totals[t];
      for (int k = 0; k < classes * classes; ++k) {
        result.sensitivity.col(k).segment(t * size, size) +=
            term.sensitivity(t, k % classes, k / classes) * residual;
      }
    }
  }
  for (int t = 0; t < classes; ++t)
    result.information.diagonal().segment(t * size, size).setConstant(totals[t]);
  return result;
}

StepThree fit_outcome(const Assignment& assignment, const Outcome& outcome, const Vector& start,
                      Runner& runner) {
  const double total = assignment.weights.sum();
  const Objective objective = [&](const Vector& theta, Vector& gradient) {
    runner.poll();
    const double value = outcome_likelihood(assignment, outcome, theta, gradient, nullptr);
    gradient /= -total;
    return -value / total;
  };
  BfgsOptions options;
  options.tolerance = 1e-13;
  options.max_iterations = 3000;
  Bfgs bfgs(objective, start, options);
  while (!bfgs.step()) {
  }
  StepThree result;
  result.estimate = bfgs.x();
  result.converged = bfgs.converged();
  result.information = total * hessian(objective, bfgs.x(), 1e-5);
  Vector gradient;
  result.value = outcome_likelihood(assignment, outcome, bfgs.x(), gradient, &result);
  return result;
}

}  // namespace saltus::lca
