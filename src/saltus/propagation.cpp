// Expectation propagation over the standardised traits u ~ N(0, R). Each dimension's curve is
// stood in for by a site exp(c + nu u - t u^2 / 2), chosen so that the site and the true curve give
// the same mass, mean and variance against the other sites. All of a dimension's items are in one
// site, which is integrated on a grid; the method is exact for uncorrelated traits, and close
// otherwise because the curves are log-concave and nearly normal. The cost grows with the square of
// the number of dimensions for each site. Four joints run together, one in each lane.

#include <algorithm>
#include <cmath>

#include "core/pack_math.h"
#include "core/special.h"
#include "saltus/integral.h"

namespace saltus::stages {
namespace {

constexpr int kMaxSweeps = 60;

struct Normal {
  Pack mean;
  Pack variance;
};

struct Site {
  Pack log_scale;  // c
  Pack linear;     // nu
  Pack precision;  // t
  Normal cavity;   // the posterior without this site
  Pack mass;       // the sum over the nodes of the curve times the cavity's kernel
};

// log of the mean of exp(nu u - t u^2 / 2) under `cavity`, for the site that gives `posterior`.
SALTUS_INLINE Pack log_site_mass(const Normal& cavity, const Normal& posterior) {
  return 0.5 * (log(posterior.variance / cavity.variance) +
                posterior.mean * posterior.mean / posterior.variance -
                cavity.mean * cavity.mean / cavity.variance);
}

class PropagatedIntegral : public Integral {
 public:
  PropagatedIntegral(const Shape& shape, const Cells& cells, int g, const Integration& settings)
      : Integral(shape, cells, g, settings),
        size_(shape.dimensions),
        batches_(packs_for(cells.joint_count)),
        directions_(size_ * size_),
        correlations_(size_ * size_),
        sites_(batches_ * size_),
        means_(batches_ * size_),
        covariances_(batches_ * size_ * size_) {}

  bool forward(const Parameters& parameters, Pack* log_integrals) override {
    if (!standardise(parameters)) return false;
    const ByDimension information = resolved_information(parameters);
    for (int k = 0; k < size_; ++k) {
      place_nodes(parameters, information, k);
      if (!curves_[k].forward(parameters)) return false;
    }
    const bool settled = dispatch(settings_.simd, [&] {
      for (int batch = 0; batch < batches_; ++batch) {
        if (!propagate(batch, log_integrals[batch])) return false;
      }
      return true;
    });
    add_log_scales(log_integrals);
    return settled;
  }

  void backward(const Parameters& parameters, const Pack* persons, Parameters& gradient) override {
    Doubles correlation_gradient(size_ * size_);
    dispatch(settings_.simd, [&] {
      for (int k = 0; k < size_; ++k) {
        count_persons(k, persons);
        for (int l = 0; l < k; ++l) {
          correlation_gradient[k * size_ + l] = correlation_gradient[l * size_ + k] =
              differentiate_correlation(k, l, persons);
        }
      }
    });
    for (int k = 0; k < size_; ++k) {
      curves_[k].backward(parameters, gradient);
      differentiate_row(k, &correlation_gradient[k * size_], gradient);
    }
  }

  void moments(const Parameters& parameters, int k, Doubles& mean, Doubles& mean_square) override {
    const Doubles shifts = curves_[k].unit_shifts(parameters);
    for (int j = 0; j < cells_.joint_count; ++j) {
      const int at = j / Pack::kWidth * size_ + k;
      const int lane = j % Pack::kWidth;
      mean[j] = parameters.mean[shape_.mean_at(g_, k)] + shifts[cells_.dimensions[k].unit_of[j]] +
                sds_[k] * means_[at].v[lane];
      mean_square[j] = square(mean[j]) + square(sds_[k]) * covariances_[at * size_ + k].v[lane];
    }
  }

 private:
  // Splits L into SDs and rows of unit length, whose inner products are the correlations.
  bool standardise(const Parameters& parameters) {
    for (int k = 0; k < size_; ++k) {
      sds_[k] = std::max(std::sqrt(variance(parameters, k)), 1e-100);
      if (!std::isfinite(sds_[k])) return false;
      for (int d = 0; d <= k; ++d)
        directions_[k * size_ + d] = factor_row(parameters, k)[d] / sds_[k];
      correlations_[k * size_ + k] = 1;
      for (int l = 0; l < k; ++l) {
        double sum = 0;
        for (int d = 0; d <= l; ++d) sum += directions_[k * size_ + d] * directions_[l * size_ + d];
        correlations_[k * size_ + l] = correlations_[l * size_ + k] = sum;
      }
    }
    return true;
  }

  // Every dimension sharpens trait k, in proportion to their squared correlation.
  void place_nodes(const Parameters& parameters, const ByDimension& information, int k) {
    double precision = 0;
    for (int l = 0; l < size_; ++l)
      precision += information[l] * square(sds_[l] * correlations_[k * size_ + l]);
    axes_[k] = &rules_.even(precision, Pack::kWidth);
    curves_[k].resize(packs_for(axes_[k]->size()));
    lanes_[k].resize(axes_[k]->size());
    for (int n = 0; n < axes_[k]->size(); ++n) {
      values_of(curves_[k].nodes())[n] =
          parameters.mean[shape_.mean_at(g_, k)] + sds_[k] * axes_[k]->nodes[n];
      values_of(curves_[k].log_weights())[n] = 0;
    }
  }

  // Spare lanes of the last batch repeat the last joint, and have no persons.
  int unit_in(int k, int batch, int lane) const {
    return cells_.dimensions[k]
        .unit_of[std::min(batch * Pack::kWidth + lane, cells_.joint_count - 1)];
  }

  SALTUS_INLINE void gather_rows(int k, int batch) {
    std::array<const double*, Pack::kWidth> rows{};
    for (int lane = 0; lane < Pack::kWidth; ++lane)
      rows[lane] = values_of(curves_[k].row(unit_in(k, batch, lane)));
    for (int n = 0; n < axes_[k]->size(); ++n)
      lanes_[k][n] = Pack(rows[0][n], rows[1][n], rows[2][n], rows[3][n]);
  }

  // Sets log J for the batch. Sites that do not settle put the parameters out of bounds, which a
  // search reports as a failure to converge and the sampler as a divergence.
  SALTUS_INLINE bool propagate(int batch, Pack& log_integral) {
    for (int k = 0; k < size_; ++k) {
      gather_rows(k, batch);
      Site& site = sites_[batch * size_ + k];
      site.log_scale = site.linear = site.precision = means_[batch * size_ + k] = 0.0;
    }
    for (int at = 0; at < size_ * size_; ++at)
      covariances_[batch * size_ * size_ + at] = correlations_[at];
    // log J errs by the square of the last change, and its gradient by less than that change.
    const double settled = 1e6 * square(settings_.tolerance);
    log_integral = 0.0;
    for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
      Pack change = 0.0;
      for (int k = 0; k < size_; ++k) change = max(change, update_site(batch, k, log_integral));
      if (!(change.largest() > settled)) return true;
    }
    return !settings_.must_settle;
  }

  // Returns the squared change of trait k's posterior, in units of its own spread.
  SALTUS_INLINE Pack update_site(int batch, int k, Pack& log_integral) {
    Site& site = sites_[batch * size_ + k];
    Pack* means = &means_[batch * size_];
    Pack* covariances = &covariances_[batch * size_ * size_];
    const Normal old{means[k], covariances[k * size_ + k]};
    const Pack old_precision = 1.0 / old.variance;
    const Pack cavity_precision = old_precision - site.precision;
    site.cavity.variance = 1.0 / cavity_precision;
    site.cavity.mean = site.cavity.variance * (old.mean * old_precision - site.linear);

    const Normal tilted = tilt(k, site);
    const double step = axes_[k]->nodes[1] - axes_[k]->nodes[0];
    const Pack log_mass = log(site.mass * step) + 0.5 * log(cavity_precision * (0.5 / kPi));
    log_integral += log_mass - site.log_scale - log_site_mass(site.cavity, old);
    site.log_scale = log_mass - log_site_mass(site.cavity, tilted);
    site.precision = 1.0 / tilted.variance - cavity_precision;
    site.linear = tilted.mean / tilted.variance - site.cavity.mean * cavity_precision;

    // The other traits follow by their regression on trait k.
    const Pack mean_change = tilted.mean - old.mean;
    const Pack variance_change = tilted.variance - old.variance;
    std::array<Pack, kMaxDimensions> regression;
    for (int l = 0; l < size_; ++l) regression[l] = covariances[k * size_ + l] * old_precision;
    for (int l = 0; l < size_; ++l) {
      means[l] += regression[l] * mean_change;
      const Pack scaled = regression[l] * variance_change;
      for (int m = 0; m < size_; ++m) covariances[l * size_ + m] += scaled * regression[m];
    }
    return (mean_change * mean_change + variance_change * variance_change * old_precision) *
           old_precision;
  }

  // The moments of the curve times the cavity. The variance is kept off zero for a posterior that
  // lies beyond the nodes.
  SALTUS_INLINE Normal tilt(int k, Site& site) const {
    const Pack curvature = -0.5 / site.cavity.variance;
    const Rule& axis = *axes_[k];
    Pack mass = 0.0;
    Pack first = 0.0;
    Pack second = 0.0;
    for (int n = 0; n < axis.size(); ++n) {
      const Pack distance = axis.nodes[n] - site.cavity.mean;
      const Pack weight = lanes_[k][n] * exp(curvature * distance * distance, kKernelFloor);
      mass += weight;
      first += weight * distance;
      second += weight * distance * distance;
    }
    site.mass = mass;
    const Pack offset = first / mass;
    const double narrowest = 0.05 * square(axis.nodes[1] - axis.nodes[0]);
    const Pack variance = max(second / mass - offset * offset, narrowest);
    return {site.cavity.mean + offset, 0.0 - max(0.0 - variance, -1.01 * site.cavity.variance)};
  }

  // Spreads each joint's persons over trait k's nodes by their tilted distribution.
  SALTUS_INLINE void count_persons(int k, const Pack* persons) {
    const Rule& axis = *axes_[k];
    const int width = curves_[k].width();
    adjoints_.assign(static_cast<std::size_t>(cells_.dimensions[k].unit_count()) * width, 0.0);
    Packs& nodes = lanes_[k];
    for (int n = 0; n < axis.size(); ++n) values_of(nodes.data())[n] = axis.nodes[n];
    for (int j = 0; j < cells_.joint_count; ++j) {
      const Site& site = sites_[j / Pack::kWidth * size_ + k];
      const int lane = j % Pack::kWidth;
      const Pack weight = values_of(persons)[j] / site.mass.v[lane];
      const Pack mean = site.cavity.mean.v[lane];
      const Pack curvature = -0.5 / site.cavity.variance.v[lane];
      Pack* adjoint = &adjoints_[static_cast<std::size_t>(cells_.dimensions[k].unit_of[j]) * width];
      for (int n = 0; n < width; ++n) {
        const Pack distance = nodes[n] - mean;
        adjoint[n] += weight * exp(curvature * distance * distance, kKernelFloor);
      }
    }
    Pack* table = curves_[k].row(0);
    for (std::size_t at = 0; at < adjoints_.size(); ++at) table[at] *= adjoints_[at];
  }

  // d log J / d R_kl = r_k r_l + t_k t_l S_kl, where S is the posterior covariance and
  // r = nu - t m at the posterior mean m.
  SALTUS_INLINE double differentiate_correlation(int k, int l, const Pack* persons) const {
    Pack sum = 0.0;
    for (int batch = 0; batch < batches_; ++batch) {
      const int at = batch * size_;
      const Site& a = sites_[at + k];
      const Site& b = sites_[at + l];
      sum += persons[batch] * ((a.linear - a.precision * means_[at + k]) *
                                   (b.linear - b.precision * means_[at + l]) +
                               a.precision * b.precision * covariances_[(at + k) * size_ + l]);
    }
    return sum.sum();
  }

  // The length of row k of L moves the nodes, and its direction moves the correlations.
  void differentiate_row(int k, const double* correlation_gradient, Parameters& gradient) {
    const double* slopes = values_of(curves_[k].node_gradient());
    double along = 0;
    for (int n = 0; n < axes_[k]->size(); ++n) {
      gradient.mean[shape_.mean_at(g_, k)] += slopes[n];
      along += slopes[n] * axes_[k]->nodes[n];
    }
    for (int d = 0; d <= k; ++d) {
      const double own = directions_[k * size_ + d];
      double across = 0;
      for (int l = 0; l < size_; ++l) {
        across += correlation_gradient[l] *
                  (directions_[l * size_ + d] - correlations_[k * size_ + l] * own);
      }
      gradient.factor[shape_.factor_at(g_) + k * size_ + d] += along * own + across / sds_[k];
    }
  }

  static constexpr double kKernelFloor = -300;

  int size_;
  int batches_;
  ByDimension sds_{};
  Doubles directions_;    // size x size
  Doubles correlations_;  // size x size
  std::array<const Rule*, kMaxDimensions> axes_{};
  std::array<Packs, kMaxDimensions> lanes_;  // the current batch's rows, by node
  std::vector<Site> sites_;                  // batch, dimension
  Packs means_;                              // batch, dimension
  Packs covariances_;                        // batch, dimension, dimension
  Packs adjoints_;                           // unit, node
};

}  // namespace

std::unique_ptr<Integral> make_propagated_integral(const Shape& shape, const Cells& cells, int g,
                                                   const Integration& settings) {
  return std::make_unique<PropagatedIntegral>(shape, cells, g, settings);
}

}  // namespace saltus::stages
