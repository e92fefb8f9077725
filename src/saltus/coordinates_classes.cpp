// Coordinates and priors of tau, the class means, and the class and trait regressions.

#include <algorithm>
#include <cmath>

#include "core/special.h"
#include "saltus/coordinates.h"

namespace saltus::stages {
namespace {

// The tail of one block of parameters, from `first` on, with independent normal priors.
class NormalBlock : public Part {
 public:
  NormalBlock(const Prior& prior, const NormalPrior& normal, Doubles Parameters::*block, int first,
              int end)
      : prior_(prior), normal_(normal), block_(block), first_(first), size_(end - first) {}

  int size() const override { return size_; }

  void constrain(const double* x, Parameters& parameters) override {
    std::copy(x, x + size_, (parameters.*block_).begin() + first_);
  }

  double differentiate(const double* x, const Parameters& /*parameters*/, Parameters& slopes,
                       double* gradient) override {
    double log_prior = 0;
    for (int j = 0; j < size_; ++j) {
      gradient[j] = (slopes.*block_)[first_ + j];
      log_prior += normal_prior(prior_, normal_, x[j], gradient[j]);
    }
    return log_prior;
  }

  void approximate(const Parameters& parameters, double* x) const override {
    std::copy_n((parameters.*block_).begin() + first_, size_, x);
  }

 private:
  const Prior& prior_;
  const NormalPrior& normal_;
  Doubles Parameters::*block_;
  int first_;
  int size_;
};

// The intercepts of the class logits, with a Dirichlet prior on the shares that they imply.
class ClassShares : public Part {
 public:
  explicit ClassShares(const Specification& specification)
      : shape_(specification.shape), prior_(specification.prior), shares_(shape_.classes) {}

  int size() const override { return shape_.classes - 1; }

  void constrain(const double* x, Parameters& parameters) override {
    for (int g = 1; g <= size(); ++g) parameters.gamma[g * shape_.class_terms] = x[g - 1];
  }

  double differentiate(const double* x, const Parameters& /*parameters*/, Parameters& slopes,
                       double* gradient) override {
    const double alpha = prior_.flat ? 0 : prior_.dirichlet;
    shares_[0] = 0;
    std::copy(x, x + size(), shares_.begin() + 1);
    double log_shares = -shape_.classes * softmax(shares_.data(), shape_.classes);
    for (int g = 1; g <= size(); ++g) {
      log_shares += x[g - 1];
      gradient[g - 1] =
          slopes.gamma[g * shape_.class_terms] + alpha * (1 - shape_.classes * shares_[g]);
    }
    return alpha * log_shares;
  }

  void approximate(const Parameters& parameters, double* x) const override {
    for (int g = 1; g <= size(); ++g) x[g - 1] = parameters.gamma[g * shape_.class_terms];
  }

 private:
  const Shape& shape_;
  const Prior& prior_;
  Doubles shares_;
};

// Classes are kept in order of their mean tau. The coordinates are the taus themselves, except that
// the gap between the means of neighbouring classes passes through a softplus. So the posterior is
// truncated to the order without a wall for the sampler to hit, and well-separated classes are
// left as they are.
class OrderedTaus : public Part {
 public:
  explicit OrderedTaus(const Specification& specification)
      : shape_(specification.shape),
        prior_(specification.prior),
        sharpness_(2.0 * specification.direction),
        gaps_(shape_.classes) {
    for (const Item& item : shape_.items) {
      if (item.group > 0) free_.push_back(shape_.tau_at(0, item.group, item.dimension));
    }
    std::sort(free_.begin(), free_.end());
    free_.erase(std::unique(free_.begin(), free_.end()), free_.end());
    count_ = static_cast<int>(free_.size());
  }

  int size() const override { return (shape_.classes - 1) * count_; }

  void constrain(const double* x, Parameters& parameters) override {
    double previous = 0;
    double mean = 0;
    for (int g = 1; g < shape_.classes; ++g, x += count_) {
      double raw_mean = 0;
      for (int j = 0; j < count_; ++j) raw_mean += x[j] / count_;
      gaps_[g] = sharpness_ * (raw_mean - previous);
      previous = raw_mean;
      mean += softplus(gaps_[g]) / sharpness_;
      for (int j = 0; j < count_; ++j) parameters.tau[at(g, j)] = x[j] - raw_mean + mean;
    }
  }

  double differentiate(const double* /*x*/, const Parameters& parameters, Parameters& slopes,
                       double* gradient) override {
    double log_prior = 0;
    double later_means = 0;  // the slope in the means of this class and all after it
    double next_gap = 0;     // the slope in the next class's raw gap
    for (int g = shape_.classes - 1; g > 0; --g) {
      double own_mean = 0;
      for (int j = 0; j < count_; ++j) {
        log_prior +=
            normal_prior(prior_, prior_.tau, parameters.tau[at(g, j)], slopes.tau[at(g, j)]);
        own_mean += slopes.tau[at(g, j)];
      }
      later_means += own_mean;
      double gap = later_means * logistic(gaps_[g]);
      if (!prior_.flat) {
        log_prior -= softplus(-gaps_[g]);
        gap += sharpness_ * logistic(-gaps_[g]);
      }
      for (int j = 0; j < count_; ++j) {
        gradient[(g - 1) * count_ + j] =
            slopes.tau[at(g, j)] + (gap - next_gap - own_mean) / count_;
      }
      next_gap = gap;
    }
    return log_prior;
  }

  void approximate(const Parameters& parameters, double* x) const override {
    for (int g = 1; g < shape_.classes; ++g) {
      for (int j = 0; j < count_; ++j) *x++ = parameters.tau[at(g, j)];
    }
  }

 private:
  int at(int g, int j) const { return shape_.tau_at(g, 0, 0) + free_[j]; }

  const Shape& shape_;
  const Prior& prior_;
  double sharpness_;
  Ints free_;  // the item groups after the first that each dimension has
  int count_ = 0;
  Doubles gaps_;
};

}  // namespace

void add_class_parts(const Specification& specification, Parts& parts) {
  const Shape& shape = specification.shape;
  const Prior& prior = specification.prior;
  const auto add_block = [&](const NormalPrior& normal, Doubles Parameters::*block, int first,
                             int end) {
    if (end > first)
      parts.push_back(std::make_unique<NormalBlock>(prior, normal, block, first, end));
  };
  parts.push_back(std::make_unique<OrderedTaus>(specification));
  parts.push_back(std::make_unique<ClassShares>(specification));
  add_block(prior.mu, &Parameters::mean, shape.dimensions, shape.mean_at(shape.classes, 0));
  for (int g = 1; g < shape.classes; ++g) {
    add_block(prior.gamma, &Parameters::gamma, g * shape.class_terms + 1,
              (g + 1) * shape.class_terms);
  }
  add_block(prior.delta, &Parameters::delta, 0, shape.dimensions * shape.trait_terms);
}

}  // namespace saltus::stages
