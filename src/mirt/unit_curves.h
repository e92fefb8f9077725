#ifndef SALTUS_MIRT_UNIT_CURVES_H
#define SALTUS_MIRT_UNIT_CURVES_H

#include "core/quadrature.h"
#include "mirt/bend.h"
#include "mirt/curves.h"
#include "mirt/sample.h"

namespace saltus::mirt {

// The probabilities `p` of a unit's levels at four nodes, and their scores `s`: d log p / d the
// unit's parameters, level by level. A testlet's variable is integrated out by `rule`.
class UnitCurves {
 public:
  UnitCurves(const Sample& sample, const NormalGrid& rule)
      : items_(sample.data.items), layout_(sample.layout), rule_(rule), curve_(items_) {
    for (const Unit& unit : sample.units) {
      p.resize(std::max<std::size_t>(p.size(), unit.levels));
      s.resize(std::max(s.size(), unit.levels * unit.places.size()));
      single_p_.resize(std::max<std::size_t>(single_p_.size(), unit.singles));
      single_s_.resize(std::max(single_s_.size(), unit.singles * unit.places.size()));
    }
    single_counts_.resize(single_p_.size());
    u_.resize(curve_.e.size());
    bends_.fill(Bend(0, layout_.symmetric));
  }

  // `raw` points to one class, and z[k * stride] to the nodes of trait k.
  SALTUS_INLINE void evaluate(const Unit& unit, const double* raw, const Pack* z, int stride,
                              bool scored) {
    for (int k = 0; k < layout_.traits; ++k) z_[k] = z[k * stride];
    if (unit.answers.empty()) {
      evaluate_item(unit.items[0], raw, 0, p.data(), scored ? s.data() : nullptr);
    } else {
      evaluate_testlet(unit, raw, scored);
    }
  }

  // Adds to `sums` the scores of the levels times their counts, which lie `stride` apart like z.
  SALTUS_INLINE void add_scores(const Unit& unit, const double* raw, const Pack* z,
                                const Pack* counts, int stride, Pack* sums) {
    evaluate(unit, raw, z, stride, unit.answers.empty());
    if (!unit.answers.empty()) return add_testlet_scores(unit, raw, counts, stride, sums);
    const std::size_t places = unit.places.size();
    for (int y = 0; y < unit.levels; ++y) {
      for (std::size_t at = 0; at < places; ++at)
        sums[at] += counts[y * stride] * s[y * places + at];
    }
  }

  Packs p, s;

 private:
  SALTUS_INLINE int count_places(const Item& item) const {
    return item.rows() * layout_.axes + item.predictors + (layout_.bent ? layout_.traits : 0);
  }

  // P(y | u) at u_r = sum_k a_rk x_k, for the bent traits x and the testlet effect `own`. The
  // scores are x_k d log P / du_r for slopes, then the intercepts', then (dx_k/dbend) d log P /
  // dx_k.
  SALTUS_INLINE void evaluate_item(int j, const double* raw, double own, Pack* to_p, Pack* to_s) {
    const Item& item = items_[j];
    const int axes = layout_.axes;
    const int bends = layout_.bent ? layout_.traits : 0;
    const double* slopes = raw + layout_.slope(item.row, 0);
    Pack x[4];
    Pack by_bend[3];
    for (int k = 0; k < axes; ++k) x[k] = k < layout_.traits ? z_[k] : Pack(own);
    for (int k = 0; k < bends; ++k) {
      if (raw[layout_.bend(j, k)] != bend_of_[k]) {
        bend_of_[k] = raw[layout_.bend(j, k)];
        bends_[k] = Bend(bend_of_[k], layout_.symmetric);
      }
      x[k] = bends_[k](z_[k]);
      by_bend[k] = bends_[k].by_k(z_[k], x[k]);
    }
    for (int r = 0; r < item.rows(); ++r) {
      u_[r] = 0.0;
      for (int k = 0; k < axes; ++k) u_[r] += slopes[r * axes + k] * x[k];
    }
    curve_.evaluate(item, u_.data(), raw + layout_.intercept(0));
    for (int y = 0; y < item.categories; ++y) to_p[y] = curve_.p[y];
    for (int y = 0; to_s != nullptr && y < item.categories; ++y) {
      for (int r = 0; r < item.rows(); ++r) {
        u_[r] = curve_.by_row(item, y, r);
        for (int k = 0; k < axes; ++k) *to_s++ = u_[r] * x[k];
      }
      for (int c = 0; c < item.predictors; ++c) *to_s++ = curve_.s[y * item.predictors + c];
      for (int k = 0; k < bends; ++k) {
        Pack by_trait = 0.0;
        for (int r = 0; r < item.rows(); ++r) by_trait += slopes[r * axes + k] * u_[r];
        *to_s++ = by_trait * by_bend[k];
      }
    }
  }

  SALTUS_INLINE void evaluate_singles(const Unit& unit, const double* raw, double own,
                                      bool scored) {
    Pack* to_p = single_p_.data();
    Pack* to_s = single_s_.data();
    for (const int j : unit.items) {
      evaluate_item(j, raw, own, to_p, scored ? to_s : nullptr);
      to_p += items_[j].categories;
      to_s += items_[j].categories * count_places(items_[j]);
    }
  }

  // Calls visit(its index among the singles) for each answer of a level.
  template <typename Visit>
  SALTUS_INLINE void each_answer(const Unit& unit, int level, const Visit& visit) const {
    const std::int8_t* y = &unit.answers[level * unit.items.size()];
    int first = 0;
    for (std::size_t m = 0; m < unit.items.size(); first += items_[unit.items[m++]].categories) {
      if (y[m] >= 0) visit(first + y[m]);
    }
  }

  // At each value of the variable, the levels' counts are first shared out among the single
  // answers, so that no level needs a score of its own.
  SALTUS_INLINE void add_testlet_scores(const Unit& unit, const double* raw, const Pack* counts,
                                        int stride, Pack* sums) {
    for (int level = 0; level < unit.levels; ++level) p[level] = counts[level * stride] / p[level];
    for (Eigen::Index q = 0; q < rule_.weights.size(); ++q) {
      evaluate_singles(unit, raw, rule_.nodes.data()[q], true);
      for (int at = 0; at < unit.singles; ++at) single_counts_[at] = 0.0;
      for (int level = 0; level < unit.levels; ++level) {
        Pack joint = rule_.weights.data()[q] * p[level];
        each_answer(unit, level, [&](int at) { joint *= single_p_[at]; });
        each_answer(unit, level, [&](int at) { single_counts_[at] += joint; });
      }
      const Pack* count = single_counts_.data();
      const Pack* score = single_s_.data();
      Pack* to = sums;
      for (const int j : unit.items) {
        const int places = count_places(items_[j]);
        for (int y = 0; y < items_[j].categories; ++y, ++count) {
          for (int at = 0; at < places; ++at) to[at] += *count * *score++;
        }
        to += places;
      }
    }
  }

  // A level's score is the mean of its items' scores under the posterior of the variable.
  SALTUS_INLINE void evaluate_testlet(const Unit& unit, const double* raw, bool scored) {
    const std::size_t places = scored ? unit.places.size() : 0;
    for (int level = 0; level < unit.levels; ++level) p[level] = 1e-300;
    for (std::size_t at = 0; at < unit.levels * places; ++at) s[at] = 0.0;
    for (Eigen::Index q = 0; q < rule_.weights.size(); ++q) {
      evaluate_singles(unit, raw, rule_.nodes.data()[q], scored);
      for (int level = 0; level < unit.levels; ++level)
        add_level(unit, level, rule_.weights.data()[q], scored);
    }
    for (int level = 0; scored && level < unit.levels; ++level) {
      const Pack share = 1.0 / p[level];
      for (std::size_t at = 0; at < places; ++at) s[level * places + at] *= share;
    }
  }

  SALTUS_INLINE void add_level(const Unit& unit, int level, double weight, bool scored) {
    const std::int8_t* y = &unit.answers[level * unit.items.size()];
    Pack joint = weight;
    each_answer(unit, level, [&](int at) { joint *= single_p_[at]; });
    p[level] += joint;
    const Pack* from = single_s_.data();
    Pack* to = &s[level * unit.places.size()];
    for (std::size_t m = 0; scored && m < unit.items.size(); ++m) {
      const Item& item = items_[unit.items[m]];
      const int places = count_places(item);
      for (int at = 0; y[m] >= 0 && at < places; ++at) to[at] += joint * from[y[m] * places + at];
      from += item.categories * places;
      to += places;
    }
  }

  const std::vector<Item>& items_;
  const Layout& layout_;
  const NormalGrid& rule_;
  Curve curve_;
  Packs z_ = Packs(3);
  Packs u_, single_p_, single_s_, single_counts_;
  std::array<Bend, 3> bends_;
  std::array<double, 3> bend_of_{};
};

}  // namespace saltus::mirt

#endif
