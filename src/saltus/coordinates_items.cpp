// Coordinates and priors of the item difficulties and slopes.

#include <cmath>
#include <numeric>

#include "core/special.h"
#include "saltus/coordinates.h"

namespace saltus::stages {
namespace {

// Helmert's orthonormal map from n - 1 coordinates to n values that sum to zero.
void to_zero_sum(const double* x, int n, double* values) {
  double later = 0;
  for (int j = n - 1; j > 0; --j) {
    const double part = x[j - 1] / std::sqrt(j * (j + 1.0));
    values[j] = later - j * part;
    later += part;
  }
  values[0] = later;
}

// Its transpose.
void from_zero_sum(const double* values, int n, double* x) {
  double earlier = values[0];
  for (int j = 1; j < n; ++j) {
    x[j - 1] = (earlier - j * values[j]) / std::sqrt(j * (j + 1.0));
    earlier += values[j];
  }
}

// Step difficulties are an item's mean difficulty plus offsets that sum to zero. The offsets'
// coordinates come first; subclasses say how the means arise.
class Difficulties : public Part {
 public:
  explicit Difficulties(const Specification& specification)
      : shape_(specification.shape),
        design_(specification.design),
        prior_(specification.prior),
        means_(shape_.item_count()),
        slopes_(shape_.item_count()),
        offsets_(shape_.step_count() - shape_.item_count()) {}

  int size() const final { return offsets_ + mean_size(); }

  void constrain(const double* x, Parameters& parameters) final {
    set_means(x + offsets_);
    for (int i = 0; i < shape_.item_count(); ++i) {
      const Item& item = shape_.items[i];
      double* steps = &parameters.difficulty[item.first_step];
      to_zero_sum(x + item.first_step - i, item.steps, steps);
      for (int l = 0; l < item.steps; ++l) steps[l] += means_[i];
    }
    parameters.item_sd[0] = item_sd_;
  }

  double differentiate(const double* x, const Parameters& /*parameters*/, Parameters& slopes,
                       double* gradient) final {
    split(slopes.difficulty, gradient, slopes_);
    double log_prior = 0;
    for (int j = 0; j < offsets_; ++j)
      log_prior += normal_prior(prior_, prior_.step, x[j], gradient[j]);
    return log_prior + differentiate_means(x + offsets_, gradient + offsets_);
  }

  void approximate(const Parameters& parameters, double* x) const final {
    Vector means(shape_.item_count());
    split(parameters.difficulty, x, means);
    for (int i = 0; i < shape_.item_count(); ++i) means[i] /= shape_.items[i].steps;
    approximate_means(means, x + offsets_);
  }

 protected:
  using Values = Eigen::Map<Vector>;
  using ConstValues = Eigen::Map<const Vector>;

  virtual int mean_size() const = 0;
  virtual void set_means(const double* x) = 0;
  virtual double differentiate_means(const double* x, double* gradient) = 0;
  virtual void approximate_means(const Vector& means, double* x) const = 0;

  const Shape& shape_;
  const ItemDesign& design_;
  const Prior& prior_;
  Vector means_;
  Vector slopes_;  // of the log-likelihood in the means
  double item_sd_ = 0;

 private:
  // Values by step as contrasts within items and as sums by item.
  void split(const Doubles& by_step, double* contrasts, Vector& sums) const {
    for (int i = 0; i < shape_.item_count(); ++i) {
      const Item& item = shape_.items[i];
      from_zero_sum(&by_step[item.first_step], item.steps, contrasts + item.first_step - i);
      sums[i] = 0;
      for (int l = 0; l < item.steps; ++l) sums[i] += by_step[item.first_step + l];
    }
  }

  int offsets_;
};

class FreeDifficulties : public Difficulties {
 public:
  using Difficulties::Difficulties;

 private:
  int mean_size() const override { return shape_.item_count(); }
  void set_means(const double* x) override { means_ = ConstValues(x, mean_size()); }

  double differentiate_means(const double* x, double* gradient) override {
    Values(gradient, mean_size()) = slopes_;
    double log_prior = 0;
    for (int i = 0; i < mean_size(); ++i)
      log_prior += normal_prior(prior_, prior_.beta, x[i], gradient[i]);
    return log_prior;
  }

  void approximate_means(const Vector& means, double* x) const override {
    Values(x, mean_size()) = means;
  }
};

// The means lie exactly on the design.
class DesignDifficulties : public Difficulties {
 public:
  using Difficulties::Difficulties;

 private:
  int mean_size() const override { return static_cast<int>(design_.basis.cols()); }

  void set_means(const double* x) override {
    means_.setZero();
    for (int j = 0; j < mean_size(); ++j) means_ += x[j] * design_.basis.col(j);
  }

  double differentiate_means(const double* x, double* gradient) override {
    double log_prior = 0;
    for (int j = 0; j < mean_size(); ++j) {
      gradient[j] = design_.basis.col(j).dot(slopes_);
      log_prior +=
          normal_prior(prior_, {design_.means[j], design_.variances[j]}, x[j], gradient[j]);
    }
    return log_prior;
  }

  void approximate_means(const Vector& means, double* x) const override {
    for (int j = 0; j < mean_size(); ++j) x[j] = design_.basis.col(j).dot(means);
  }
};

// The means are the design plus N(0, sigma^2) errors, with b integrated out. The coordinates are
// one per item and then log sigma. Their part r off the design enters the means as r sigma / q,
// with q^2 = sigma^2 + resolution^2, and so has the prior N(0, q^2). That is the centred form where
// the data resolve sigma and the non-centred form where they do not, so there is no funnel.
class RandomDifficulties : public Difficulties {
 public:
  using Difficulties::Difficulties;

 private:
  int mean_size() const override { return shape_.item_count() + 1; }

  void set_means(const double* x) override {
    const ConstValues raw(x, shape_.item_count());
    item_sd_ = std::exp(x[shape_.item_count()]);
    spread_ = square(item_sd_) + square(design_.resolution);
    shrinkage_ = item_sd_ / std::sqrt(spread_);
    residual_ = raw;
    along_.resize(design_.basis.cols());
    for (Eigen::Index j = 0; j < along_.size(); ++j) {
      along_[j] = design_.basis.col(j).dot(raw);
      residual_ -= along_[j] * design_.basis.col(j);
    }
    means_ = raw - (1 - shrinkage_) * residual_;
  }

  double differentiate_means(const double* x, double* gradient) override {
    const int items = shape_.item_count();
    const double variance = square(item_sd_);
    const double squares = residual_.squaredNorm();
    const auto spare = static_cast<double>(items - along_.size());
    double log_prior = -0.5 * (squares / spread_ + spare * std::log(spread_));
    double sd_slope = (squares / spread_ - spare) * variance / spread_ +
                      slopes_.dot(residual_) * shrinkage_ * (1 - square(shrinkage_));
    Values raw_slopes(gradient, items);
    raw_slopes = shrinkage_ * slopes_ - residual_ / spread_;
    for (Eigen::Index j = 0; j < along_.size(); ++j) {
      const double total = design_.variances[j] + variance;
      const double distance = along_[j] - design_.means[j];
      log_prior -= 0.5 * (square(distance) / total + std::log(total));
      sd_slope += (square(distance) / total - 1) * variance / total;
      const double slope = (1 - shrinkage_) * design_.basis.col(j).dot(slopes_) - distance / total;
      raw_slopes += slope * design_.basis.col(j);
    }
    if (prior_.conjugate) {
      log_prior -= 2 * prior_.item_shape * x[items] + prior_.item_rate / variance;
      sd_slope += 2 * (prior_.item_rate / variance - prior_.item_shape);
    } else {
      log_prior += half_t_prior(prior_.item_sd, x[items], sd_slope);
    }
    gradient[items] = sd_slope;
    return log_prior;
  }

  void approximate_means(const Vector& means, double* x) const override {
    Values(x, shape_.item_count()) = means;
    x[shape_.item_count()] = 0;
  }

  Vector along_;
  Vector residual_;
  double spread_ = 1;  // q^2
  double shrinkage_ = 1;
};

// One dimension's n slopes, whose mean square is 1. The coordinates are that sphere's stereographic
// projection around equal slopes: a = (1 - q + z) / (1 + q), where z is their zero-sum image and
// q = |z|^2 / 4n. Unlike a fixed mean or product, this lets slopes be zero or negative.
class Slopes : public Part {
 public:
  Slopes(const Specification& specification, int k) : prior_(specification.prior) {
    for (int i = 0; i < specification.shape.item_count(); ++i) {
      if (specification.shape.items[i].dimension == k) items_.push_back(i);
    }
    by_item_.resize(items_.size());
  }

  int size() const override { return static_cast<int>(items_.size()) - 1; }

  void constrain(const double* x, Parameters& parameters) override {
    to_zero_sum(x, size() + 1, by_item_.data());
    distance_ = Eigen::Map<const Vector>(x, size()).squaredNorm() / (4 * (size() + 1));
    for (int i = 0; i <= size(); ++i) {
      parameters.slope[items_[i]] = (1 - distance_ + by_item_[i]) / (1 + distance_);
    }
  }

  double differentiate(const double* x, const Parameters& parameters, Parameters& slopes,
                       double* gradient) override {
    double distance_slope = 0;
    for (int i = 0; i <= size(); ++i) {
      by_item_[i] = slopes.slope[items_[i]] / (1 + distance_);
      distance_slope -= by_item_[i] * (1 + parameters.slope[items_[i]]);
    }
    from_zero_sum(by_item_.data(), size() + 1, gradient);
    double log_prior = 0;
    for (int j = 0; j < size(); ++j) {
      gradient[j] += distance_slope * x[j] / (2 * (size() + 1));
      log_prior += normal_prior(prior_, prior_.slope, x[j], gradient[j]);
    }
    return log_prior;
  }

  // The mean slope is (1 - q) / (1 + q).
  void approximate(const Parameters& parameters, double* x) const override {
    Doubles slopes;
    for (const int i : items_) slopes.push_back(parameters.slope[i]);
    const double mean = std::accumulate(slopes.begin(), slopes.end(), 0.0) / (size() + 1);
    for (double& slope : slopes) slope *= 2 / (1 + mean);
    from_zero_sum(slopes.data(), size() + 1, x);
  }

 private:
  const Prior& prior_;
  Ints items_;
  Doubles by_item_;
  double distance_ = 0;  // q
};

}  // namespace

void add_item_parts(const Specification& specification, Parts& parts) {
  if (specification.design.basis.size() == 0) {
    parts.push_back(std::make_unique<FreeDifficulties>(specification));
  } else if (specification.design.item_error) {
    parts.push_back(std::make_unique<RandomDifficulties>(specification));
  } else {
    parts.push_back(std::make_unique<DesignDifficulties>(specification));
  }
  for (int k = 0; specification.shape.free_slopes && k < specification.shape.dimensions; ++k) {
    parts.push_back(std::make_unique<Slopes>(specification, k));
  }
}

}  // namespace saltus::stages
