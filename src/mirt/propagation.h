#ifndef SALTUS_MIRT_PROPAGATION_H
#define SALTUS_MIRT_PROPAGATION_H

#include <array>

#include "mirt/block.h"

// Expectation propagation for one block: each item's site is chosen so that the normal posterior
// has the mean and variance it would have with the item's true curve in the site's place.
namespace saltus::mirt {

// The normal posterior that the sites imply: its precision is I + sum_j tau_j a_j a_j'.
template <typename F>
SALTUS_INLINE void combine_sites(const BlockModel& model, Block<F>& block) {
  const int D = model.D;
  F* root = block.root.data();
  F* inverse = block.inverse.data();
  multiply(model.outer_by_entry.data(), packed(D, 0), model.J, block.tau, root);
  multiply(model.slopes_by_axis.data(), D, model.J, block.nu, block.shift.data());
  for (int r = 0; r < D; ++r) {
    F* row = root + packed(r, 0);
    for (int c = 0; c < r; ++c) {
      row[c] = (row[c] - dot(row, root + packed(c, 0), c)) * root[packed(c, c)];
    }
    row[r] = inverse_root(max(1.0f + row[r] - dot(row, row, r), 1.0f));
    for (int c = 0; c < r; ++c) {
      F sum = 0.0f;
      for (int k = c; k < r; ++k) sum -= row[k] * inverse[packed(k, c)];
      inverse[packed(r, c)] = sum * row[r];
    }
    inverse[packed(r, r)] = row[r];
  }
  for (int r = 0; r < D; ++r) {
    for (int c = 0; c <= r; ++c) {
      F sum = 0.0f;
      for (int k = r; k < D; ++k) sum += inverse[packed(k, r)] * inverse[packed(k, c)];
      block.covariance[packed(r, c)] = sum;
    }
  }
  multiply_symmetric(block.covariance.data(), D, block.shift.data(), block.mean.data());
  multiply(model.slopes.data(), model.J, D, block.mean.data(), block.m.data());
}

// -log det(R).
template <typename F>
SALTUS_INLINE F log_volume(int D, const Block<F>& block) {
  F sum = 0.0f;
  for (int k = 0; k < D; ++k) sum += log(block.root[packed(k, k)]);
  return sum;
}

// E[F(x + e)] for e ~ N(0, variance). The logistic function is a mixture of four normal
// distribution functions to within 5e-6, and each of those smooths in closed form. Their tails come
// from a polynomial for Mills' ratio.
template <typename F>
SALTUS_INLINE Smoothed<F> smooth_logistic(const F& x, const F& variance) {
  constexpr std::array<float, 4> kShare{0.10649899f, 0.45836123f, 0.37418907f, 0.06095071f};
  constexpr std::array<float, 4> kScale{1.02313500f, 0.69877436f, 0.47512763f, 0.32106466f};
  Smoothed<F> sum{0.0f, 0.0f, 0.0f};
#pragma GCC unroll 4
  for (int c = 0; c < 4; ++c) {
    const F scale = inverse_root(variance + 1 / (kScale[c] * kScale[c]));
    const F y = clamp(x * scale, -9.0f, 9.0f);
    const F density = (kShare[c] * 0.398942280f) * exp(-0.5f * y * y);
    const F t = 1.0f / (1.0f + 0.25f * abs(y));
    const F high = 0.575601790f + t * (-0.501911340f + t * (0.745368526f - t * 0.200047054f));
    const F tail =
        density * t * (0.248587801f + t * (0.270158241f + t * (0.115562308f + t * high)));
    sum.value += if_less(y, 0.0f, tail, kShare[c] - tail);
    sum.slope += density * scale;
    sum.curvature -= density * scale * scale * y;
  }
  return sum;
}

// An answer's probability when u ~ N(mean, variance), with its derivatives in the mean. Also
// writes the derivatives of its logarithm in the intercepts.
template <typename F>
SALTUS_INLINE Smoothed<F> smooth_answer(const Item& item, const float* c, const Answer<F>& a,
                                        const F& mean, const F& variance, F* gradient) {
  if (item.kind == Kind::kGraded) {
    // Reflect, so that the difference is one of two small numbers and not of two near 1.
    const F centre = 2.0f * mean + (a.upper + a.lower);
    const F sign = if_less(centre, 0.0f, 1.0f, -1.0f);
    const Smoothed<F> upper = smooth_logistic(sign * (mean + a.upper), variance);
    const Smoothed<F> lower = smooth_logistic(sign * (mean + a.lower), variance);
    const F p = max(sign * (upper.value - lower.value), 1e-20f);
    for (int k = 1; k < item.categories; ++k) {
      gradient[k - 1] = (if_equal(a.y, static_cast<float>(k), upper.slope, 0.0f) -
                         if_equal(a.y, static_cast<float>(k - 1), lower.slope, 0.0f)) /
                        p;
    }
    return {p, upper.slope - lower.slope, sign * (upper.curvature - lower.curvature)};
  }
  Smoothed<F> s = smooth_logistic(a.sign * mean + a.upper, variance);
  s.slope *= a.sign;
  if (item.kind == Kind::kGuessing) {
    const F right = if_equal(a.y, 1.0f, 1.0f, 0.0f);
    const F known = 1.0f - a.seen * c[1];
    const F p = right * c[1] + known * s.value;
    gradient[1] = (right - a.seen * s.value) / p;
    s = {p, known * s.slope, known * s.curvature};
  }
  gradient[0] = s.slope / s.value;
  return s;
}

template <typename F>
struct Site {
  F tau, nu;
};

// The distribution of u_j in the posterior without item j's site.
template <typename F>
SALTUS_INLINE void find_cavity(int j, Block<F>& block) {
  Cavity<F>& cavity = block.cavities[j];
  cavity.widening = 1.0f / max(1.0f - block.tau[j] * block.v[j], 1e-4f);
  cavity.variance = cavity.widening * block.v[j];
  cavity.mean = cavity.widening * (block.m[j] - block.v[j] * block.nu[j]);
}

// The new site of a binary, guessing or graded item, from its answer's probability in the cavity.
template <typename F>
SALTUS_INLINE Site<F> match_in_closed_form(const Item& item, int j, Block<F>& block) {
  const Cavity<F>& cavity = block.cavities[j];
  const F share = 1.0f / cavity.answer.value;
  const F alpha = clamp(cavity.answer.slope * share, -1.0f, 1.0f);
  const F beta = alpha * alpha - cavity.answer.curvature * share;
  const F tau = block.tau[j];
  const F nu = block.nu[j];
  block.score[j] = alpha;
  block.pull[j] =
      cavity.widening * (clamp(beta, -0.5f, 0.5f) + alpha * (nu - tau * block.m[j] - alpha));
  block.log_site[j] = -0.5f * max(1.0f - tau * block.v[j], 1e-4f) *
                      (nu * nu * cavity.variance + cavity.mean * (2.0f * nu - tau * cavity.mean));
  // No true curve bends more than this; guessing curves also bend the wrong way, which is ignored.
  const float most = item.kind == Kind::kGraded ? 0.5f : 0.25f;
  const F new_tau = clamp(beta / max(1.0f - beta * cavity.variance, 1e-4f), 0.0f, most);
  return {new_tau, alpha + new_tau * (cavity.mean + alpha * cavity.variance)};
}

// The new site of a partial-credit item, by quadrature around the present posterior of u. Matching
// moments is the same as regressing the item's score on u.
template <typename F>
SALTUS_INLINE Site<F> match_by_quadrature(const BlockModel& model, int j, Block<F>& block) {
  constexpr int kNodes = 11;
  constexpr float kSpacing = 0.9f;
  constexpr float kNormalWeight = kSpacing * 0.398942280f;
  const Item& item = model.items[j];
  const Answer<F>& a = block.answers[j];
  const F tau = block.tau[j];
  const F m = block.m[j];
  const F alpha = block.nu[j] - tau * m;
  const F variance = max(block.v[j], 1e-6f);
  const F sd = variance * inverse_root(variance);
  F* p = block.work.data();
  F* gradient = &block.gradient[model.J * model.D + item.first];
  for (int k = 1; k < item.categories; ++k) gradient[k - 1] = 0.0f;
  F centre = 0.0f, total = 0.0f, sum_x = 0.0f, sum_xx = 0.0f, sum_r = 0.0f, sum_xr = 0.0f;
  for (int q = 0; q < kNodes; ++q) {
    const int step = q % 2 == 1 ? -(q + 1) / 2 : q / 2;
    const float x = kSpacing * static_cast<float>(step);
    const F delta = x * sd;
    F r;
    const F log_p = partial_credit(item, &model.intercepts[item.first], a, m + delta, p, r);
    if (q == 0) centre = log_p;
    const F log_weight = log_p - centre - delta * (alpha - 0.5f * tau * delta) - 0.5f * x * x;
    const F weight = exp(clamp(log_weight, -30.0f, 30.0f));
    total += weight;
    sum_x += weight * x;
    sum_xx += weight * (x * x);
    sum_r += weight * r;
    sum_xr += weight * r * x;
    for (int k = 1; k < item.categories; ++k) gradient[k - 1] += weight * p[k];
  }
  const F share = 1.0f / total;
  for (int k = 1; k < item.categories; ++k) {
    gradient[k - 1] = if_equal(a.y, static_cast<float>(k), 1.0f, 0.0f) - share * gradient[k - 1];
  }
  const F mean_x = share * sum_x;
  block.score[j] = share * sum_r;
  block.log_site[j] = centre + log(total * kNormalWeight) - m * (alpha + 0.5f * tau * m);
  const F spread = sd * max(share * sum_xx - mean_x * mean_x, 1e-3f);
  const float range = item.steps[item.categories - 1];
  const F new_tau =
      clamp((mean_x * block.score[j] - share * sum_xr) / spread, 0.0f, 0.25f * range * range);
  block.pull[j] = new_tau;
  return {new_tau, block.score[j] + new_tau * (m + sd * mean_x)};
}

// Moves all sites together by the share `damping` of the way, and returns the largest change.
// Each step has its own loop, since short loops let several items overlap in the processor.
template <typename F>
SALTUS_INLINE float update_sites(const BlockModel& model, float damping, Block<F>& block) {
  multiply(model.outer.data(), model.J, packed(model.D, 0), block.covariance.data(),
           block.v.data());
  for (int j = 0; j < model.J; ++j) find_cavity(j, block);
  for (int j = 0; j < model.J; ++j) {
    const Item& item = model.items[j];
    if (item.kind == Kind::kPartial) continue;
    Cavity<F>& cavity = block.cavities[j];
    cavity.answer =
        smooth_answer(item, &model.intercepts[item.first], block.answers[j], cavity.mean,
                      cavity.variance, &block.gradient[model.J * model.D + item.first]);
  }
  F change = 0.0f;
  for (int j = 0; j < model.J; ++j) {
    const Site<F> site = model.items[j].kind == Kind::kPartial
                             ? match_by_quadrature(model, j, block)
                             : match_in_closed_form(model.items[j], j, block);
    const F tau_step = block.answers[j].seen * site.tau - block.tau[j];
    const F nu_step = block.answers[j].seen * site.nu - block.nu[j];
    const F push = nu_step - block.m[j] * tau_step;
    change = max(change, block.v[j] * (tau_step * tau_step * block.v[j] + push * push));
    block.tau[j] += damping * tau_step;
    block.nu[j] += damping * nu_step;
  }
  return change.largest();
}

// Sweeps until the sites move by less than `tolerance`, in posterior SDs. Leaves EP's
// intercept gradient as of the last sweep. Sites that have not settled by the last sweep allowed
// cost only precision: every reported figure is corrected by sampling, whose error is measured.
template <typename F>
SALTUS_INLINE void propagate(const BlockModel& model, bool cold, float tolerance, Block<F>& block) {
  constexpr int kMaxSweeps = 60;
  for (int j = 0; j < model.J; ++j) block.nu[j] -= model.drift[j] * block.tau[j];
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    const float late = sweep < 20 ? 0.6f : 0.3f;
    const float damping = cold && sweep == 0 ? 0.5f : (sweep < 6 ? 1.0f : late);
    combine_sites(model, block);
    float change = 0;
    run_as<F>([&] { change = update_sites(model, damping, block); });
    if (change < tolerance * tolerance) break;
  }
}

// EP's log-likelihood as of the last sweep.
template <typename F>
SALTUS_INLINE F propagated_likelihood(const BlockModel& model, const Block<F>& block) {
  F sum = log_volume(model.D, block) + 0.5f * dot(block.shift.data(), block.mean.data(), model.D);
  for (int j = 0; j < model.J; ++j) {
    sum += block.log_site[j];
    if (model.items[j].kind == Kind::kPartial) continue;
    const Cavity<F>& cavity = block.cavities[j];
    sum += log(cavity.answer.value * cavity.widening * inverse_root(cavity.widening));
  }
  return sum;
}

// The gradient for a_j is that of the answer's log-probability under the cavity, which has the form
// score_j mean - pull_j covariance a_j. At EP's fixed point pull_j is tau_j, unless that was
// clipped.
template <typename F>
SALTUS_INLINE void propagated_gradient(const BlockModel& model, Block<F>& block) {
  const int D = model.D;
  for (int j = 0; j < model.J; ++j) {
    F* gradient = &block.gradient[j * D];
    multiply_symmetric(block.covariance.data(), D, &model.slopes[j * D], gradient);
    for (int k = 0; k < D; ++k) {
      gradient[k] = block.score[j] * block.mean[k] - block.pull[j] * gradient[k];
    }
  }
}

}  // namespace saltus::mirt

#endif
