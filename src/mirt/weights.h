#ifndef SALTUS_MIRT_WEIGHTS_H
#define SALTUS_MIRT_WEIGHTS_H

#include "mirt/block.h"

// The importance weights of one block's points. A point's weight is the product over items of the
// true curve over its site, which is near constant. Points come in groups of kPairs mirrored pairs:
// point 2p is at +z_p and point 2p + 1 at -z_p.
namespace saltus::mirt {

// Sets the centre of F(x + t), and returns log F there.
template <typename F>
SALTUS_INLINE F centre_logistic(F x, bool steep, Centre<F>& centre) {
  centre.offset = steep ? x : F(0.0f);
  x -= centre.offset;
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
  const bool steep = model.steep[j] != 0;
  if (item.kind == Kind::kPartial) return 0.0f;
  if (item.kind == Kind::kGraded) {
    F sum = centre_logistic(block.m[j] + a.upper, steep, centres[0]) +
            centre_logistic(-block.m[j] - a.lower, steep, centres[1]);
    for (int k = 1; k < item.categories - 1; ++k) {
      sum += if_equal(a.y, static_cast<float>(k), model.log_gap[item.first + k], 0.0f);
    }
    return sum;
  }
  const F log_p = centre_logistic(a.sign * block.m[j] + a.upper, steep, centres[0]);
  if (item.kind == Kind::kBinary) return log_p;
  const float guess = model.intercepts[item.first + 1];
  return log(if_equal(a.y, 1.0f, guess, 0.0f) + (1.0f - a.seen * guess) * centres[0].p);
}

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
      for (int q = 0; q < kPoints; ++q)
        sum[q] += b[q / kPairs * D + k] * z[k * kPairs + q % kPairs];
    }
#pragma GCC unroll 8
    for (int q = 0; q < kPoints; ++q) t[q] = sum[q];
  }
}

// exp(-offset - sign t) and exp(-offset + sign t).
template <typename F>
SALTUS_INLINE void both_ways(const F& t, const F& sign, bool steep, const Centre<F>& centre, F* e) {
  constexpr float kLog2e = 1.44269504f;
  const F power = t * (sign * kLog2e);
  if (!steep) return powers_of_two(clamp(power, -50.0f, 50.0f), e[1], e[0]);
  F unused;
  powers_of_two(clamp(centre.offset * kLog2e + power, -50.0f, 50.0f), unused, e[0]);
  powers_of_two(clamp(centre.offset * kLog2e - power, -50.0f, 50.0f), unused, e[1]);
}

// Each of the next four functions multiplies the weights by item j's curve at m + t and m - t. With
// kScores it leaves d log l / du in the block's residuals, and in its extras what the intercepts
// need besides.

// The curve is F(sign u + upper), whose score is sign (1 - F).
template <bool kScores, typename F>
SALTUS_INLINE void weigh_binary(int j, bool steep, Block<F>& block, Weights<F>& weights) {
  const F sign = block.answers[j].sign;
  const Centre<F> c = block.centres[2 * j];
  const F* t = &block.t[j * kPairs];
  F* scores = &block.residuals[j * kPoints];
#pragma GCC unroll 4
  for (int p = 0; p < kPairs; ++p) {
    F e[2];
    both_ways(t[p], sign, steep, c, e);
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const F factor = c.p + c.q * e[side];
      weights.divisor[2 * p + side] *= factor;
      if (kScores) scores[2 * p + side] = sign * c.q * e[side] / factor;
    }
  }
}

// F(u + upper) F(-u - lower), whose score is F(-u - upper) - F(u + lower).
template <bool kScores, typename F>
SALTUS_INLINE void weigh_graded(const Item& item, int j, bool steep, Block<F>& block,
                                Weights<F>& weights) {
  const Centre<F> upper = block.centres[2 * j];
  const Centre<F> lower = block.centres[2 * j + 1];
  F* scores = &block.residuals[j * kPoints];
  F* extras = &block.extras[item.first * kPoints];
  for (int p = 0; p < kPairs; ++p) {
    F e[2];
    const F& t = block.t[j * kPairs + p];
    both_ways(t, block.answers[j].seen, steep, upper, e);
    F f[2] = {e[1], e[0]};
    if (steep) both_ways(t, -block.answers[j].seen, steep, lower, f);
#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const int q = 2 * p + side;
      const F above = upper.p + upper.q * e[side];
      const F below = lower.p + lower.q * f[side];
      weights.divisor[q] *= above * below;
      if (kScores) extras[q] = upper.q * e[side] / above;
      if (kScores) scores[q] = extras[q] - lower.q * f[side] / below;
    }
  }
}

// g y + (1 - g) F(sign u + upper). The extra is the score of g.
template <bool kScores, typename F>
SALTUS_INLINE void weigh_guessing(const Item& item, int j, bool steep, float guess, Block<F>& block,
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
    both_ways(block.t[j * kPairs + p], a.sign, steep, c, e);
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
    weights.log_part[q] +=
        partial_credit(item, d, block.answers[j], u, p, block.residuals[j * kPoints + q]);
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
  for (int j = 0; j < model.J; ++j) {
    const Item& item = model.items[j];
    const bool steep = model.steep[j] != 0;
    if (item.kind == Kind::kBinary) {
      weigh_binary<kScores>(j, steep, block, weights);
    } else if (item.kind == Kind::kGraded) {
      weigh_graded<kScores>(item, j, steep, block, weights);
    } else if (item.kind == Kind::kGuessing) {
      weigh_guessing<kScores>(item, j, steep, model.intercepts[item.first + 1], block, weights);
    } else {
      weigh_partial<kScores>(item, j, &model.intercepts[item.first], block, weights);
    }
    if ((j + 1) % kFlushAfter == 0 || j + 1 == model.J) flush(weights);
  }
}

}  // namespace saltus::mirt

#endif
