#ifndef SALTUS_MIRT_BLOCK_H
#define SALTUS_MIRT_BLOCK_H

#include <cstdint>
#include <vector>

#include "core/lattice.h"
#include "core/pack_math.h"
#include "mirt/items.h"

// The EP and sampling kernels work on a block of patterns at once, one to a lane, in single
// precision. This file holds what they share. J counts items, D traits, and symmetric and lower
// triangular matrices are packed by rows.
namespace saltus::mirt {

constexpr int kPairs = 4;  // mirrored pairs of points that are sampled together
constexpr int kPoints = 2 * kPairs;
constexpr float kFar = 1e4f;  // an intercept at which a logistic curve is 0 or 1
constexpr double kSteep = 7;

constexpr int packed(int row, int column) { return row * (row + 1) / 2 + column; }

// The parameters, laid out for the kernels.
struct BlockModel {
  const Item* items = nullptr;
  int J = 0;
  int D = 0;
  std::vector<float> slopes;          // J x D
  std::vector<float> slopes_by_axis;  // D x J
  std::vector<float> outer;           // J x packed: a a', with the off-diagonal doubled
  std::vector<float> outer_by_entry;  // packed x J: a a'
  std::vector<float> intercepts;
  // For the graded category below each intercept, of width w: log(1 - exp(-w)) and its derivative.
  std::vector<float> log_gap;
  std::vector<float> gap_slope;
  std::vector<char> steep;       // by item: whether its slopes are longer than kSteep
  std::vector<float> drift;      // by item: how far its curve has moved since the sites were fitted
  std::vector<float> fattening;  // by axis
  std::vector<float> basis;      // D x D by rows, or empty
};

// One item's answers. The curve of a binary or guessing item is F(sign u + upper). A graded answer
// lies between the intercepts `upper` and `lower`. A missing answer has probability 1.
template <typename F>
struct Answer {
  F y, seen, sign, upper, lower;
};

// A logistic curve about a centre c: F(x + t) = F(c) / (p + q exp(-offset - t)), with p = F(c),
// q = 1 - p and offset = x - c. The centre is x, so that one exponential serves t and -t. For a
// steep item q and exp(-t) would each leave a float's range, and the centre is 0.
template <typename F>
struct Centre {
  F p, q, offset;
};

// A probability, with its first two derivatives in the mean of u.
template <typename F>
struct Smoothed {
  F value, slope, curvature;
};

// The normal distribution of u_j without item j's site, and the answer's probability under it.
template <typename F>
struct Cavity {
  F mean, variance;
  F widening;  // the variance over that with the site
  Smoothed<F> answer;
};

template <typename F>
struct Block {
  Block(int J, int D, int intercepts)
      : answers(J),
        root(packed(D, 0)),
        inverse(root),
        covariance(root),
        shift(D),
        mean(D),
        m(J),
        v(J),
        cavities(J),
        log_site(J),
        score(J),
        pull(J),
        b((J + 1) * D),
        alpha(J),
        centres(2 * J),
        z(D * kPairs),
        t((J + 1) * kPairs),
        residuals(J * kPoints),
        extras(intercepts * kPoints),
        moment(J * D),
        zeta(D),
        second(D * D),
        work(J + kMaxCategories + D),
        shifts(D * F::kWidth),
        gradient(J * D + intercepts),
        score_means(D),
        score_variances(D) {}

  std::vector<Answer<F>> answers;

  // Item j stands in the posterior as the site exp(nu_j u - tau_j u^2 / 2).
  F* tau = nullptr;
  F* nu = nullptr;
  std::vector<F> root;        // R, with RR' the precision; the diagonal holds its reciprocals
  std::vector<F> inverse;     // R^-1
  std::vector<F> covariance;  // of theta, like `shift` (precision times mean) and `mean`
  std::vector<F> shift;
  std::vector<F> mean;
  std::vector<F> m;  // mean of u_j
  std::vector<F> v;  // variance of u_j
  std::vector<Cavity<F>> cavities;
  std::vector<F> log_site;  // log E[l_j / site_j], less what propagated_likelihood() adds
  std::vector<F> score;     // E[d log l_j / du]
  std::vector<F> pull;      // see propagated_gradient()

  // Sampling: theta = mean + R^-T z, so u_j = m_j + b_j'z.
  std::vector<F> b;
  std::vector<F> alpha;            // slope of log site_j at m_j
  std::vector<Centre<F>> centres;  // J x 2: the curves at `upper` and `lower`
  std::vector<F> z;                // D x kPairs
  std::vector<F> t;  // J x kPairs: b_j'z; this and `b` have a spare row, so items can go in twos
  std::vector<F> residuals;  // J x kPoints: the score of l_j less that of its site
  std::vector<F> extras;     // intercepts x kPoints: other terms of the intercepts' scores
  std::vector<F> moment;     // J x D: E[residual_j z]
  std::vector<F> zeta;       // E[z]
  std::vector<F> second;     // E[zz']
  std::vector<F> work;
  std::vector<Lattice::Shift> shifts;  // D x lanes

  F log_likelihood;
  std::vector<F> gradient;
  std::vector<F> score_means;
  std::vector<F> score_variances;
};

// out = matrix * x, for a matrix stored by rows that all lanes share.
template <typename F>
SALTUS_INLINE void multiply(const float* matrix, int rows, int columns, const F* x, F* out) {
  int r = 0;
  for (; r + 4 <= rows; r += 4) {
    const float* row = matrix + r * columns;
    F s0 = 0.0f, s1 = 0.0f, s2 = 0.0f, s3 = 0.0f;
    for (int c = 0; c < columns; ++c) {
      s0 += row[c] * x[c];
      s1 += row[c + columns] * x[c];
      s2 += row[c + 2 * columns] * x[c];
      s3 += row[c + 3 * columns] * x[c];
    }
    out[r] = s0;
    out[r + 1] = s1;
    out[r + 2] = s2;
    out[r + 3] = s3;
  }
  for (; r < rows; ++r) {
    F sum = 0.0f;
    for (int c = 0; c < columns; ++c) sum += matrix[r * columns + c] * x[c];
    out[r] = sum;
  }
}

// out = symmetric * x, where x is shared by the lanes or differs between them.
template <typename F, typename X>
SALTUS_INLINE void multiply_symmetric(const F* symmetric, int D, const X* x, F* out) {
  for (int r = 0; r < D; ++r) {
    F sum = 0.0f;
    for (int c = 0; c <= r; ++c) sum += symmetric[packed(r, c)] * x[c];
    for (int c = r + 1; c < D; ++c) sum += symmetric[packed(c, r)] * x[c];
    out[r] = sum;
  }
}

// out = lower * x, where all lanes share x.
template <typename F>
SALTUS_INLINE void multiply_lower(const F* lower, int D, const float* x, F* out) {
  for (int r = 0; r < D; ++r) {
    F sum = 0.0f;
    for (int c = 0; c <= r; ++c) sum += lower[packed(r, c)] * x[c];
    out[r] = sum;
  }
}

template <typename F>
SALTUS_INLINE F dot(const F* a, const F* b, int n) {
  F sum = 0.0f;
  for (int i = 0; i < n; ++i) sum += a[i] * b[i];
  return sum;
}

// `codes` holds the block's answers item by item, one to a lane.
template <typename F>
SALTUS_INLINE void read_answers(const BlockModel& model, const F* codes, Block<F>& block) {
  for (int j = 0; j < model.J; ++j) {
    const Item& item = model.items[j];
    const float* d = &model.intercepts[item.first];
    Answer<F>& a = block.answers[j];
    a.y = codes[j];
    a.seen = if_less(a.y, 0.0f, 0.0f, 1.0f);
    a.sign = a.seen * (2.0f * a.y - 1.0f);
    a.upper = if_less(a.y, 0.0f, kFar, a.sign * d[0]);
    if (item.kind != Kind::kGraded) continue;
    a.upper = kFar;
    a.lower = -kFar;
    for (int k = 1; k < item.categories; ++k) {
      a.upper = if_equal(a.y, static_cast<float>(k), d[k - 1], a.upper);
      a.lower = if_equal(a.y, static_cast<float>(k - 1), d[k - 1], a.lower);
    }
  }
}

// The log-probability of a partial-credit answer. Leaves all categories' probabilities in `p`, and
// the answer's score in `score`.
template <typename F>
SALTUS_INLINE F partial_credit(const Item& item, const float* d, const Answer<F>& a, const F& u,
                               F* p, F& score) {
  const int categories = item.categories;
  F top = 0.0f;
  F chosen = 0.0f;
  score = 0.0f;
  p[0] = 0.0f;
  for (int k = 1; k < categories; ++k) {
    p[k] = item.steps[k] * u + d[k - 1];
    top = max(top, p[k]);
    chosen = if_equal(a.y, static_cast<float>(k), p[k], chosen);
    score = if_equal(a.y, static_cast<float>(k), item.steps[k], score);
  }
  F sum = 0.0f;
  for (int k = 0; k < categories; ++k) {
    p[k] = exp(max(p[k] - top, -30.0f));
    sum += p[k];
  }
  const F share = a.seen / sum;
  for (int k = 1; k < categories; ++k) {
    p[k] *= share;
    score -= item.steps[k] * p[k];
  }
  return a.seen * (chosen - top - log(sum));
}

}  // namespace saltus::mirt

#endif
