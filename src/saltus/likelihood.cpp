#include "saltus/likelihood.h"

#include <algorithm>
#include <cmath>

#include "core/pack_math.h"
#include "core/special.h"

namespace saltus::stages {
namespace {

// Turns class x cell log weights into probabilities in place, and stores the log of each sum.
SALTUS_INLINE void softmax_by_cell(Pack* table, int classes, int width, Pack* log_sums) {
  // Two classes need one exponential, not two. Short loops let more cells overlap in the processor.
  for (int c = 0; classes == 2 && c < width; ++c) {
    const Pack base = max(table[c], table[width + c] - 80.0);
    const Pack odds = exp(table[width + c] - base, -80);
    log_sums[c] = base;
    table[width + c] = odds;
  }
  for (int c = 0; classes == 2 && c < width; ++c) {
    const Pack sum = 1.0 + table[width + c];
    const Pack share = 1.0 / sum;
    log_sums[c] += log(sum);
    table[c] = share;
    table[width + c] *= share;
  }
  for (int c = 0; classes != 2 && c < width; ++c) {
    Pack top = table[c];
    for (int g = 1; g < classes; ++g) top = max(top, table[g * width + c]);
    Pack sum = 0.0;
    for (int g = 0; g < classes; ++g) {
      table[g * width + c] = exp(table[g * width + c] - top, -80);
      sum += table[g * width + c];
    }
    const Pack share = 1.0 / sum;
    for (int g = 0; g < classes; ++g) table[g * width + c] *= share;
    log_sums[c] = top + log(sum);
  }
}

SALTUS_INLINE double dot(const Packs& a, const Packs& b) {
  const std::size_t half = a.size() / 2;
  Pack low = a.size() % 2 == 1 ? a.back() * b.back() : Pack(0.0);
  Pack high = 0.0;
  for (std::size_t c = 0; c < half; ++c) {
    low += a[c] * b[c];
    high += a[half + c] * b[half + c];
  }
  return (low + high).sum();
}

}  // namespace

Likelihood::Likelihood(const Shape& shape, const Cells& cells, const Integration& settings)
    : shape_(shape),
      cells_(cells),
      simd_(settings.simd),
      width_(packs_for(cells.count)),
      prior_width_(shape.class_terms > 1 ? width_ : 1),
      by_joint_(packs_for(cells.joint_count)),
      log_prior_(shape.classes * prior_width_),
      prior_(shape.classes * prior_width_),
      posterior_(shape.classes * width_),
      cell_logs_(width_),
      persons_(width_) {
  for (int g = 0; g < shape.classes; ++g) {
    if (!settings.propagate) {
      integrals_.push_back(make_grid_integral(shape, cells, g, settings));
    } else if (settings.points > 0) {
      integrals_.push_back(make_sampled_integral(shape, cells, g, settings));
    } else {
      integrals_.push_back(make_propagation(shape, cells, g, settings));
    }
  }
}

SALTUS_INLINE void Likelihood::set_class_priors(const Parameters& parameters) {
  for (int g = 0; g < shape_.classes; ++g) {
    const double* gamma = &parameters.gamma[g * shape_.class_terms];
    for (int c = 0; c < prior_width_; ++c) {
      Pack logit = gamma[0];
      for (int j = 1; j < shape_.class_terms; ++j) logit += gamma[j] * cells_.class_design[j][c];
      prior_[g * prior_width_ + c] = log_prior_[g * prior_width_ + c] = logit;
    }
  }
  softmax_by_cell(prior_.data(), shape_.classes, prior_width_, cell_logs_.data());
  for (int g = 0; g < shape_.classes; ++g) {
    for (int c = 0; c < prior_width_; ++c) log_prior_[g * prior_width_ + c] -= cell_logs_[c];
  }
}

// log P(g) + sum tau t + log J, with log J in by_joint_.
SALTUS_INLINE void Likelihood::add_class_terms(const Parameters& parameters, int g) {
  const int width = width_;
  Pack* terms = &posterior_[g * width];
  const double* logs = values_of(by_joint_.data());
  const int* joint_of = cells_.joint_of.data();
  const Pack* log_prior = &log_prior_[g * prior_width_];
  const int stride = prior_width_ > 1 ? 1 : 0;
  for (int c = 0; c < width; ++c, joint_of += Pack::kWidth) {
    terms[c] = log_prior[c * stride] +
               Pack(logs[joint_of[0]], logs[joint_of[1]], logs[joint_of[2]], logs[joint_of[3]]);
  }
  for (std::size_t at = 0; at < shape_.free_taus.size(); ++at) {
    const double tau = parameters.tau[shape_.tau_at(g, 0, 0) + shape_.free_taus[at]];
    if (tau == 0) continue;
    const Pack* scores = cells_.group_scores[at].data();
    for (int c = 0; c < width; ++c) terms[c] += Pack(tau) * scores[c];
  }
}

double Likelihood::forward(const Parameters& parameters) {
  dispatch(simd_, [&] { set_class_priors(parameters); });
  for (int g = 0; g < shape_.classes; ++g) {
    if (!integrals_[g]->forward(parameters, by_joint_.data())) return -kInfinity;
    dispatch(simd_, [&] { add_class_terms(parameters, g); });
  }
  double sum = 0;
  dispatch(simd_, [&] {
    softmax_by_cell(posterior_.data(), shape_.classes, width_, cell_logs_.data());
    sum = dot(cells_.weights, cell_logs_);
  });
  for (int l = 0; l < shape_.step_count(); ++l)
    sum -= cells_.step_totals[l] * parameters.difficulty[l];
  return std::isfinite(sum) ? sum : -kInfinity;
}

double Likelihood::error() const {
  double variance = 0;
  for (int g = 0; g < shape_.classes; ++g) {
    Doubles persons(cells_.joint_count);
    for (int c = 0; c < cells_.count; ++c)
      persons[cells_.joint_of[c]] += values_of(cells_.weights.data())[c] * class_posterior(g)[c];
    variance += integrals_[g]->variance(persons.data());
  }
  return std::sqrt(variance);
}

double Likelihood::work() const {
  double sum = 50.0 * shape_.classes * width_;
  for (const auto& integral : integrals_) sum += integral->work();
  return sum;
}

// Leaves the class's expected persons in by_joint_. Class 1 has neither tau nor gamma.
SALTUS_INLINE void Likelihood::differentiate_class(int g, Parameters& gradient) {
  const int width = width_;
  for (int c = 0; c < width; ++c) persons_[c] = cells_.weights[c] * posterior_[g * width + c];
  for (Pack& pack : by_joint_) pack = 0.0;
  double* totals = values_of(by_joint_.data());
  const double* persons = values_of(persons_.data());
  const int* joint_of = cells_.joint_of.data();
  for (int c = 0, count = cells_.count; c < count; ++c) totals[joint_of[c]] += persons[c];
  if (g == 0) return;
  for (std::size_t at = 0; at < shape_.free_taus.size(); ++at) {
    gradient.tau[shape_.tau_at(g, 0, 0) + shape_.free_taus[at]] =
        dot(persons_, cells_.group_scores[at]);
  }
  const int stride = prior_width_ > 1 ? 1 : 0;
  for (int c = 0; c < width; ++c)
    persons_[c] -= cells_.weights[c] * prior_[g * prior_width_ + c * stride];
  for (int j = 0; j < shape_.class_terms; ++j) {
    gradient.gamma[g * shape_.class_terms + j] = dot(persons_, cells_.class_design[j]);
  }
}

void Likelihood::backward(const Parameters& parameters, Parameters& gradient) {
  for (Doubles* block : gradient.blocks()) std::fill(block->begin(), block->end(), 0.0);
  for (int l = 0; l < shape_.step_count(); ++l) gradient.difficulty[l] = -cells_.step_totals[l];
  for (int g = 0; g < shape_.classes; ++g) {
    dispatch(simd_, [&] { differentiate_class(g, gradient); });
    integrals_[g]->backward(parameters, by_joint_.data(), gradient);
  }
}

}  // namespace saltus::stages
