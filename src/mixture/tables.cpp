#include "mixture/tables.h"

#include <cmath>
#include <numeric>

#include "core/special.h"

namespace saltus::mixture {
namespace {

// Where the covariance, or the product, of a and b is, after `size` means.
int pair_at(int size, int a, int b) {
  return size + std::max(a, b) * (std::max(a, b) + 1) / 2 + std::min(a, b);
}

std::vector<int> all_parts(const Law& law) {
  std::vector<int> parts(law.size);
  std::iota(parts.begin(), parts.end(), 0);
  return parts;
}

}  // namespace

Tables::Tables(const Model& model)
    : packs(packs_for(model.classes)),
      eta(model.offset.size()),
      p(Vector::Zero(eta.size() + Pack::kWidth)),
      hits(p),
      coefficients(static_cast<std::size_t>(model.nodes ? model.tops : 1) * model.rows * packs,
                   0.0),
      sums(coefficients),
      model_(model),
      nodes_(model.nodes ? model.tops : 1),
      totals_(Vector::Zero(static_cast<Eigen::Index>(model.laws.size()))) {}

// By sweeping the parts one after another. `centre_` gets the pivots, which are the conditional
// variances.
bool Tables::invert(const Law& law, const std::vector<int>& parts, double& log_determinant) const {
  inverse_.setZero(law.size, law.size);
  centre_.setOnes(law.size);
  for (const int a : parts) {
    for (const int b : parts) inverse_(a, b) = -eta[law.first + pair_at(law.size, a, b)];
  }
  log_determinant = 0;
  for (const int c : parts) {
    const double pivot = inverse_(c, c);
    if (!(pivot < 0)) return false;
    log_determinant += std::log(centre_[c] = -pivot);
    for (const int b : parts) {
      for (const int a : parts) {
        if (a != c && b != c) inverse_(a, b) -= inverse_(a, c) * inverse_(c, b) / pivot;
      }
    }
    for (const int a : parts) inverse_(c, a) = inverse_(a, c) /= pivot;
    inverse_(c, c) = -1 / pivot;
  }
  return true;
}

bool Tables::set_normal(const Law& law, const Case& seen, double* to) const {
  const int stride = packs * Pack::kWidth;
  double constant = 0;
  if (!invert(law, seen.parts, constant)) return false;
  constant += static_cast<double>(seen.parts.size()) * std::log(2 * kPi);
  for (int a = 0; a < law.size; ++a) {
    const double pull = inverse_.col(a).dot(eta.segment(law.first, law.size));
    constant += pull * eta[law.first + a];
    to[(1 + a) * stride] = pull;
    for (int b = 0; b <= a; ++b)
      to[(1 + pair_at(law.size, a, b)) * stride] = (a == b ? -0.5 : -1) * inverse_(a, b);
  }
  *to = -0.5 * constant;
  return true;
}

bool Tables::set(const Vector& x) {
  for (Eigen::Index entry = 0; entry < eta.size(); ++entry)
    p[entry] = eta[entry] = model_.eta(entry, x);
  for (const Law& law : model_.laws) {
    if (law.type == Type::kSoftmax) softmax(&p[law.first], law.size);
    if (law.type == Type::kPoisson) p[law.first] = std::exp(eta[law.first]);
  }
  for (const Case& seen : model_.cases) {
    for (int at = 0; at < nodes_ * model_.classes; ++at) {
      const int node = at / model_.classes;
      const int k = at % model_.classes;
      const Law& law = model_.laws[seen.law + node * seen.stride + k];
      double* to = this->at(coefficients, node, seen.row, k);
      if (law.type == Type::kSoftmax) {
        double share = 1e-300;
        for (const int outcome : seen.parts) share += p[law.first + outcome];
        *to = std::log(share);
      } else if (law.type == Type::kPoisson) {
        *to = -p[law.first];
        to[packs * Pack::kWidth] = eta[law.first];
      } else if (!set_normal(law, seen, to)) {
        return false;
      }
    }
  }
  return true;
}

void Tables::push(int entry, double amount, double* gradient) const {
  for (int e = model_.starts[entry]; e < model_.starts[entry + 1]; ++e)
    gradient[model_.columns[e]] += amount * model_.slopes[e];
}

// With S the sum of squares about the mean over n persons, and V the inverse covariance, the
// derivative in the covariance is (V S V - n V) / 2.
void Tables::use_normal(const Law& law, const Case& seen, const double* sums,
                        double* gradient) const {
  const int stride = packs * Pack::kWidth;
  const int size = law.size;
  const double* mean = &eta[law.first];
  double unused = 0;
  invert(law, seen.parts, unused);
  spread_.resize(size, size);
  for (int a = 0; a < size; ++a) centre_[a] = sums[(1 + a) * stride] - *sums * mean[a];
  for (int a = 0; a < size; ++a) {
    push(law.first + a, inverse_.col(a).dot(centre_), gradient);
    for (int c = 0; c < size; ++c) {
      spread_(c, a) = 0;
      for (const int b : seen.parts) {
        spread_(c, a) += inverse_(b, a) * (sums[(1 + pair_at(size, c, b)) * stride] -
                                           sums[(1 + c) * stride] * mean[b] - mean[c] * centre_[b]);
      }
    }
  }
  for (int a = 0; a < size; ++a) {
    for (int b = 0; b <= a; ++b) {
      const double slope = inverse_.col(b).dot(spread_.col(a)) - *sums * inverse_(a, b);
      push(law.first + pair_at(size, a, b), (a == b ? 0.5 : 1) * slope, gradient);
    }
  }
}

void Tables::use_case(int index, double* gradient) {
  const Case& seen = model_.cases[index];
  const int stride = packs * Pack::kWidth;
  for (int at = 0; at < nodes_ * model_.classes; ++at) {
    const int node = at / model_.classes;
    const int k = at % model_.classes;
    double* own = this->at(sums, node, seen.row, k);
    const double persons = *own;
    if (persons == 0) continue;
    const int number = seen.law + node * seen.stride + k;
    const Law& law = model_.laws[number];
    totals_[number] += persons;
    if (law.type == Type::kSoftmax) {
      double share = 1e-300;
      for (const int o : seen.parts) share += p[law.first + o];
      for (const int o : seen.parts)
        push(law.first + o, persons * p[law.first + o] / share, gradient);
      for (int o = law.first; o < law.first + law.size; ++o) push(o, -persons * p[o], gradient);
    } else if (law.type == Type::kPoisson) {
      push(law.first, own[stride] - persons * p[law.first], gradient);
    } else {
      use_normal(law, seen, own, gradient);
    }
    const int features = feature_count(law.type, law.size);
    for (int f = 0; f < features; ++f) own[f * stride] = 0;
  }
}

void Tables::use_law(int number, double* gradient) {
  const Law& law = model_.laws[number];
  const double persons = std::accumulate(&hits[law.first], &hits[law.first] + law.size, 0.0);
  totals_[number] += persons;
  for (int o = law.first; persons > 0 && o < law.first + law.size; ++o) {
    push(o, hits[o] - persons * p[o], gradient);
    hits[o] = 0;
  }
}

double Tables::use_prior(int number, double* gradient) {
  const Law& law = model_.laws[number];
  const double persons = model_.prior[law.first];
  double value = 0;
  if (law.type == Type::kSoftmax) {
    for (int o = law.first; o < law.first + law.size; ++o) {
      hits[o] += model_.prior[o];
      if (model_.prior[o] > 0) value += model_.prior[o] * std::log(p[o] + 1e-300);
    }
    use_law(number, gradient);
  } else if (law.type == Type::kPoisson) {
    const double mean = std::exp(model_.offset[law.first]);
    totals_[number] += persons;
    push(law.first, persons * (mean - p[law.first]), gradient);
    value = persons * (mean * (eta[law.first] - model_.offset[law.first] + 1) - p[law.first]);
  }
  return value;
}

// Items x classes, for the normal laws from `first_law` on: the log of each item's variance given
// the other items of its block.
bool Tables::log_variances(int first_law, Matrix& logs) const {
  const std::vector<int> parts = all_parts(model_.laws[first_law]);
  logs.resize(model_.laws[first_law].size, model_.classes);
  for (int k = 0; k < model_.classes; ++k) {
    double unused = 0;
    if (!invert(model_.laws[first_law + k], parts, unused)) return false;
    logs.col(k) = -inverse_.diagonal().array().log();
  }
  return true;
}

// An item's log variances d_k are normal about their mean over the classes, with precision n / 2,
// which is the information of n persons. The penalty is quadratic in d_k and the likelihood at most
// linear, so no class can collapse alone; and it is free of the units and of the classes' means.
// With V the inverse covariance, d = -log V_aa has the derivative V_.a V_a. / V_aa in the
// covariance.
double Tables::use_variance_prior(int first_law, double* gradient) {
  const auto persons =
      model_.prior.segment(model_.laws[first_law].first, model_.laws[first_law].size);
  if (persons.sum() == 0) return 0;
  Matrix logs;
  if (!log_variances(first_law, logs)) return -kInfinity;
  logs.colwise() -= Vector(logs.rowwise().mean());
  const std::vector<int> parts = all_parts(model_.laws[first_law]);
  for (int k = 0; k < model_.classes; ++k) {
    const Law& law = model_.laws[first_law + k];
    double unused = 0;
    invert(law, parts, unused);
    totals_[first_law + k] += persons.minCoeff();
    centre_ = -0.5 * persons.cwiseProduct(logs.col(k)).cwiseQuotient(inverse_.diagonal());
    for (int a = 0; a < law.size; ++a) {
      for (int b = 0; b <= a; ++b) {
        const double slope = inverse_.col(a).cwiseProduct(centre_).dot(inverse_.col(b));
        push(law.first + pair_at(law.size, a, b), (a == b ? 1 : 2) * slope, gradient);
      }
    }
  }
  return -0.25 * persons.dot(logs.rowwise().squaredNorm());
}

double Tables::use_all(Vector& gradient) {
  gradient.setZero(model_.size);
  totals_.setZero();
  for (int at = 0; at < static_cast<int>(model_.cases.size()); ++at) use_case(at, gradient.data());
  double value = 0;
  for (int law = 0; law < totals_.size(); ++law) value += use_prior(law, gradient.data());
  for (const Block& block : model_.blocks) {
    for (int at = 0; block.type == Type::kNormal && at < block.laws; at += model_.classes)
      value += use_variance_prior(block.first_law + at, gradient.data());
  }
  return value;
}

void Tables::add_outer(int a, int b, double weight, Matrix& information) const {
  for (int f = model_.starts[b]; f < model_.starts[b + 1]; ++f) {
    for (int e = model_.starts[a]; e < model_.starts[a + 1]; ++e)
      information(model_.columns[e], model_.columns[f]) +=
          weight * model_.slopes[e] * model_.slopes[f];
  }
}

Matrix Tables::information() const {
  Matrix result = Matrix::Zero(model_.size, model_.size);
  for (int number = 0; number < totals_.size(); ++number) {
    const auto [type, first, size] = model_.laws[number];
    const double n = totals_[number];
    double unused = 0;
    if (type == Type::kPoisson) add_outer(first, first, n * p[first], result);
    if (type == Type::kPoisson) continue;
    if (type == Type::kNormal) invert(model_.laws[number], all_parts(model_.laws[number]), unused);
    for (int ab = 0; ab < size * size; ++ab) {
      const int a = ab / size;
      const int b = ab % size;
      const double own =
          type == Type::kNormal ? inverse_(a, b) : p[first + a] * ((a == b ? 1 : 0) - p[first + b]);
      add_outer(first + a, first + b, n * own, result);
      for (int cd = 0; type == Type::kNormal && cd < size * size; ++cd) {
        add_outer(first + pair_at(size, a, b), first + pair_at(size, cd / size, cd % size),
                  0.5 * n * inverse_(a, cd / size) * inverse_(b, cd % size), result);
      }
    }
  }
  return result;
}

// A class has collapsed onto an item's values in any of three cases.
// - Its variance is under the item's `least_variance`.
// - Its variance given the other items is under a sixth of that. Rounding alone leaves a third.
// - The latter is under 1/50 of another class's, and a heap of ties could be a third of the class.
int Tables::collapsed() const {
  Matrix logs;
  for (const Block& block : model_.blocks) {
    if (block.type != Type::kNormal) continue;
    Vector sizes = Vector::Zero(model_.classes);
    for (int at = 0; at < block.laws; ++at)
      sizes[at % model_.classes] += totals_[block.first_law + at];
    for (int at = 0; at < block.laws; ++at) {
      const int k = at % model_.classes;
      if (k == 0 && !log_variances(block.first_law + at, logs)) return block.column;
      const double* own = &eta[model_.laws[block.first_law + at].first];
      for (int a = 0; a < block.size; ++a) {
        const bool heaped = sizes[k] < 3 * block.heap[a] * sizes.sum();
        if (own[pair_at(block.size, a, a)] < block.least_variance[a] ||
            std::exp(logs(a, k)) < block.least_variance[a] / 6 ||
            (heaped && logs(a, k) < logs.row(a).maxCoeff() - std::log(50.0)))
          return block.column + a;
      }
    }
  }
  return -1;
}

}  // namespace saltus::mixture
