// The product rule. Since L is lower triangular, trait k varies over the first k axes only, and
// the last trait can be summed over its own axis before units are combined into joints. As a
// correlation nears 1 that axis needs fewer nodes, not more, and a correlation of 1 is no special
// case. The first axis varies fastest and fills whole packs.

#include <algorithm>
#include <cmath>

#include "core/pack_math.h"
#include "core/special.h"
#include "saltus/integral.h"

namespace saltus::stages {
namespace {

constexpr int kMaxGridDimensions = 3;
constexpr double kMaxTablePacks = 1 << 24;

class GridIntegral : public Integral {
 public:
  GridIntegral(const Shape& shape, const Cells& cells, int g, const Integration& settings)
      : Integral(shape, cells, g, settings),
        last_(shape.dimensions - 1),
        integrals_(packs_for(cells.joint_count), 1.0),
        shares_(integrals_) {}

  bool forward(const Parameters& parameters, Pack* log_integrals) override {
    if (!choose_rules(parameters)) return false;
    for (int k = 0; k <= last_; ++k) {
      place_nodes(parameters, k);
      if (!curves_[k].forward(parameters)) return false;
    }
    integrate();
    dispatch(settings_.simd, [&] {
      for (std::size_t j = 0; j < integrals_.size(); ++j) log_integrals[j] = log(integrals_[j]);
    });
    add_log_scales(log_integrals);
    return true;
  }

  void backward(const Parameters& parameters, const Pack* persons, Parameters& gradient) override {
    for (int k = 0; k <= last_; ++k) {
      adjoints_[k].assign(static_cast<std::size_t>(unit_count(k)) * summed_width(k), 0.0);
    }
    dispatch(settings_.simd, [&] {
      for (std::size_t j = 0; j < shares_.size(); ++j) shares_[j] = persons[j] / integrals_[j];
      if (last_ == 1) {
        spread_pairs();
      } else {
        for (int j = 0; j < cells_.joint_count; ++j) spread_joint(j, values_of(shares_.data())[j]);
      }
      for (int k = 0; k <= last_; ++k) count_persons(k);
    });
    for (int k = 0; k <= last_; ++k) {
      curves_[k].backward(parameters, gradient);
      differentiate_nodes(k, gradient);
    }
  }

  void moments(const Parameters& parameters, int k, Doubles& mean, Doubles& mean_square) override {
    const Packs plain = integrals_;
    for (Doubles* moment : {&mean, &mean_square}) {
      curves_[k].multiply_by_trait(parameters);
      integrate();
      for (int j = 0; j < cells_.joint_count; ++j) {
        (*moment)[j] = values_of(integrals_.data())[j] / values_of(plain.data())[j];
      }
    }
    curves_[k].forward(parameters);
    integrals_ = plain;
  }

 private:
  int unit_count(int k) const { return cells_.dimensions[k].unit_count(); }
  int unit_of(int k, int j) const { return cells_.dimensions[k].unit_of[j]; }

  // The width of trait k's rows once the last trait is summed over its own axis.
  int summed_width(int k) const { return k < last_ ? curves_[k].width() : inner_width_; }
  Pack* summed_row(int j) {
    return &summed_[static_cast<std::size_t>(unit_of(last_, j)) * inner_width_];
  }
  Pack* adjoint_row(int k, int j) {
    return &adjoints_[k][static_cast<std::size_t>(unit_of(k, j)) * summed_width(k)];
  }

  // Where very wide traits would make the tables huge, the nodes thin out, though never below what
  // an SD of 4 needs.
  bool choose_rules(const Parameters& parameters) {
    ByDimension information = resolved_information(parameters);
    for (bool thinned = true;;) {
      const double packs = count_packs(parameters, information);
      if (packs <= kMaxTablePacks / 8 || !thinned) {
        if (!(packs <= kMaxTablePacks)) return false;
        break;
      }
      thinned = false;
      for (int k = 0; k <= last_; ++k) {
        const double share = 0.8 * information[k] / curves_[k].information(parameters);
        if (!(share * variance(parameters, k) > 16)) continue;
        information[k] *= 0.8;
        thinned = true;
      }
    }
    inner_width_ = 1;
    for (int d = 0, nodes = 1; d <= last_; ++d) {
      nodes *= axes_[d]->size();
      curves_[d].resize(nodes / Pack::kWidth);
      if (d < last_) inner_width_ = curves_[d].width();
    }
    return true;
  }

  // Chooses the axes, and returns the size of the largest table.
  double count_packs(const Parameters& parameters, const ByDimension& information) {
    double width = 1.0 / Pack::kWidth;
    double largest = 0;
    for (int d = 0; d <= last_; ++d) {
      double precision = 0;
      for (int k = d; k <= last_; ++k)
        precision += information[k] * square(factor_row(parameters, k)[d]);
      if (!std::isfinite(precision)) return kInfinity;
      axes_[d] = &rules_.smallest(precision, d == 0 ? Pack::kWidth : 1);
      width *= axes_[d]->size();
      largest = std::max(largest, width * unit_count(d));
    }
    return largest;
  }

  // Each axis repeats the nodes so far, moved by its own nodes. Trait k carries the weights of
  // axis k.
  void place_nodes(const Parameters& parameters, int k) {
    const double* loadings = factor_row(parameters, k);
    Pack* nodes = curves_[k].nodes();
    Pack* log_weights = curves_[k].log_weights();
    for (int n = 0; n < axes_[0]->size(); ++n) {
      values_of(nodes)[n] =
          parameters.mean[shape_.mean_at(g_, k)] + loadings[0] * axes_[0]->nodes[n];
      values_of(log_weights)[n] = axes_[0]->log_weights[n];
    }
    dispatch(settings_.simd, [&] {
      for (int d = 1; d <= k; ++d) {
        const int width = curves_[d - 1].width();
        for (int r = axes_[d]->size() - 1; r >= 0; --r) {
          for (int n = 0; n < width; ++n) {
            nodes[r * width + n] = nodes[n] + loadings[d] * axes_[d]->nodes[r];
            log_weights[r * width + n] = axes_[d]->log_weights[r];
          }
        }
      }
    });
  }

  void differentiate_nodes(int k, Parameters& gradient) {
    double* loadings = &gradient.factor[shape_.factor_at(g_) + k * shape_.dimensions];
    const Pack* slopes = curves_[k].node_gradient();
    folded_.assign(slopes, slopes + curves_[k].width());
    dispatch(settings_.simd, [&] {
      for (int d = k; d > 0; --d) {
        const int width = curves_[d - 1].width();
        Pack moment = 0.0;
        for (int n = 0; n < width; ++n) {
          Pack sum = 0.0;
          for (int r = 0; r < axes_[d]->size(); ++r) {
            sum += folded_[r * width + n];
            moment += folded_[r * width + n] * axes_[d]->nodes[r];
          }
          folded_[n] = sum;
        }
        loadings[d] += moment.sum();
      }
    });
    for (int n = 0; n < axes_[0]->size(); ++n) {
      gradient.mean[shape_.mean_at(g_, k)] += values_of(folded_.data())[n];
      loadings[0] += values_of(folded_.data())[n] * axes_[0]->nodes[n];
    }
  }

  void integrate() {
    const int inner = inner_width_;
    const int width = curves_[last_].width();
    summed_.resize(static_cast<std::size_t>(unit_count(last_)) * inner);
    dispatch(settings_.simd, [&] {
      for (int u = 0; u < unit_count(last_); ++u) {
        const Pack* row = curves_[last_].row(u);
        for (int n = 0; n < inner; ++n) {
          Pack sum = 0.0;
          for (int at = n; at < width; at += inner) sum += row[at];
          summed_[static_cast<std::size_t>(u) * inner + n] = sum;
        }
      }
      for (int j = 0; j < cells_.joint_count; ++j)
        values_of(integrals_.data())[j] = integrate_joint(j);
    });
  }

  SALTUS_INLINE double integrate_joint(int j) {
    const Pack* last = summed_row(j);
    if (last_ == 0) return last->sum();
    const int width = curves_[0].width();
    const Pack* first = curves_[0].row(unit_of(0, j));
    Pack sum = 0.0;
    if (last_ == 1) {
      for (int n = 0; n < width; ++n) sum += first[n] * last[n];
      return sum.sum();
    }
    const Pack* middle = curves_[1].row(unit_of(1, j));
    for (int n = 0; n < width; ++n) {
      Pack rest = 0.0;
      for (int at = n; at < inner_width_; at += width) rest += middle[at] * last[at];
      sum += first[n] * rest;
    }
    return sum.sum();
  }

  // Adds `weight` times the derivative of joint j's integral in each of its rows.
  SALTUS_INLINE void spread_joint(int j, const Pack& weight) {
    Pack* last_adjoint = adjoint_row(last_, j);
    if (last_ == 0) {
      *last_adjoint += weight;
      return;
    }
    const int width = curves_[0].width();
    const Pack* last = summed_row(j);
    const Pack* first = curves_[0].row(unit_of(0, j));
    Pack* first_adjoint = adjoint_row(0, j);
    const Pack* middle = curves_[1].row(unit_of(1, j));
    Pack* middle_adjoint = adjoint_row(1, j);
    for (int n = 0; n < width; ++n) {
      const Pack lead = weight * first[n];
      Pack rest = 0.0;
      for (int at = n; at < inner_width_; at += width) {
        rest += middle[at] * last[at];
        middle_adjoint[at] += lead * last[at];
        last_adjoint[at] += lead * middle[at];
      }
      first_adjoint[n] += weight * rest;
    }
  }

  // The same for all joints of two traits, with every address worked out beforehand.
  SALTUS_INLINE void spread_pairs() {
    const std::size_t width = inner_width_;
    const int* first_unit = cells_.dimensions[0].unit_of.data();
    const int* last_unit = cells_.dimensions[1].unit_of.data();
    const double* shares = values_of(shares_.data());
    const Pack* first = curves_[0].row(0);
    const Pack* last = summed_.data();
    Pack* first_adjoint = adjoints_[0].data();
    Pack* last_adjoint = adjoints_[1].data();
    for (int j = 0, joints = cells_.joint_count; j < joints; ++j) {
      const Pack weight = shares[j];
      const std::size_t a = first_unit[j] * width;
      const std::size_t b = last_unit[j] * width;
      for (std::size_t n = 0; n < width; ++n) {
        first_adjoint[a + n] += weight * last[b + n];
        last_adjoint[b + n] += weight * first[a + n];
      }
    }
  }

  // A row times its adjoint is the expected number of the unit's persons at each node.
  SALTUS_INLINE void count_persons(int k) {
    const int width = curves_[k].width();
    const int period = summed_width(k);
    for (int u = 0; u < unit_count(k); ++u) {
      Pack* row = curves_[k].row(u);
      const Pack* adjoint = &adjoints_[k][static_cast<std::size_t>(u) * period];
      for (int start = 0; start < width; start += period) {
        for (int n = 0; n < period; ++n) row[start + n] *= adjoint[n];
      }
    }
  }

  int last_;
  int inner_width_ = 1;  // packs over all axes but the last
  std::array<const Rule*, kMaxGridDimensions> axes_{};
  std::array<Packs, kMaxGridDimensions> adjoints_;  // unit, node
  Packs summed_;                                    // the last trait's units, node
  Packs integrals_;                                 // by joint
  Packs shares_;                                    // by joint: its persons over its integral
  Packs folded_;
};

}  // namespace

std::unique_ptr<Integral> make_grid_integral(const Shape& shape, const Cells& cells, int g,
                                             const Integration& settings) {
  return std::make_unique<GridIntegral>(shape, cells, g, settings);
}

}  // namespace saltus::stages
