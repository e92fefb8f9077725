#include "structures/nodes.h"

#include <algorithm>
#include <cmath>

#include "core/pack_math.h"
#include "core/special.h"

namespace saltus::structures {
namespace {

constexpr double kFloor = -60;  // the log of the smallest relative probability that is kept

}  // namespace

// Spare lanes hold nodes of no weight.
void NodeLikelihood::prepare(const NodeModel& model, NodeModel& gradient) {
  const int count = static_cast<int>(model.nodes.rows());
  const Eigen::Index items = answers_.steps.size();
  width_ = packs_for(count);
  size_ = static_cast<int>(model.nodes.cols());
  nodes_.assign(size_ * width_, 0.0);
  for (int f = 0; f < size_; ++f)
    std::copy_n(&model.nodes(0, f), count, values_of(&nodes_[f * width_]));
  base_.assign(width_, -1e6);
  std::copy_n(model.log_weights.data(), count, values_of(base_.data()));
  node_gradient_.assign(size_ * width_, 0.0);
  skipped_.assign(items * width_, 0.0);
  persons_.assign(width_, 0.0);
  log_denominators_.resize(items * width_);
  probabilities_.resize(model.intercepts.size() * width_);
  posterior_.resize(width_);
  scores_.resize(size_);
  by_person_.resize(answers_.weights.size());
  first_step_.assign(1, 0);
  for (Eigen::Index j = 0; j < items; ++j)
    first_step_.push_back(first_step_.back() + answers_.steps[j]);
  gradient.intercepts.setZero(model.intercepts.size());
  gradient.loadings.setZero(size_, items);
}

SALTUS_INLINE Pack NodeLikelihood::level(const NodeModel& model, int j, int n) const {
  Pack sum = 0.0;
  for (int f = 0; f < size_; ++f) sum += model.loadings(f, j) * nodes_[f * width_ + n];
  return sum;
}

SALTUS_INLINE void NodeLikelihood::tabulate_items(const NodeModel& model) {
  for (int j = 0; j < answers_.steps.size(); ++j) {
    const int steps = answers_.steps[j];
    const double* intercepts = &model.intercepts[first_step_[j]];
    for (int n = 0; n < width_; ++n) {
      Pack* cells = &probabilities_[first_step_[j] * width_ + n];
      const Pack u = level(model, j, n);
      Pack top = 0.0;
      for (int m = 0; m < steps; ++m) top = max(top, intercepts[m] + (m + 1.0) * u);
      Pack sum = exp(0.0 - top, kFloor);
      for (int m = 0; m < steps; ++m) {
        cells[m * width_] = exp(intercepts[m] + (m + 1.0) * u - top, kFloor);
        sum += cells[m * width_];
      }
      const Pack share = 1.0 / sum;
      for (int m = 0; m < steps; ++m) cells[m * width_] *= share;
      log_denominators_[j * width_ + n] = top + log(sum);
      base_[n] -= log_denominators_[j * width_ + n];
    }
  }
}

// The answers meet the nodes only through the scores sum_j y_j a_j.
SALTUS_INLINE void NodeLikelihood::add_person(const NodeModel& model, int p, NodeModel& gradient) {
  const int items = static_cast<int>(answers_.steps.size());
  const int width = width_;
  const int* codes = &answers_.codes(0, p);
  const double weight = answers_.weights[p];
  Pack* posterior = posterior_.data();
  for (int n = 0; n < width; ++n) posterior[n] = base_[n];
  double constant = 0;
  bool complete = true;
  for (int j = 0; j < items; ++j) {
    if (codes[j] < 0) {
      complete = false;
      for (int n = 0; n < width; ++n) posterior[n] += log_denominators_[j * width + n];
      continue;
    }
    // Written without a branch on the answer, which no processor could predict.
    const int at = first_step_[j] + std::max(codes[j], 1) - 1;
    const double above_zero = std::min(codes[j], 1);
    constant += above_zero * model.intercepts[at];
    gradient.intercepts[at] += above_zero * weight;
  }
  for (int f = 0; f < size_; ++f) {
    double score = 0;
    for (int j = 0; j < items; ++j) score += std::max(codes[j], 0) * model.loadings(f, j);
    scores_[f] = score;
    for (int n = 0; n < width; ++n) posterior[n] += score * nodes_[f * width + n];
  }
  Pack top = -kInfinity;
  for (int n = 0; n < width; ++n) top = max(top, posterior[n]);
  const double largest = top.largest();
  Pack sum = 0.0;
  for (int n = 0; n < width; ++n) {
    posterior[n] = exp(posterior[n] - largest, kFloor);
    sum += posterior[n];
  }
  by_person_[p] = constant + largest + std::log(sum.sum());

  const Pack share = weight / sum.sum();
  for (int n = 0; n < width; ++n) {
    posterior[n] *= share;
    persons_[n] += posterior[n];
  }
  for (int f = 0; f < size_; ++f) {
    const Pack score = scores_[f];
    Pack moment = 0.0;
    for (int n = 0; n < width; ++n) {
      moment += posterior[n] * nodes_[f * width + n];
      node_gradient_[f * width + n] += score * posterior[n];
    }
    const double mean = moment.sum();
    for (int j = 0; j < items; ++j) gradient.loadings(f, j) += std::max(codes[j], 0) * mean;
  }
  for (int j = 0; !complete && j < items; ++j) {
    for (int n = 0; codes[j] < 0 && n < width; ++n) skipped_[j * width + n] += posterior[n];
  }
}

SALTUS_INLINE void NodeLikelihood::differentiate_items(const NodeModel& model,
                                                       NodeModel& gradient) {
  Pack* expected = posterior_.data();
  for (int j = 0; j < answers_.steps.size(); ++j) {
    for (int n = 0; n < width_; ++n) expected[n] = 0.0;
    for (int m = 0; m < answers_.steps[j]; ++m) {
      Pack total = 0.0;
      for (int n = 0; n < width_; ++n) {
        const Pack count = (persons_[n] - skipped_[j * width_ + n]) *
                           probabilities_[(first_step_[j] + m) * width_ + n];
        total += count;
        expected[n] += (m + 1.0) * count;
      }
      gradient.intercepts[first_step_[j] + m] -= total.sum();
    }
    for (int f = 0; f < size_; ++f) {
      Pack moment = 0.0;
      for (int n = 0; n < width_; ++n) {
        moment += expected[n] * nodes_[f * width_ + n];
        node_gradient_[f * width_ + n] -= model.loadings(f, j) * expected[n];
      }
      gradient.loadings(f, j) -= moment.sum();
    }
  }
}

double NodeLikelihood::evaluate(const NodeModel& model, NodeModel& gradient) {
  prepare(model, gradient);
  dispatch(simd_, [&] {
    tabulate_items(model);
    for (int p = 0; p < answers_.weights.size(); ++p) add_person(model, p, gradient);
    differentiate_items(model, gradient);
  });
  const Eigen::Index count = model.nodes.rows();
  gradient.log_weights = Eigen::Map<const Vector>(values_of(persons_.data()), count);
  gradient.nodes.resize(count, size_);
  for (int f = 0; f < size_; ++f)
    std::copy_n(values_of(&node_gradient_[f * width_]), count, &gradient.nodes(0, f));
  return answers_.weights.dot(by_person_);
}

}  // namespace saltus::structures
