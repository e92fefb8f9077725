#include "mirt/scoring.h"

#include <cmath>
#include <numeric>

#include "core/rng.h"
#include "mirt/bend.h"
#include "mirt/curves.h"

namespace saltus::mirt {
namespace {

constexpr int kLanes = Pack::kWidth;

// The slopes of a row that are not 0.
using Row = std::vector<std::pair<int, double>>;

// Four persons at a time, one in each lane. Square matrices are stored by rows.
class Party {
 public:
  Party(const Data& data, const Scoring& scoring)
      : data_(data),
        scoring_(scoring),
        traits_(scoring.point.traits()),
        rows_(scoring.point.slopes.cols()),
        curve_(data.items),
        moved_(data.items),
        u_(curve_.e.size()),
        y_(data.n_items()) {
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      for (int k = 0; k < traits_; ++k) {
        if (scoring.point.slopes(k, r) != 0) rows_[r].emplace_back(k, scoring.point.slopes(k, r));
      }
    }
    for (int k = 0; k < traits_; ++k) bends_.emplace_back(scoring.bends[k], scoring.symmetric);
    for (Packs* own : {&z, &x_, &mean_, &gradient_, &step_, &last_}) own->resize(traits_);
    for (Packs* own : {&information_, &lower_, &root_, &inverse_}) own->resize(traits_ * traits_);
  }

  SALTUS_INLINE void seat(const std::array<int, kLanes>& persons) {
    answered_.clear();
    for (int j = 0; j < data_.n_items(); ++j) {
      for (int l = 0; l < kLanes; ++l) y_[j].v[l] = data_.pattern(persons[l])[j];
      if (y_[j].largest() >= 0) answered_.push_back(j);
    }
    for (int k = 0; k < traits_; ++k) {
      for (int l = 0; l < kLanes; ++l) {
        z[k].v[l] = scoring_.start(k, persons[l]);
        mean_[k].v[l] = scoring_.means(k, persons[l]);
      }
    }
  }

  // Fisher scoring, with step lengths from the last two directions (Barzilai and Borwein). It
  // leaves the information at the estimate.
  SALTUS_INLINE void estimate(Estimator estimator) {
    Pack length = 1.0;
    Pack before = 1.0;
    for (int iteration = 0; iteration < 200; ++iteration) {
      differentiate();
      if (estimator == Estimator::kGiven) return;
      if (estimator == Estimator::kWeighted) add_warm();
      Pack size = 1e-300;
      Pack agreement = 0.0;
      for (int k = 0; k < traits_; ++k) {
        step_[k] = times(inverse_, k, gradient_);
        size += step_[k] * step_[k];
        agreement += iteration > 0 ? step_[k] * last_[k] : 0.0;
      }
      if (size.largest() < 1e-12) return;
      length = clamp(length / (1.0 - min(agreement / before, 0.5)), 0.02, 2.0);
      length = min(length, 1.0 / square_root(size));
      before = size;
      for (int k = 0; k < traits_; ++k) z[k] += length * (last_[k] = step_[k]);
    }
  }

  SALTUS_INLINE Pack variance(const Matrix& basis, int row) const {
    Pack sum = 0.0;
    for (int k = 0; k < traits_; ++k) {
      for (int m = 0; m < traits_; ++m)
        sum += basis(row, k) * basis(row, m) * inverse_[k * traits_ + m];
    }
    return sum;
  }

  // With W the log-likelihood less its mean, lz = W / sd(W). Snijders's form takes from W its
  // regression on the score, which is what estimating the traits uses up.
  SALTUS_INLINE void check(Pack* expected, Pack* spread, Pack& plain, Pack& corrected) {
    Pack w = 0.0;
    Pack variance = 1e-300;
    for (int k = 0; k < traits_; ++k) gradient_[k] = step_[k] = 0.0;
    for (int j = 0; j < data_.n_items(); ++j) {
      const Item& item = evaluate(j);
      const Pack seen = if_less(y_[j], 0.0, 0.0, 1.0);
      Pack mean = 0.0;
      expected[j] = spread[j] = 0.0;
      for (int c = 0; c < item.categories; ++c) expected[j] += item.steps[c] * curve_.p[c];
      if (y_[j].largest() < 0) continue;
      for (int c = 0; c < item.categories; ++c)
        mean += curve_.p[c] * (moved_.p[c] = log(max(curve_.p[c], 1e-300)));
      for (int c = 0; c < item.categories; ++c) {
        const Pack away = moved_.p[c] - mean;
        spread[j] += curve_.p[c] * (item.steps[c] - expected[j]) * (item.steps[c] - expected[j]);
        w += gave(j, c) * away;
        variance += seen * curve_.p[c] * away * away;
        for (int r = 0; r < item.rows(); ++r) {
          const Pack score = curve_.by_row(item, c, r);
          add(item.row + r, gave(j, c) * score, gradient_);
          add(item.row + r, seen * curve_.p[c] * away * score, step_);
        }
      }
    }
    plain = w / square_root(variance);
    invert(false);
    for (int k = 0; k < traits_; ++k) {
      const Pack slope = times(inverse_, k, step_);
      w -= slope * gradient_[k];
      variance -= slope * step_[k];
    }
    corrected = if_less(variance, 1e-6, std::nan(""), w / square_root(max(variance, 1e-6)));
  }

  // An independence sampler from the mode, whose proposals are t with the information there.
  SALTUS_INLINE void draw(Rng* rngs) {
    constexpr int kFreedom = 8;
    const Packs mode = z;
    Packs now = z;
    Pack weight = log_posterior();
    for (int move = 0; move < 15 + 2 * traits_; ++move) {
      Pack squares = 0.0;
      Pack chi = 1.0;
      Pack luck;
      for (int l = 0; l < kLanes; ++l) {
        for (int k = 0; k < traits_; ++k) step_[k].v[l] = rngs[l].normal();
        for (int pair = 0; pair < kFreedom / 2; ++pair) chi.v[l] *= rngs[l].uniform();
        luck.v[l] = rngs[l].uniform();
      }
      chi = -2.0 * log(chi);
      const Pack scale = square_root(kFreedom / chi);
      for (int k = 0; k < traits_; ++k) {
        z[k] = mode[k];
        for (int m = k; m < traits_; ++m) z[k] += scale * root_[m * traits_ + k] * step_[m];
        squares += step_[k] * step_[k];
      }
      const Pack own = log_posterior() + 0.5 * (kFreedom + traits_) * log(1.0 + squares / chi);
      const Pack bar = weight + log(luck);
      for (int k = 0; k < traits_; ++k) now[k] = if_less(bar, own, z[k], now[k]);
      weight = if_less(bar, own, own, weight);
    }
    z = now;
  }

  Packs z;

 private:
  SALTUS_INLINE static Pack square_root(const Pack& x) {
    return {std::sqrt(x.v[0]), std::sqrt(x.v[1]), std::sqrt(x.v[2]), std::sqrt(x.v[3])};
  }
  SALTUS_INLINE Pack gave(int j, int c) const { return if_equal(y_[j], c, 1.0, 0.0); }
  SALTUS_INLINE void add(int row, const Pack& amount, Packs& to) const {
    for (const auto& [k, slope] : rows_[row]) to[k] += slope * amount;
  }
  SALTUS_INLINE Pack times(const Packs& matrix, int k, const Packs& vector) const {
    Pack sum = 0.0;
    for (int m = 0; m < traits_; ++m) sum += matrix[k * traits_ + m] * vector[m];
    return sum;
  }

  SALTUS_INLINE const Item& evaluate(int j) {
    const Item& item = data_.items[j];
    for (int r = 0; r < item.rows(); ++r) {
      u_[r] = 0.0;
      for (const auto& [k, slope] : rows_[item.row + r]) u_[r] += slope * x_[k];
    }
    curve_.evaluate(item, u_.data(), scoring_.point.intercepts.data());
    return item;
  }

  SALTUS_INLINE Pack log_posterior() {
    Pack sum = 0.0;
    for (int k = 0; k < traits_; ++k) {
      x_[k] = bends_[k](z[k]);
      sum -= 0.5 * scoring_.precision[k] * (z[k] - mean_[k]) * (z[k] - mean_[k]);
    }
    for (const int j : answered_) {
      const Item& item = evaluate(j);
      Pack p = 1.0;
      for (int c = 0; c < item.categories; ++c) p = if_equal(y_[j], c, curve_.p[c], p);
      sum += log(max(p, 1e-300));
    }
    return sum;
  }

  // With x = bend(z), and item j's score s_j and information I_j in its predictors: the gradient is
  // (dx/dz) sum_j a_j s_j - precision (z - mean), and the information in x is sum_j a_j I_j a_j'.
  SALTUS_INLINE void differentiate() {
    for (int k = 0; k < traits_; ++k) {
      x_[k] = bends_[k](z[k]);
      gradient_[k] = 0.0;
    }
    for (Pack& entry : information_) entry = 0.0;
    for (const int j : answered_) {
      const Item& item = evaluate(j);
      for (int r = 0; r < item.rows(); ++r) {
        Pack score = 0.0;
        for (int c = 0; c < item.categories; ++c) score += gave(j, c) * curve_.by_row(item, c, r);
        add(item.row + r, score, gradient_);
        for (int q = 0; q < item.rows(); ++q) {
          const Pack both = if_less(y_[j], 0.0, 0.0, curve_.information(item, r, q));
          for (const auto& [k, a] : rows_[item.row + r]) {
            for (const auto& [m, b] : rows_[item.row + q])
              information_[k * traits_ + m] += a * b * both;
          }
        }
      }
    }
    for (int k = 0; k < traits_; ++k) {
      step_[k] = bends_[k].by_z(z[k], x_[k]);
      gradient_[k] = gradient_[k] * step_[k] - scoring_.precision[k] * (z[k] - mean_[k]);
    }
    invert(true);
  }

  // The information is in x. With `prior` its inverse is in z, whose rates are in `step_`. The
  // ridge gives a trait that no answer informs an enormous variance.
  SALTUS_INLINE void invert(bool prior) {
    const int n = traits_;
    for (int k = 0; k < n; ++k) {
      for (int m = 0; m <= k; ++m) {
        Pack rest = information_[k * n + m] * (prior ? step_[k] * step_[m] : 1.0);
        if (m == k) rest += (prior ? scoring_.precision[k] : 0) + 1e-9;
        for (int l = 0; l < m; ++l) rest -= lower_[k * n + l] * lower_[m * n + l];
        lower_[k * n + m] = m < k ? rest / lower_[m * n + m] : square_root(max(rest, 1e-12));
      }
      for (int m = 0; m <= k; ++m) {
        Pack rest = m == k ? 1.0 : 0.0;
        for (int l = m; l < k; ++l) rest -= lower_[k * n + l] * root_[l * n + m];
        root_[k * n + m] = rest / lower_[k * n + k];
      }
    }
    for (int k = 0; k < n; ++k) {
      for (int m = 0; m <= k; ++m) {
        Pack sum = 0.0;
        for (int l = k; l < n; ++l) sum += root_[l * n + k] * root_[l * n + m];
        inverse_[k * n + m] = inverse_[m * n + k] = sum;
      }
    }
  }

  // Warm's term is half the sum over categories of (dP / P) trace(V d^2 P), where V is the inverse
  // information. The second derivatives are differences of the first.
  SALTUS_INLINE void add_warm() {
    constexpr double kStep = 1e-6;
    for (const int j : answered_) {
      const Item& item = evaluate(j);
      for (int q = 0; q < item.rows(); ++q) {
        u_[q] += kStep;
        moved_.evaluate(item, u_.data(), scoring_.point.intercepts.data());
        u_[q] -= kStep;
        for (int s = 0; s < item.rows(); ++s) {
          Pack variance = 0.0;
          for (const auto& [k, a] : rows_[item.row + q]) {
            for (const auto& [m, b] : rows_[item.row + s])
              variance += a * b * inverse_[k * traits_ + m];
          }
          variance = if_less(y_[j], 0.0, 0.0, variance * (0.5 / kStep));
          for (int c = 0; c < item.categories; ++c) {
            const Pack bend = variance * (moved_.p[c] * moved_.by_row(item, c, s) -
                                          curve_.p[c] * curve_.by_row(item, c, s));
            for (int r = 0; r < item.rows(); ++r)
              add(item.row + r, bend * curve_.by_row(item, c, r), gradient_);
          }
        }
      }
    }
  }

  const Data& data_;
  const Scoring& scoring_;
  int traits_;
  std::vector<Row> rows_;
  std::vector<Bend> bends_;
  Curve curve_, moved_;
  Packs u_, y_;
  std::vector<int> answered_;  // by any of the four
  Packs x_, mean_, gradient_, step_, last_;
  Packs information_, lower_, root_, inverse_;  // root_ is the inverse of the Cholesky factor
};

// Calls the kernel work(party, its persons). Persons of one booklet sit together.
template <typename Work>
void for_parties(const Data& data, const Scoring& scoring, Runner& runner, const Work& work) {
  constexpr int kPersons = 64;
  const int n = data.n_patterns();
  std::vector<std::pair<int, int>> order(n);
  for (int i = 0; i < n; ++i) {
    order[i] = {0, i};
    for (int j = 0; j < data.n_items(); ++j) order[i].first += data.pattern(i)[j] < 0 ? j + 1 : 0;
  }
  std::sort(order.begin(), order.end());
  std::vector<Party> parties(runner.threads(), Party(data, scoring));
  runner.for_each((n + kPersons - 1) / kPersons, [&](int task, int slot) {
    for (int first = task * kPersons; first < std::min(n, (task + 1) * kPersons); first += kLanes) {
      std::array<int, kLanes> persons;
      for (int l = 0; l < kLanes; ++l) persons[l] = order[std::min(first + l, n - 1)].second;
      dispatch(runner.simd(), [&] {
        parties[slot].seat(persons);
        work(parties[slot], persons);
      });
    }
  });
}

SALTUS_INLINE void write(const Pack& values, int row, const std::array<int, kLanes>& persons,
                         Matrix& to) {
  for (int l = 0; l < kLanes; ++l) to(row, persons[l]) = values.v[l];
}

}  // namespace

Scores score_persons(const Data& data, const Scoring& scoring, Estimator estimator,
                     const Matrix& basis, bool residuals, Runner& runner) {
  const int n = data.n_patterns();
  const int items = residuals ? data.n_items() : 0;
  Scores scores{Matrix(scoring.point.traits(), n), Matrix(basis.rows(), n), Matrix(items, n),
                Matrix(items, n), Matrix(residuals ? 2 : 0, n)};
  for_parties(data, scoring, runner, [&](Party& party, const std::array<int, kLanes>& persons) {
    party.estimate(estimator);
    for (int k = 0; k < scores.traits.rows(); ++k) write(party.z[k], k, persons, scores.traits);
    for (int k = 0; k < basis.rows(); ++k)
      write(party.variance(basis, k), k, persons, scores.variances);
    if (!residuals) return;
    Packs moments(2 * items + 2);
    party.check(&moments[2], &moments[2 + items], moments[0], moments[1]);
    for (int row = 0; row < 2; ++row) write(moments[row], row, persons, scores.fit);
    for (int j = 0; j < items; ++j) {
      write(moments[2 + j], j, persons, scores.expected);
      write(moments[2 + items + j], j, persons, scores.spread);
    }
  });
  return scores;
}

Matrix draw_persons(const Data& data, const Scoring& scoring, Runner& runner) {
  Matrix draws(scoring.point.traits(), data.n_patterns());
  for_parties(data, scoring, runner, [&](Party& party, const std::array<int, kLanes>& persons) {
    party.estimate(Estimator::kMode);
    const auto stream = [&](int l) { return Rng(runner.seed(), persons[l]); };
    std::array<Rng, kLanes> rngs{stream(0), stream(1), stream(2), stream(3)};
    party.draw(rngs.data());
    for (int k = 0; k < draws.rows(); ++k) write(party.z[k], k, persons, draws);
  });
  return draws;
}

}  // namespace saltus::mirt
