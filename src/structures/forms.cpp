#include "structures/forms.h"

#include <cmath>

#include "core/quadrature.h"
#include "core/special.h"

namespace saltus::structures {
namespace {

// A skewed trait is (exp(k z) - 1) / k for a standard normal z. Its skewness stays under 2, that of
// an exponential distribution: beyond that, a long tail is a small class by another name.
double skewed(double z, double parameter) {
  const double k = 0.55 * std::tanh(parameter);
  return std::abs(k) < 1e-9 ? z : std::expm1(k * z) / k;
}

}  // namespace

FormObjective::FormObjective(const Form& form, const Answers& answers, bool simd)
    : form_(form), likelihood_(answers, simd), intercepts_(answers.steps.sum()) {
  constexpr double kRadius = 4.8;
  const int traits = form.shape == Shape::kSkewed ? form.size : 1;
  const NormalGrid grid =
      normal_grid(Vector::Constant(traits, form.step), form.shape == Shape::kLocated ? 0 : kRadius);
  normals_ = grid.nodes;
  normal_log_weights_ = grid.weights.array().log();
}

void FormObjective::place_skewed(const double* own) {
  model_.nodes.resize(normals_.rows(), form_.size);
  model_.log_weights = normal_log_weights_;
  const double angle = form_.size == 2 ? own[2] : 0;
  const double along = std::sin(angle);
  const double across = std::cos(angle);
  for (Eigen::Index n = 0; n < normals_.rows(); ++n) {
    model_.nodes(n, 0) = skewed(normals_(n, 0), own[0]);
    if (form_.size == 2)
      model_.nodes(n, 1) = skewed(along * normals_(n, 0) + across * normals_(n, 1), own[1]);
  }
}

// Where a mixture's slopes are free, the first class's SD is 1 and has no parameter.
void FormObjective::place_classes(const double* own, Eigen::Index count) {
  const int classes = form_.size;
  const Eigen::Index each = normals_.rows();
  std::vector<double> shares(classes, 0);
  std::copy_n(own, classes - 1, shares.begin() + 1);
  const double log_total = softmax(shares.data(), classes);
  model_.nodes.setZero(classes * each, form_.fixed.rows());
  model_.log_weights.resize(classes * each);
  for (int g = 0; g < classes; ++g) {
    const double log_share = (g > 0 ? own[g - 1] : 0) - log_total;
    model_.log_weights.segment(g * each, each) = normal_log_weights_.array() + log_share;
    if (form_.shape == Shape::kLocated) {
      model_.nodes.row(g).setConstant(g == 0             ? -0.5
                                      : g == classes - 1 ? 0.5
                                                         : own[classes - 2 + g]);
      continue;
    }
    const Eigen::Index at = count - classes + g;
    model_.nodes.col(0).segment(g * each, each) =
        (at < classes - 1 ? 1 : own[at]) * normals_.col(0);
    if (g > 0) model_.nodes.col(g).segment(g * each, each).setOnes();
  }
}

void FormObjective::place_nodes(const double* own, Eigen::Index count) {
  if (form_.shape == Shape::kSkewed) {
    place_skewed(own);
  } else {
    place_classes(own, count);
  }
  if (form_.shape == Shape::kMixture || form_.fixed.hasNaN()) return;
  const Eigen::Index traits = model_.nodes.cols();
  for (Eigen::Index f = 0; f < traits; ++f) model_.nodes.col(f) *= own[count - traits + f];
}

double FormObjective::operator()(const Vector& x, Vector& gradient) {
  constexpr double kRidgeVariance = 50;
  constexpr double kStep = 1e-5;
  model_.intercepts = x.head(intercepts_);
  model_.loadings = form_.fixed;
  Eigen::Index next = intercepts_;
  for (Eigen::Index at = 0; at < form_.fixed.size(); ++at) {
    if (std::isnan(form_.fixed(at))) model_.loadings(at) = x[next++];
  }
  Vector own = x.tail(x.size() - next);
  place_nodes(own.data(), own.size());
  const double log_likelihood = likelihood_.evaluate(model_, slopes_);

  gradient.head(intercepts_) = slopes_.intercepts;
  next = intercepts_;
  for (Eigen::Index at = 0; at < form_.fixed.size(); ++at) {
    if (std::isnan(form_.fixed(at))) gradient[next++] = slopes_.loadings(at);
  }
  // The nodes are cheap and have few parameters, so they are differenced.
  const auto projected = [&](Eigen::Index j, double shift) {
    own[j] = x[next + j] + shift;
    place_nodes(own.data(), own.size());
    own[j] = x[next + j];
    return model_.nodes.cwiseProduct(slopes_.nodes).sum() +
           model_.log_weights.dot(slopes_.log_weights);
  };
  for (Eigen::Index j = 0; j < own.size(); ++j) {
    gradient[next + j] = (projected(j, kStep) - projected(j, -kStep)) / (2 * kStep);
  }
  place_nodes(own.data(), own.size());
  gradient = x / kRidgeVariance - gradient;
  return 0.5 * x.squaredNorm() / kRidgeVariance - log_likelihood;
}

}  // namespace saltus::structures
