#ifndef SALTUS_MIRT_SAMPLING_H
#define SALTUS_MIRT_SAMPLING_H

#include "mirt/propagation.h"
#include "mirt/weights.h"

// Importance sampling from the EP posterior for one block: its likelihood, gradient and scores.
namespace saltus::mirt {

// Adds the weighted residuals to `score`, their products with z to `moment`, and the weighted
// extras to the intercepts' part of `gradient`.
template <typename F>
SALTUS_INLINE void add_residuals(const BlockModel& model, const F* w, Block<F>& block) {
  F* intercepts = &block.gradient[model.J * model.D];
  for (int j = 0; j < model.J; ++j) {
    const F* r = &block.residuals[j * kPoints];
    F contrast[kPairs];
    F sum = 0.0f;
#pragma GCC unroll 4
    for (int p = 0; p < kPairs; ++p) {
      const F plus = w[2 * p] * r[2 * p];
      contrast[p] = plus - w[2 * p + 1] * r[2 * p + 1];
      sum += plus + w[2 * p + 1] * r[2 * p + 1];
    }
    block.score[j] += sum;
    F* moment = &block.moment[j * model.D];
    const F* z = block.z.data();
    for (int k = 0; k < model.D; ++k, z += kPairs) {
      F total = moment[k];
#pragma GCC unroll 4
      for (int p = 0; p < kPairs; ++p) total += contrast[p] * z[p];
      moment[k] = total;
    }
    const Item& item = model.items[j];
    if (item.kind == Kind::kBinary) continue;
    const int begin = item.first + (item.kind == Kind::kGuessing ? 1 : 0);
    const int end = item.kind == Kind::kGraded ? begin + 1 : item.end();
    for (int c = begin; c < end; ++c) intercepts[c] += dot(w, &block.extras[c * kPoints], kPoints);
  }
}

// Sets the log-likelihood. With kScores it also leaves the posterior means that add_residuals()
// collects, and the plain mean of z in `zeta`.
template <bool kScores, typename F>
SALTUS_INLINE void sample_block(const BlockModel& model, const Lattice& lattice, Block<F>& block) {
  const int D = model.D;
  F at_centre = log_volume(D, block) - 0.5f * dot(block.mean.data(), block.mean.data(), D);
  for (int j = 0; j < model.J; ++j) {
    at_centre += centre_item(model, j, block);
    multiply_lower(block.inverse.data(), D, &model.slopes[j * D], &block.b[j * D]);
    block.alpha[j] = block.nu[j] - block.tau[j] * block.m[j];
    block.score[j] = 0.0f;
  }
  for (F& x : block.moment) x = 0.0f;
  for (F& x : block.gradient) x = 0.0f;
  for (F& x : block.zeta) x = 0.0f;
  F reference = 0.0f;
  F total = 0.0f;
  for (int first = 0; first < lattice.n; first += kPairs) {
    Weights<F> weights;
    run_as<F>([&] { draw_points(model, lattice, first, block, weights); });
    run_as<F>([&] { project(model.J, D, block.b.data(), block.z.data(), block.t.data()); });
    run_as<F>([&] { weigh_points<kScores>(model, block, weights); });
    run_as<F>([&] { remove_sites<kScores>(model.J, block, weights); });
    F* w = weights.log_part;
    if (first == 0) reference = w[0];
    for (int q = 1; first == 0 && q < kPoints; ++q) reference = max(reference, w[q]);
    F sum = 0.0f;
    for (int q = 0; q < kPoints; ++q) {
      w[q] = exp(clamp(w[q] - reference, -30.0f, 60.0f));
      sum += w[q];
    }
    total += sum;
    if (!kScores) continue;
    run_as<F>([&] { add_residuals(model, w, block); });
    for (int p = 0; p < kPairs; ++p) {
      const F contrast = w[2 * p] - w[2 * p + 1];
      for (int k = 0; k < D; ++k) block.zeta[k] += contrast * block.z[k * kPairs + p];
    }
  }
  block.log_likelihood =
      reference + log(total * (0.5f / static_cast<float>(lattice.n))) + at_centre;
  if (!kScores) return;
  const F share = 1.0f / total;
  for (F& x : block.score) x *= share;
  for (F& x : block.moment) x *= share;
  for (F& x : block.gradient) x *= share;
  for (F& x : block.zeta) x *= share;
}

// Integration by parts gives the moments of z from the small residuals r_j, with far less noise
// than their plain averages have: E[z] = sum_j b_j E[r_j] and E[zz'] = I + sum_j b_j E[r_j z]'.
// The plain E[z] less this one is left in `shift`.
template <typename F>
SALTUS_INLINE void posterior_moments(const BlockModel& model, Block<F>& block) {
  const int D = model.D;
  for (int r = 0; r < D; ++r) {
    F zeta = 0.0f;
    for (int j = 0; j < model.J; ++j) zeta += block.b[j * D + r] * block.score[j];
    block.shift[r] = block.zeta[r] - zeta;
    block.zeta[r] = zeta;
    for (int c = 0; c <= r; ++c) {
      F sum = 0.0f;
      for (int j = 0; j < model.J; ++j) {
        sum += block.b[j * D + r] * block.moment[j * D + c] +
               block.b[j * D + c] * block.moment[j * D + r];
      }
      block.second[r * D + c] = block.second[c * D + r] = 0.5f * sum + (r == c ? 1.0f : 0.0f);
    }
  }
}

// Turns the extras' means into the gradient of item j's intercepts. `slope` is E[d log l / du], and
// `noise` is how far its plain average lies above that.
template <typename F>
SALTUS_INLINE void intercept_gradient(const BlockModel& model, int j, const F& slope,
                                      const F& noise, Block<F>& block) {
  const Item& item = model.items[j];
  const Answer<F>& a = block.answers[j];
  F* gradient = &block.gradient[model.J * model.D + item.first];
  if (item.kind == Kind::kPartial) {
    // The noise is shared among categories as a small shift of u would share it.
    F mean = 0.0f;
    F variance = 1e-6f;
    for (int k = 1; k < item.categories; ++k) {
      mean += item.steps[k] * gradient[k - 1];
      variance += item.steps[k] * item.steps[k] * gradient[k - 1];
    }
    const F shift = noise / max(variance - mean * mean, 1e-2f);
    for (int k = 1; k < item.categories; ++k) {
      const auto y = static_cast<float>(k);
      gradient[k - 1] =
          if_equal(a.y, y, 1.0f, 0.0f) - gradient[k - 1] * (1.0f + shift * (item.steps[k] - mean));
    }
  } else if (item.kind == Kind::kGraded) {
    const auto top = static_cast<float>(item.categories - 1);
    F upper = if_equal(a.y, top, slope, if_less(a.y, 1.0f, 0.0f, gradient[0] - 0.5f * noise));
    for (int k = 1; k < item.categories - 1; ++k) {
      upper += if_equal(a.y, static_cast<float>(k), model.gap_slope[item.first + k], 0.0f);
    }
    for (int k = 1; k < item.categories; ++k) {
      gradient[k - 1] = if_equal(a.y, static_cast<float>(k), upper, 0.0f) +
                        if_equal(a.y, static_cast<float>(k - 1), slope - upper, 0.0f);
    }
  } else {
    gradient[0] = slope;
  }
}

// Item j's score is r_j + alpha_j - tau_j b_j'z, so its mean and its product with z follow from the
// moments; the gradient for a_j is the mean of the score times theta = mean + R^-T z.
template <typename F>
SALTUS_INLINE void sampled_gradient(const BlockModel& model, Block<F>& block) {
  const int D = model.D;
  F* with_z = block.work.data();
  for (int j = 0; j < model.J; ++j) {
    const F* b = &block.b[j * D];
    const F slope = block.score[j] + block.alpha[j] - block.tau[j] * dot(b, block.zeta.data(), D);
    for (int k = 0; k < D; ++k) {
      with_z[k] = block.moment[j * D + k] + block.alpha[j] * block.zeta[k] -
                  block.tau[j] * dot(&block.second[k * D], b, D);
    }
    for (int c = 0; c < D; ++c) {
      F sum = slope * block.mean[c];
      for (int r = c; r < D; ++r) sum += block.inverse[packed(r, c)] * with_z[r];
      block.gradient[j * D + c] = sum;
    }
    intercept_gradient(model, j, slope, -block.tau[j] * dot(b, block.shift.data(), D), block);
  }
}

// The posterior mean and variance of each row of the basis times theta.
template <typename F>
SALTUS_INLINE void sampled_scores(const BlockModel& model, Block<F>& block) {
  const int D = model.D;
  F* t = block.work.data();
  multiply(model.basis.data(), D, D, block.mean.data(), block.score_means.data());
  for (int k = 0; k < D; ++k) {
    multiply_lower(block.inverse.data(), D, &model.basis[k * D], t);
    const F offset = dot(t, block.zeta.data(), D);
    F variance = -offset * offset;
    for (int r = 0; r < D; ++r) variance += t[r] * dot(&block.second[r * D], t, D);
    block.score_means[k] += offset;
    block.score_variances[k] = max(variance, 1e-8f);
  }
}

}  // namespace saltus::mirt

#endif
