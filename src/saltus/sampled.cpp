// Importance sampling of the traits, by randomised quasi-Monte Carlo. The proposal is the normal
// posterior q of expectation propagation (EP), with heavier tails: a person who gets every item
// wrong has a posterior that is as wide as the prior on one side. With r_k the ratio of curve k to
// its site, scaled to a mean of 1 under q,
//
//   J = J_EP E_q[prod_k r_k] = J_EP (1 + E_q[prod_k r_k - 1 - sum_k (r_k - 1)]).
//
// The second form is sampled. Its control variates leave little noise where EP is nearly right.
// Each log curve is tabulated on a fine grid, and read by cubic interpolation. The random numbers
// depend on the joint and the class alone, so the results are smooth in the parameters.

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <map>

#include "core/lattice.h"
#include "core/rng.h"
#include "core/special.h"
#include "saltus/integral.h"

namespace saltus::stages {
namespace {

constexpr int kShifts = 4;  // of the lattice; their disagreement gives the error
constexpr double kTableRadius = 6.5;
constexpr int kMostTableNodes = 400;

class SampledIntegral : public Integral {
  struct Table {
    double step = 0;
    int nodes = 0;  // the trait's mean is halfway
    Doubles logs;   // unit, node
  };

  // Lagrange's cubic through the nodes first, ..., first + 3.
  struct Stencil {
    int first;
    double t;  // from the second node, in steps

    std::array<double, 4> weights() const {
      const double outer = t * (t - 1) / 6;
      const double inner = (t + 1) * (t - 2) / 2;
      return {outer * (2 - t), inner * (t - 1), -inner * t, outer * (t + 1)};
    }

    double slope(const double* y) const {
      const double second = y[0] - 2 * y[1] + y[2];
      const double third = y[3] - 2 * y[2] + y[1] - second;
      return y[2] - y[1] + second * (t - 0.5) + third * (3 * t * t - 1) / 6;
    }
  };

 public:
  SampledIntegral(const Shape& shape, const Cells& cells, int g, const Integration& settings)
      : Integral(shape, cells, g, settings),
        size_(static_cast<int>(cells.sites.size())),
        propagation_(make_propagation(shape, cells, g, settings)),
        tables_(size_),
        persons_(cells.joint_count),
        variances_(cells.joint_count),
        scales_(size_, cells.joint_count),
        totals_(size_ + 1, cells.joint_count),
        linear_(size_),
        precisions_(size_),
        ratios_(size_),
        stencils_(size_),
        rows_(size_) {
    for (int axis = 0; axis < shape.dimensions + shape.testlets; ++axis) {
      const auto has = [&](const Form& form) { return form.testlet == axis - shape.dimensions; };
      if (axis < shape.dimensions || std::any_of(cells.forms.begin(), cells.forms.end(), has))
        axes_.push_back(axis);
    }
    for (int c = 0; c < cells.count; ++c)
      persons_[cells.joint_of[c]] += values_of(cells.weights.data())[c];
  }

  bool forward(const Parameters& parameters, Pack* log_integrals) override {
    if (!describe_traits(parameters) || !propagation_->forward(parameters, log_integrals))
      return false;
    loadings_.resize(size_, axes());
    for (int k = 0; k < size_; ++k) {
      for (int d = 0; d < axes(); ++d) loadings_(k, d) = traits_[k].loadings[axes_[d]];
      if (!tabulate(parameters, k)) return false;
    }
    double* logs = values_of(log_integrals);
    for (int j = 0; j < cells_.joint_count; ++j) {
      double log_ep = propose(j);
      for (int k = 0; k < size_; ++k) log_ep += scales_(k, j) = log_mean_ratio(k);
      if (!std::isfinite(log_ep)) return false;
      Eigen::Array<double, kShifts, 1> means = Eigen::Array<double, kShifts, 1>::Ones();
      auto totals = totals_.col(j).setZero();
      sample(j, [&](int shift, double weight) {
        const double product = ratios_.prod();
        means[shift] += kShifts * weight * (product - 1 - ratios_.sum() + size_);
        totals.head(size_) += weight * ratios_;
        totals[size_] += weight * product;
      });
      const double mean = means.mean() > totals[size_] / 2 ? means.mean() : totals[size_];
      logs[j] = log_ep + std::log(mean);
      variances_[j] = (means / mean - 1).square().sum() / (kShifts * (kShifts - 1));
      // The log of an unbiased estimate is too low by half its variance.
      logs[j] += variances_[j] / 2;
    }
    return true;
  }

  // EP's gradient takes each site's mean under its tilted distribution. The same points estimate
  // that too, and so only the small difference is left to chance (a control variate).
  void backward(const Parameters& parameters, const Pack* persons, Parameters& gradient) override {
    propagation_->backward(parameters, persons, gradient);
    for (int k = 0; k < size_; ++k) {
      for (int u = 0; u < cells_.sites[k].rows.units; ++u)
        fill(curves_[k].row(u), curves_[k].width(), 0);
    }
    Matrix slopes = Matrix::Zero(axes(), size_);
    for (int j = 0; j < cells_.joint_count; ++j) {
      const double count = values_of(persons)[j];
      if (count < 1e-6) continue;
      const auto totals = totals_.col(j);
      if (!(totals > 0).all()) continue;
      propose(j);
      sample(j, [&](int /*shift*/, double weight) {
        const double share = ratios_.prod() / totals[size_];
        for (int k = 0; k < size_; ++k) {
          const double excess = count * weight * (share - ratios_[k] / totals[k]);
          const Stencil& stencil = stencils_[k];
          const std::array<double, 4> shares = stencil.weights();
          double* at_nodes = values_of(curves_[k].row(cells_.units[k][j])) + stencil.first;
          for (int n = 0; n < 4; ++n) at_nodes[n] += excess * shares[n];
          const double slope = excess * stencil.slope(rows_[k] + stencil.first);
          for (int d = 0; d < axes(); ++d) slopes(d, k) += slope * z_[d];
        }
      });
    }
    for (int k = 0; k < size_; ++k) {
      curves_[k].backward(parameters, gradient);
      const double* by_node = values_of(curves_[k].node_gradient(0));
      add_mean_gradient(k, Eigen::Map<const Vector>(by_node, tables_[k].nodes).sum(), gradient);
      for (int d = 0; d < axes(); ++d)
        add_loading_gradient(k, axes_[d], slopes(d, k) / tables_[k].step, gradient);
    }
  }

  void moments(const Parameters& parameters, int k, Doubles& mean, Doubles& variance) override {
    propagation_->moments(parameters, k, mean, variance);
  }

  double work() const override {
    return propagation_->work() + cells_.persons * context_.settings.points * size_ * axes();
  }

  double variance(const double* persons) const override {
    double sum = 0;
    for (int j = 0; j < cells_.joint_count; ++j) sum += square(persons[j]) * variances_[j];
    return sum;
  }

 private:
  int axes() const { return static_cast<int>(axes_.size()); }

  // The interpolation errs by the fourth derivative of the log curve, to which each item adds.
  bool tabulate(const Parameters& parameters, int k) {
    Table& table = tables_[k];
    Curves& curves = curves_[k];
    double roughness = 1;
    for (const int i : cells_.forms[k].items)
      roughness += square(square(parameters.slope[i] * shape_.items[i].steps));
    const double span = 2 * kTableRadius * std::sqrt(traits_[k].variance);
    table.step = std::max(0.3 / std::pow(roughness, 0.25), span / kMostTableNodes);
    const int width = packs_for(static_cast<int>(span / table.step) + 4);
    table.nodes = width * Pack::kWidth;
    if (curves.row_count() * width > kMaxTablePacks) return false;
    curves.resize(width);
    for (int n = 0; n < table.nodes; ++n)
      values_of(curves.nodes(0))[n] = traits_[k].mean + table.step * (n - 0.5 * (table.nodes - 1));
    if (!curves.forward(parameters)) return false;
    table.logs.clear();
    for (int u = 0; u < cells_.sites[k].rows.units; ++u) {
      const double* row = values_of(curves.row(u));
      for (int n = 0; n < table.nodes; ++n)
        table.logs.push_back(std::log(std::max(row[n], 1e-300)) + curves.log_scale(u));
    }
    return true;
  }

  // A joint's error counts once for each of its persons, and so its points grow with them.
  const Lattice& lattice_of(int j) {
    int n = Lattice::kRun;
    const double wanted = context_.settings.points * std::max(persons_[j], 1.0) / (2 * kShifts);
    while (n < kMaxLattice && 1.4 * n < wanted) n *= 2;
    return lattices_.try_emplace(n, n, axes()).first->second;
  }

  // Sets joint j's sites and their posterior z = centre + root e. Returns the log of their
  // integral.
  double propose(int j) {
    for (int k = 0; k < size_; ++k)
      rows_[k] = &tables_[k].logs[static_cast<std::size_t>(cells_.units[k][j]) * tables_[k].nodes];
    propagation_->sites(j, linear_, precisions_);
    const Matrix identity = Matrix::Identity(axes(), axes());
    const Matrix weighted = precisions_.asDiagonal() * loadings_;
    Eigen::LLT<Matrix> factor(identity + loadings_.transpose().lazyProduct(weighted));
    if (factor.info() != Eigen::Success) {
      factor.compute(identity);
      linear_.setZero();
      precisions_.setZero();
    }
    const Vector pull = loadings_.transpose().lazyProduct(linear_);
    root_ = factor.matrixU().solve(identity);
    centre_ = root_.lazyProduct(Vector(root_.transpose().lazyProduct(pull)));
    return root_.diagonal().array().log().sum() + 0.5 * centre_.dot(pull);
  }

  // The log of curve k over its site, this far from the trait's mean. Sets its stencil.
  double log_ratio(int k, double trait) {
    const Table& table = tables_[k];
    const double last = table.nodes - 1;
    const double place = std::min(std::max(0.0, trait / table.step + last / 2), last);
    const int first = std::clamp(static_cast<int>(place) - 1, 0, table.nodes - 4);
    stencils_[k] = {first, place - first - 1};
    const std::array<double, 4> shares = stencils_[k].weights();
    double sum = trait * (0.5 * precisions_[k] * trait - linear_[k]);
    for (int n = 0; n < 4; ++n) sum += shares[n] * rows_[k][first + n];
    return sum;
  }

  // Under q, by the trapezoidal rule. The ratio can grow fast, so the nodes reach far.
  double log_mean_ratio(int k) {
    const double mean = loadings_.row(k).dot(centre_);
    const double sd = loadings_.row(k).lazyProduct(root_).norm();
    if (!std::isfinite(mean + sd)) return kInfinity;
    const double step = std::clamp(2.5 * tables_[k].step / sd, 0.05, 0.7);
    const double middle = log_ratio(k, mean);
    double sum = 1;
    for (const double side : {step, -step}) {
      double term = 1;
      for (int n = 1; term > 1e-9 && n * step < 20; ++n)
        sum += term = std::exp(log_ratio(k, mean + sd * side * n) - middle - square(n * step) / 2);
    }
    return middle + std::log(sum * step / std::sqrt(2 * kPi));
  }

  // After propose(): calls visit(shift, weight) at each point, in antithetic pairs, with z_ and the
  // ratios set. A sum with these weights estimates a mean under q.
  template <typename Visit>
  void sample(int j, const Visit& visit) {
    const Lattice& lattice = lattice_of(j);
    Rng rng(context_.settings.seed, j, context_.g);
    std::vector<Lattice::Shift> shifts(axes());
    Vector away(axes());
    // A normal e becomes e + tails e^3. Few points on many axes would gain more noise than reach.
    const double tails = std::min(0.006 * std::sqrt(lattice.n) / std::max(axes(), 4), 0.08);
    for (int shift = 0; shift < kShifts; ++shift) {
      for (int d = 0; d < axes(); ++d) shifts[d] = lattice.shift(d, rng.bits());
      for (int s = 0; s < lattice.n; ++s) {
        double weight = 0.5 / (kShifts * lattice.n);
        double log_part = 0;
        for (int d = 0; d < axes(); ++d) {
          const double e = *lattice.coordinates(s, shifts[d]);
          const double stretched = e * (1 + tails * e * e);
          weight *= 1 + 3 * tails * e * e;
          log_part += 0.5 * (e * e - stretched * stretched);
          away[d] = 0;
          for (int r = 0; r <= d; ++r) away[r] += root_(r, d) * stretched;
        }
        weight *= std::exp(log_part);
        for (const double side : {1.0, -1.0}) {
          z_ = centre_ + side * away;
          for (int k = 0; k < size_; ++k) {
            double trait = 0;
            for (int d = 0; d < axes(); ++d) trait += loadings_(k, d) * z_[d];
            ratios_[k] = std::exp(log_ratio(k, trait) - scales_(k, j));
          }
          visit(shift, weight);
        }
      }
    }
  }

  int size_;
  std::unique_ptr<Propagation> propagation_;
  Ints axes_;                        // those of the traits' loadings that are not within a site
  Matrix loadings_;                  // forms x those axes
  std::vector<Table> tables_;        // by form
  std::map<int, Lattice> lattices_;  // by size
  Doubles persons_;                  // by joint
  Doubles variances_;                // by joint, of log J
  Matrix scales_;                    // forms x joints: the log mean of the curve over its site
  Eigen::ArrayXXd totals_;  // the same for the sampled mean of r, with a last row for the product

  // Of the current joint and point.
  Vector linear_;  // by form, as are the next two
  Vector precisions_;
  Eigen::ArrayXd ratios_;
  Vector centre_;
  Matrix root_;
  Vector z_;
  std::vector<Stencil> stencils_;    // by form
  std::vector<const double*> rows_;  // by form: the log curve
};

}  // namespace

std::unique_ptr<Integral> make_sampled_integral(const Shape& shape, const Cells& cells, int g,
                                                const Integration& settings) {
  return std::make_unique<SampledIntegral>(shape, cells, g, settings);
}

}  // namespace saltus::stages
