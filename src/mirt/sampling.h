#ifndef SALTUS_MIRT_SAMPLING_H
#define SALTUS_MIRT_SAMPLING_H

#include "mirt/block.h"
#include "mirt/propagation.h"

// Importance sampling from the EP posterior for one block. A point's weight is the product over
// items of the true curve over its site, which is near constant. Points come in groups of kPairs
// mirrored pairs: point 2p is at +z_p and point 2p + 1 at -z_p.
namespace saltus::mirt {

// A point's weight, relative to that of z = 0, is exp(log_part) / divisor. Collecting the logistic
// curves in `divisor` saves a logarithm for each.
template <typename F>
struct Weights {
  F log_part[kPoints];
  F divisor[kPoints];
};

// Lattice coordinates x become z = x (1 + c x^2), whose tails are heavier than the posterior's.
template <typename F>
SALTUS_INLINE void draw_points(const BlockModel& model, const Lattice& lattice, int first,
                               Block<F>& block, Weights<F>& weights) {
  for (int k = 0; k < model.D; ++k) {
    typename F::Values x[kPairs] = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < F::kWidth; ++lane) {
      const float* from = lattice.coordinates(first, block.shifts[k * F::kWidth + lane]);
#pragma GCC unroll 4
      for (int p = 0; p < kPairs; ++p) x[p][lane] = from[p];
    }
#pragma GCC unroll 4
    for (int p = 0; p < kPairs; ++p) block.z[k * kPairs + p].v = x[p];
  }
  for (int p = 0; p < kPairs; ++p) {
    F log_ratio = 0.0f;
    F jacobian = 1.0f;
    F* z = &block.z[p];
    for (int k = 0; k < model.D; ++k, z += kPairs) {
      const F x = *z;
      const F bend = model.fattening[k] * x * x;
      *z = x + x * bend;
      log_ratio += (x - *z) * (x + *z);
      jacobian *= 1.0f + 3.0f * bend;
    }
    weights.log_part[2 * p] = weights.log_part[2 * p + 1] = 0.5f * log_ratio;
    weights.divisor[2 * p] = weights.divisor[2 * p + 1] = 1.0f / jacobian;
  }
}

// t_j = b_j'z, for two items at a time.
template <typename F>
SALTUS_INLINE void project(int J, int D, const F* b, const F* z, F* t) {
  for (int j = 0; j < J; j += 2, b += 2 * D, t += kPoints) {
    F sum[kPoints];
#pragma GCC unroll 8
    for (int q = 0; q < kPoints; ++q) sum[q] = b[q / kPairs * D] * z[q % kPairs];
    for (int k = 1; k < D; ++k) {
#pragma GCC unroll 8
      for (int q = 0; q < kPoints; ++q) sum[q] += b[q / kPairs * D + k] * z[k * kPairs + q % kPairs];
    }
#pragma GCC unroll 8
    for (int q = 0; q < kPoints; ++q) t[q] = sum[q];
  }
}

// exp(-sign t) and exp(sign t).
template <typename F>
SALTUS_INLINE void both_ways(const F& t, const F& sign, F* e) {
  powers_of_two(clamp(t * (sign * 1.44269504f), -50.0f, 50.0f), e[1], e[0]);
}

// Each of the next four functions multiplies the weights by item j's curve at m + t and m - t. With
// kScores it leaves d log l / du in the block's residuals, and in its extras what the intercepts
// need besides.
template <bool kScores, typename F>
SALTUS_INLINE void weigh_binary(int j, Block<F>& block, Weights<F>& weights) {
  const F sign = block.answers[j].sign;
  const Centre<F> c = block.centres[2 * j];
  const F* t = &block.t[j * kPairs];
  F* scores = &block.residuals[j * kPoints];
#pragma GCC unroll 4
  for (int p = 0; p < kPairs; ++p) {
    F e[2];
    both_ways(t[p], sign, e);
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const F factor = c.p + c.q * e[side];
      weights.divisor[2 * p + side] *= factor;
      if (kScores) scores[2 * p + side] = sign * c.q * e[side] / factor;
    }
  }
}

template <bool kScores, typename F>
SALTUS_INLINE void weigh_graded(const Item& item, int j, Block<F>& block, Weights<F>& weights) {
  const Centre<F> upper = block.centres[2 * j];
  const Centre<F> lower = block.centres[2 * j + 1];
  F* scores = &block.residuals[j * kPoints];
  F* extras = &block.extras[item.first * kPoints];
  for (int p = 0; p < kPairs; ++p) {
    F e[2];
    both_ways(block.t[j * kPairs + p], block.answers[j].seen, e);
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const int q = 2 * p + side;
      const F above = upper.p + upper.q * e[side];
      const F below = lower.p + lower.q * e[1 - side];
      weights.divisor[q] *= above * below;
      if (kScores) extras[q] = upper.q * e[side] / above;
      if (kScores) scores[q] = extras[q] - lower.q * e[1 - side] / below;
    }
  }
}

template <bool kScores, typename F>
SALTUS_INLINE void weigh_guessing(const Item& item, int j, float guess, Block<F>& block,
                                  Weights<F>& weights) {
  const Answer<F>& a = block.answers[j];
  const Centre<F> c = block.centres[2 * j];
  const F right = if_equal(a.y, 1.0f, 1.0f, 0.0f);
  const F known = 1.0f - a.seen * guess;
  const F at_centre = right * guess + known * c.p;
  F* scores = &block.residuals[j * kPoints];
  F* extras = &block.extras[(item.first + 1) * kPoints];
  for (int p = 0; p < kPairs; ++p) {
    F e[2];
    both_ways(block.t[j * kPairs + p], a.sign, e);
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const int q = 2 * p + side;
      const F share = 1.0f / (c.p + c.q * e[side]);
      const F curve = c.p * share;
      const F inverse = 1.0f / (right * guess + known * curve);
      weights.divisor[q] *= at_centre * inverse;
      if (kScores) scores[q] = a.sign * known * (curve * inverse) * (c.q * e[side] * share);
      if (kScores) extras[q] = (right - a.seen * curve) * inverse;
    }
  }
}

template <bool kScores, typename F>
SALTUS_INLINE void weigh_partial(const Item& item, int j, const float* d, Block<F>& block,
                                 Weights<F>& weights) {
  F* p = block.work.data();
  F* extras = &block.extras[item.first * kPoints];
  for (int q = 0; q < kPoints; ++q) {
    const F u = block.m[j] + (q % 2 == 0 ? 1.0f : -1.0f) * block.t[j * kPairs + q / 2];
    weights.log_part[q] += partial_credit(item.categories, d, block.answers[j], u, p,
                                          block.residuals[j * kPoints + q]);
    for (int k = 1; kScores && k < item.categories; ++k) extras[(k - 1) * kPoints + q] = p[k];
  }
}

// Turns the weights into plain logarithms. A divisor that has overflowed counts as exp(88), which
// still leaves its point no weight.
template <typename F>
SALTUS_INLINE void flush(Weights<F>& weights) {
#pragma GCC unroll 8
  for (int q = 0; q < kPoints; ++q) {
    weights.log_part[q] -= log(min(weights.divisor[q], 1e38f));
    weights.divisor[q] = 1.0f;
  }
}

// Divides the weights by the sites, and takes the sites' scores from the items'.
template <bool kScores, typename F>
SALTUS_INLINE void remove_sites(int J, Block<F>& block, Weights<F>& weights) {
  F odd[kPairs];  // the parts of the log sites that do and do not change sign with z
  F even[kPairs];
#pragma GCC unroll 4
  for (int p = 0; p < kPairs; ++p) odd[p] = even[p] = 0.0f;
  const F* t = block.t.data();
  F* residuals = block.residuals.data();
  for (int j = 0; j < J; ++j, t += kPairs, residuals += kPoints) {
    const F alpha = block.alpha[j];
    const F tau = block.tau[j];
#pragma GCC unroll 4
    for (int p = 0; p < kPairs; ++p) {
      const F bend = tau * t[p];
      odd[p] += alpha * t[p];
      even[p] += bend * t[p];
      if (kScores) residuals[2 * p] -= alpha - bend;
      if (kScores) residuals[2 * p + 1] -= alpha + bend;
    }
  }
#pragma GCC unroll 4
  for (int p = 0; p < kPairs; ++p) {
    weights.log_part[2 * p] += 0.5f * even[p] - odd[p];
    weights.log_part[2 * p + 1] += 0.5f * even[p] + odd[p];
  }
}

template <bool kScores, typename F>
SALTUS_INLINE void weigh_points(const BlockModel& model, Block<F>& block, Weights<F>& weights) {
  constexpr int kFlushAfter = 16;
  project(model.J, model.D, block.b.data(), block.z.data(), block.t.data());
  for (int j = 0; j < model.J; ++j) {
    const Item& item = model.items[j];
    if (item.kind == Kind::kBinary) {
      weigh_binary<kScores>(j, block, weights);
    } else if (item.kind == Kind::kGraded) {
      weigh_graded<kScores>(item, j, block, weights);
    } else if (item.kind == Kind::kGuessing) {
      weigh_guessing<kScores>(item, j, model.intercepts[item.first + 1], block, weights);
    } else {
      weigh_partial<kScores>(item, j, &model.intercepts[item.first], block, weights);
    }
    if ((j + 1) % kFlushAfter == 0 || j + 1 == model.J) flush(weights);
  }
  remove_sites<kScores>(model.J, block, weights);
}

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

// Sets the centre of F(x + t), and returns log F(x).
template <typename F>
SALTUS_INLINE F centre_logistic(const F& x, Centre<F>& centre) {
  const F e = exp(max(-abs(x), -45.0f));
  const F share = 1.0f / (1.0f + e);
  centre.p = share * if_less(x, 0.0f, e, 1.0f);
  centre.q = share * if_less(x, 0.0f, 1.0f, e);
  return min(x, 0.0f) + log(share);
}

// Sets item j's centres, and returns the part of its log-probability at m_j that the weights leave
// out. A graded answer has probability F(u + upper) F(-u - lower) (1 - exp(lower - upper)).
template <typename F>
SALTUS_INLINE F centre_item(const BlockModel& model, int j, Block<F>& block) {
  const Item& item = model.items[j];
  const Answer<F>& a = block.answers[j];
  Centre<F>* centres = &block.centres[2 * j];
  if (item.kind == Kind::kPartial) return 0.0f;
  if (item.kind == Kind::kGraded) {
    F sum = centre_logistic(block.m[j] + a.upper, centres[0]) +
            centre_logistic(-block.m[j] - a.lower, centres[1]);
    for (int k = 1; k < item.categories - 1; ++k) {
      sum += if_equal(a.y, static_cast<float>(k), model.log_gap[item.first + k], 0.0f);
    }
    return sum;
  }
  const F log_p = centre_logistic(a.sign * block.m[j] + a.upper, centres[0]);
  if (item.kind == Kind::kBinary) return log_p;
  const float guess = model.intercepts[item.first + 1];
  return log(if_equal(a.y, 1.0f, guess, 0.0f) + (1.0f - a.seen * guess) * centres[0].p);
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
    draw_points(model, lattice, first, block, weights);
    weigh_points<kScores>(model, block, weights);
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
    add_residuals(model, w, block);
    for (int p = 0; p < kPairs; ++p) {
      const F contrast = w[2 * p] - w[2 * p + 1];
      for (int k = 0; k < D; ++k) block.zeta[k] += contrast * block.z[k * kPairs + p];
    }
  }
  block.log_likelihood = reference + log(total * (0.5f / static_cast<float>(lattice.n))) + at_centre;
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
      mean += static_cast<float>(k) * gradient[k - 1];
      variance += static_cast<float>(k * k) * gradient[k - 1];
    }
    const F shift = noise / max(variance - mean * mean, 1e-2f);
    for (int k = 1; k < item.categories; ++k) {
      const auto y = static_cast<float>(k);
      gradient[k - 1] = if_equal(a.y, y, 1.0f, 0.0f) - gradient[k - 1] * (1.0f + shift * (y - mean));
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
