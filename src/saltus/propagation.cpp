// Expectation propagation over the standardised traits of the forms, u ~ N(0, R). Each form's curve
// is stood in for by a site exp(c + nu u - t u^2 / 2), chosen so that the site and the true curve
// give the same mass, mean and variance against the other sites. All of a form's items are in one
// site, which is integrated on a grid; the method is exact for uncorrelated traits, and close
// otherwise because the curves are nearly normal. The cost grows with the square of the number of
// forms for each site.
//
// A batch has one joint in each lane. Searching and sampling use single precision, and so twice the
// lanes.

#include <algorithm>
#include <cmath>

#include "core/special.h"
#include "saltus/integral.h"

namespace saltus::stages {
namespace {

constexpr int kTogether = 4;  // batches, whose chains of divisions then overlap in the processor

template <typename T>
class PropagatedIntegral : public Propagation {
  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kLanes = 32 / sizeof(T);
  static constexpr int kMaxSweeps = kSingle ? 12 : 60;
  // Curves and kernels stop here, so that their product is never subnormal.
  static constexpr T kFloor = kSingle ? -35 : -250;
  using S = Simd<T, kLanes>;
  using Lanes = std::vector<S>;

  struct Normal {
    S mean;
    S variance;
  };

  struct Stand {
    S linear;       // nu
    S precision;    // t
    S cavity_mean;  // of the posterior without this site
    S cavity_precision;
    S mass;  // the sum over the nodes of the curve times the cavity's kernel
    Normal tilted;
  };

  struct Table {
    const Rule* rule = nullptr;
    int width = 0;
    Lanes nodes;
    Lanes rows;          // unit, node; scaled to a largest value of 1
    Doubles log_scales;  // by unit
    Lanes gathered;      // batch among those together, node
  };

 public:
  PropagatedIntegral(const Shape& shape, const Cells& cells, int g, const Integration& settings)
      : Propagation(shape, cells, g, settings),
        size_(static_cast<int>(cells.sites.size())),
        pairs_(size_ * (size_ + 1) / 2),
        batches_((cells.joint_count + kLanes - 1) / kLanes),
        tables_(size_),
        stands_(static_cast<std::size_t>(batches_) * size_),
        means_(stands_.size()),
        covariances_(static_cast<std::size_t>(batches_) * pairs_),
        logs_(batches_),
        regression_(size_) {}

  bool forward(const Parameters& parameters, Pack* log_integrals) override {
    if (!describe_traits(parameters)) return false;
    standardise();
    const Vector precisions = largest_precisions();
    for (int k = 0; k < size_; ++k) {
      if (!tabulate(parameters, k, precisions[k])) return false;
    }
    sweeps_ = 0;
    for (int first = 0; first < batches_; first += kTogether) {
      const bool settled = dispatch(simd_, [&] { return propagate(first); });
      if (!settled && context_.settings.must_settle && !kSingle) return false;
    }
    double* logs = values_of(log_integrals);
    std::copy_n(lanes_of(logs_), cells_.joint_count, logs);
    for (int k = 0; k < size_; ++k) {
      const double* scales = tables_[k].log_scales.data();
      const int* units = cells_.units[k].data();
      for (int j = 0; j < cells_.joint_count; ++j) logs[j] += scales[units[j]];
    }
    return true;
  }

  void backward(const Parameters& parameters, const Pack* persons, Parameters& gradient) override {
    const Matrix slopes = differentiate_correlations(values_of(persons));
    for (int k = 0; k < size_; ++k) {
      dispatch(simd_, [&] { count_persons(k, values_of(persons)); });
      curves_[k].backward(parameters, gradient);
      differentiate_trait(k, slopes, gradient);
    }
  }

  // A variable with covariances c with u has the posterior mean c'r, where r = nu - t m at the
  // posterior mean m of u. Its variance falls by c'(T - T S T) c, where S is that of u.
  void moments(const Parameters& parameters, int k, Doubles& mean, Doubles& variance) override {
    const int axes = shape_.axis_of[k] + 1;
    const Eigen::Map<const Vector> row(&parameters.factor[shape_.row_at(context_.g, k)], axes);
    const Vector with = directions_.topRows(axes).transpose().lazyProduct(row);
    for (int batch = 0; batch < batches_; ++batch) {
      S centre = T(0);
      S spread = T(row.squaredNorm());
      const S* covariance = &covariances_[batch * pairs_];
      for (int l = 0; l < size_; ++l) {
        centre += T(with[l]) * pull(batch, l);
        regression_[l] = T(with[l]) * stands_[batch * size_ + l].precision;
        spread -= T(with[l]) * regression_[l];
        for (int m = 0; m <= l; ++m)
          spread += T(m < l ? 2 : 1) * regression_[l] * regression_[m] * *covariance++;
      }
      for (int j = batch * kLanes; j < std::min((batch + 1) * kLanes, cells_.joint_count); ++j) {
        mean[j] = centre.v[j % kLanes];
        variance[j] = spread.v[j % kLanes];
      }
    }
  }

  void sites(int joint, Vector& linear, Vector& precision) const override {
    for (int k = 0; k < size_; ++k) {
      const Stand& stand = stands_[joint / kLanes * size_ + k];
      linear[k] = stand.linear.v[joint % kLanes] / sds_[k];
      precision[k] = stand.precision.v[joint % kLanes] / square(sds_[k]);
    }
  }

  double work() const override {
    double sum = 0;
    for (int k = 0; k < size_; ++k) {
      const double nodes = tables_[k].rule->size();
      sum += curves_[k].width() * curves_[k].work() + sweeps_ * (16 * nodes + 3 * pairs_ + 150) +
             5 * nodes * cells_.joint_count;
    }
    return sum;
  }

 private:
  static T* lanes_of(Lanes& lanes) { return reinterpret_cast<T*>(lanes.data()); }
  static SALTUS_INLINE S kernel(const S& x) { return exp(max(x, kFloor)); }
  static int pair_at(int k, int l) { return k > l ? k * (k + 1) / 2 + l : l * (l + 1) / 2 + k; }

  // Splits the loadings into SDs and directions, whose inner products are the correlations.
  void standardise() {
    const int axes = shape_.dimensions + shape_.testlets;
    sds_.resize(size_);
    directions_.resize(axes, size_);
    for (int k = 0; k < size_; ++k) {
      sds_[k] = std::max(std::sqrt(traits_[k].variance), 1e-100);
      directions_.col(k) = Eigen::Map<const Vector>(traits_[k].loadings.data(), axes) / sds_[k];
    }
    correlations_ = directions_.transpose().lazyProduct(directions_);
    correlations_.diagonal().setOnes();
  }

  // What the answers can add to each trait's precision, were every site as sharp as it can be.
  Vector largest_precisions() const {
    Matrix covariance = correlations_;
    Vector column(size_);
    for (int k = 0; k < size_; ++k) {
      const double site = traits_[k].resolved * traits_[k].variance;
      column = covariance.col(k) * std::sqrt(site / (1 + site * covariance(k, k)));
      covariance -= column.lazyProduct(column.transpose());
    }
    return covariance.diagonal().cwiseMax(1e-8).cwiseInverse().array() - 1;
  }

  bool tabulate(const Parameters& parameters, int k, double precision) {
    Table& table = tables_[k];
    Curves& curves = curves_[k];
    const Rule& rule = *(table.rule = &context_.rules.even(precision, Pack::kWidth));
    if (curves.row_count() * packs_for(rule.size()) > kMaxTablePacks) return false;
    curves.resize(packs_for(rule.size()));
    table.width = (rule.size() + kLanes - 1) / kLanes;
    table.nodes.assign(table.width, T(0));
    table.gathered.resize(static_cast<std::size_t>(kTogether) * table.width * kLanes);
    for (int n = 0; n < rule.size(); ++n) {
      lanes_of(table.nodes)[n] = static_cast<T>(rule.nodes[n]);
      values_of(curves.nodes(0))[n] = traits_[k].mean + sds_[k] * rule.nodes[n];
    }
    if (!curves.forward(parameters)) return false;
    const int units = cells_.sites[k].rows.units;
    table.rows.resize(static_cast<std::size_t>(units) * table.width);
    table.log_scales.resize(units);
    const double least = std::exp(static_cast<double>(kFloor));
    const double log_step = std::log(rule.step / std::sqrt(2 * kPi));
    for (int u = 0; u < units; ++u) {
      const double* row = values_of(curves.row(u));
      const double top = *std::max_element(row, row + rule.size());
      const double scale = 1 / top;
      T* scaled = lanes_of(table.rows) + static_cast<std::size_t>(u) * table.width * kLanes;
      for (int n = 0; n < rule.size(); ++n)
        scaled[n] = static_cast<T>(std::max(row[n] * scale, least));
      table.log_scales[u] = curves.log_scale(u) + std::log(top) + log_step;
    }
    return true;
  }

  // Spare lanes of the last batch repeat the last joint, and have no persons.
  SALTUS_INLINE void begin(int batch) {
    for (int k = 0; k < size_; ++k) {
      Table& table = tables_[k];
      const int* units = cells_.units[k].data();
      for (int n = 0; n < table.width; ++n) {
        std::array<S, kLanes> block;
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane) {
          const std::size_t unit = units[std::min(batch * kLanes + lane, cells_.joint_count - 1)];
          block[lane] = table.rows[unit * table.width + n];
        }
        transpose(block.data());
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane)
          table.gathered[(batch % kTogether * table.width + n) * kLanes + lane] = block[lane];
      }
      Stand& stand = stands_[batch * size_ + k];
      stand.linear = stand.precision = means_[batch * size_ + k] = T(0);
      for (int l = 0; l <= k; ++l)
        covariances_[batch * pairs_ + pair_at(k, l)] = T(correlations_(k, l));
    }
    logs_[batch] = T(0);
  }

  // Sets log J for some batches, but for the tables' scales. False if their sites do not settle.
  SALTUS_INLINE bool propagate(int first) {
    std::array<int, kTogether> active{};
    int count = 0;
    const int end = std::min(first + kTogether, batches_);
    for (int batch = first; batch < end; ++batch) begin(active[count++] = batch);
    // The next sweep would change the sites by a tenth as much as the last, and log J by the
    // square.
    const T settled = kSingle ? 4e-3 : 1e6 * square(context_.settings.tolerance);
    for (int sweep = 0; sweep < kMaxSweeps && count > 0; ++sweep) {
      std::array<S, kTogether> change;
      change.fill(T(0));
      for (int k = 0; k < size_; ++k) {
        for (int at = 0; at < count; ++at) remove_site(active[at], k);
        for (int at = 0; at < count; ++at) tilt(active[at], k);
        for (int at = 0; at < count; ++at) change[at] = max(change[at], update_site(active[at], k));
      }
      sweeps_ += count;
      int left = 0;
      for (int at = 0; at < count; ++at) {
        if (change[at].largest() > settled) active[left++] = active[at];
      }
      count = left;
    }
    for (int at = first * size_; at < end * size_; ++at) {
      const Stand& stand = stands_[at];
      logs_[at / size_] +=
          log(stand.mass) +
          T(0.5) * (stand.cavity_mean * stand.cavity_mean * stand.cavity_precision -
                    stand.tilted.mean * stand.tilted.mean / stand.tilted.variance -
                    log(stand.tilted.variance));
    }
    return count == 0;
  }

  SALTUS_INLINE void remove_site(int batch, int k) {
    Stand& stand = stands_[batch * size_ + k];
    const S precision = T(1) / covariances_[batch * pairs_ + pair_at(k, k)];
    stand.cavity_precision = max(precision - stand.precision, T(0.1));
    stand.cavity_mean =
        (means_[batch * size_ + k] * precision - stand.linear) / stand.cavity_precision;
  }

  // The moments of the curve times the cavity. The variance is kept off zero for a posterior beyond
  // the nodes.
  SALTUS_INLINE void tilt(int batch, int k) {
    Stand& stand = stands_[batch * size_ + k];
    Table& table = tables_[k];
    const int nodes = table.rule->size();
    const S* curve = &table.gathered[batch % kTogether * table.width * kLanes];
    const T* places = lanes_of(table.nodes);
    const S curvature = T(-0.5) * stand.cavity_precision;
    const S centre = stand.cavity_mean;
    S mass = T(0);
    S first = T(0);
    S second = T(0);
    for (int n = 0; n < nodes; ++n) {
      const S distance = places[n] - centre;
      const S squared = distance * distance;
      const S weight = curve[n] * kernel(curvature * squared);
      mass += weight;
      first += weight * distance;
      second += weight * squared;
    }
    stand.mass = mass;
    const S share = T(1) / mass;
    const S offset = first * share;
    const S variance = max(second * share - offset * offset, T(0.05 * square(table.rule->step)));
    stand.tilted = {centre + offset, min(variance, T(2) / stand.cavity_precision)};
  }

  // The other traits follow by their regression on trait k. Returns the squared change of its
  // posterior, in units of its own spread.
  SALTUS_INLINE S update_site(int batch, int k) {
    Stand& stand = stands_[batch * size_ + k];
    S* means = &means_[batch * size_];
    S* covariances = &covariances_[batch * pairs_];
    const Normal old{means[k], covariances[pair_at(k, k)]};
    const Normal& tilted = stand.tilted;
    const S old_precision = T(1) / old.variance;
    const S precision = T(1) / tilted.variance;
    stand.precision = precision - stand.cavity_precision;
    stand.linear = tilted.mean * precision - stand.cavity_mean * stand.cavity_precision;
    logs_[batch] +=
        T(0.5) * (log(tilted.variance * old_precision) +
                  (tilted.mean * tilted.mean * precision - old.mean * old.mean * old_precision));
    const S mean_change = tilted.mean - old.mean;
    const S variance_change = tilted.variance - old.variance;
    S* regression = regression_.data();
    const int size = size_;
    for (int l = 0; l < size; ++l) regression[l] = covariances[pair_at(k, l)] * old_precision;
    for (int l = 0; l < size; ++l) {
      means[l] += regression[l] * mean_change;
      const S scaled = regression[l] * variance_change;
      for (int m = 0; m <= l; ++m) *covariances++ += scaled * regression[m];
    }
    return (mean_change * mean_change + variance_change * variance_change * old_precision) *
           old_precision;
  }

  // Spreads each joint's persons over trait k's nodes by their tilted distribution.
  SALTUS_INLINE void count_persons(int k, const double* persons) {
    Table& table = tables_[k];
    const std::size_t width = table.width;
    adjoints_.assign(table.rows.size(), T(0));
    const S* nodes = table.nodes.data();
    for (int j = 0; j < cells_.joint_count; ++j) {
      if (kSingle && persons[j] < 1e-7) continue;
      const Stand& stand = stands_[j / kLanes * size_ + k];
      const int lane = j % kLanes;
      const S weight = static_cast<T>(persons[j]) / stand.mass.v[lane];
      const S centre = stand.cavity_mean.v[lane];
      const S curvature = T(-0.5) * stand.cavity_precision.v[lane];
      S* adjoint = &adjoints_[cells_.units[k][j] * width];
      for (std::size_t n = 0; n < width; ++n) {
        const S distance = nodes[n] - centre;
        adjoint[n] += weight * kernel(curvature * distance * distance);
      }
    }
    for (int u = 0; u < cells_.sites[k].rows.units; ++u) {
      const T* adjoint = lanes_of(adjoints_) + u * width * kLanes;
      const T* curve = lanes_of(table.rows) + u * width * kLanes;
      double* row = values_of(curves_[k].row(u));
      for (int n = 0; n < table.rule->size(); ++n) row[n] = adjoint[n] * curve[n];
    }
  }

  SALTUS_INLINE S pull(int batch, int k) const {
    const Stand& stand = stands_[batch * size_ + k];
    return stand.linear - stand.precision * means_[batch * size_ + k];
  }

  // d log J / d R_kl = r_k r_l + t_k t_l S_kl; see moments().
  Matrix differentiate_correlations(const double* persons) {
    Lanes sums(pairs_, T(0));
    dispatch(simd_, [&] {
      for (int batch = 0; batch < batches_; ++batch) {
        S weight = T(0);
        for (int j = batch * kLanes; j < std::min((batch + 1) * kLanes, cells_.joint_count); ++j)
          weight.v[j % kLanes] = static_cast<T>(std::max(persons[j], 1e-20));
        const Stand* stands = &stands_[batch * size_];
        const S* covariances = &covariances_[batch * pairs_];
        for (int k = 0; k < size_; ++k) {
          regression_[k] = pull(batch, k);
          const S own_pull = weight * regression_[k];
          const S own_precision = weight * stands[k].precision;
          for (int l = 0, at = pair_at(k, 0); l < k; ++l, ++at)
            sums[at] +=
                own_pull * regression_[l] + own_precision * stands[l].precision * covariances[at];
        }
      }
    });
    Matrix slopes(size_, size_);
    for (int k = 0; k < size_; ++k) {
      for (int l = 0; l <= k; ++l) slopes(k, l) = slopes(l, k) = sums[pair_at(k, l)].sum();
    }
    return slopes;
  }

  // The length of trait k's loadings moves the nodes, and their direction moves the correlations.
  void differentiate_trait(int k, const Matrix& correlation_slopes, Parameters& gradient) {
    const Rule& rule = *tables_[k].rule;
    const Eigen::Map<const Vector> slopes(values_of(curves_[k].node_gradient(0)), rule.size());
    add_mean_gradient(k, slopes.sum(), gradient);
    const double along = slopes.dot(Eigen::Map<const Vector>(rule.nodes.data(), rule.size())) -
                         correlation_slopes.col(k).dot(correlations_.col(k)) / sds_[k];
    for (int axis = 0; axis < directions_.rows(); ++axis) {
      const double across = directions_.row(axis).dot(correlation_slopes.col(k)) / sds_[k];
      add_loading_gradient(k, axis, along * directions_(axis, k) + across, gradient);
    }
  }

  int size_;
  int pairs_;
  int batches_;
  int sweeps_ = 0;  // over all batches
  Vector sds_;
  Matrix directions_;  // axes x forms
  Matrix correlations_;
  std::vector<Table> tables_;  // by form
  std::vector<Stand> stands_;  // batch, form
  Lanes means_;                // batch, form
  Lanes covariances_;          // batch, pair of forms
  Lanes logs_;                 // by batch
  Lanes regression_;           // by form
  Lanes adjoints_;             // unit, node
};

}  // namespace

std::unique_ptr<Propagation> make_propagation(const Shape& shape, const Cells& cells, int g,
                                              const Integration& settings) {
  if (settings.tolerance < kFinestSingle)
    return std::make_unique<PropagatedIntegral<double>>(shape, cells, g, settings);
  return std::make_unique<PropagatedIntegral<float>>(shape, cells, g, settings);
}

}  // namespace saltus::stages
