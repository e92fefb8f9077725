#include "mirt/population.h"

#include <algorithm>
#include <cmath>

#include "mirt/correlations.h"

namespace saltus::mirt {
namespace {

// The lower triangle, by rows, of CC' times the greatest correlation, which keeps the matrix
// positive definite. Each entry of a row of C takes the share sin(angle) of the length left to it.
Vector correlations_at(const Vector& angles, int traits) {
  Matrix root = Matrix::Identity(traits, traits);
  Vector result(angles.size());
  for (int r = 1, p = 0; r < traits; ++r) {
    for (int c = 0; c < r; ++c, ++p) {
      root(r, c) = root(r, r) * std::sin(angles[p]);
      root(r, r) *= std::cos(angles[p]);
      result[p] = kMostCorrelation * root.row(r).head(c + 1).dot(root.row(c).head(c + 1));
    }
  }
  return result;
}

Matrix correlation_rates(const Vector& angles, int traits) {
  constexpr double kStep = 1e-6;
  Matrix rates(angles.size(), angles.size());
  for (Eigen::Index p = 0; p < angles.size(); ++p) {
    const Vector step = kStep * Vector::Unit(angles.size(), p);
    rates.col(p) = correlations_at(angles + step, traits) - correlations_at(angles - step, traits);
  }
  return rates / (2 * kStep);
}

// The reverse of correlations_at(). A matrix beyond its reach is first shrunk.
Vector angles_at(const Matrix& correlations) {
  const auto traits = static_cast<int>(correlations.rows());
  Matrix stretched = correlations / kMostCorrelation;
  stretched.diagonal().setOnes();
  Matrix root;
  for (int attempt = 0; !cholesky(stretched, root); ++attempt) {
    stretched *= attempt < 500 ? 0.99 : 0;
    stretched.diagonal().setOnes();
    if (!stretched.allFinite()) stretched.setIdentity();
  }
  Vector angles(traits * (traits - 1) / 2);
  for (int r = 1, p = 0; r < traits; ++r) {
    for (int c = 0; c < r; ++c)
      angles[p++] = std::atan2(root(r, c), root.row(r).segment(c + 1, r - c).norm());
  }
  return angles;
}

Vector gather(const Vector& x, const std::vector<int>& places) {
  Vector result(places.size());
  for (Eigen::Index at = 0; at < result.size(); ++at) result[at] = x[places[at]];
  return result;
}

void scatter(const Vector& part, const std::vector<int>& places, Vector& x) {
  for (Eigen::Index at = 0; at < part.size(); ++at) x[places[at]] = part[at];
}

}  // namespace

// Two traits need no more than the sine that each correlation has anyway.
void Population::use_angles() {
  for (int cell = 0; traits > 2 && cell < cells(); ++cell) {
    const int* first = &index(first_correlation(), cell);
    const std::vector<int> own(first, first + correlations());
    const auto alone = [&](int p) { return p >= 0 && (index.array() == p).count() == 1; };
    if (std::all_of(own.begin(), own.end(), alone)) angles.push_back(own);
  }
}

bool Population::near_singular(const Vector& x) const {
  if (traits < 2) return false;
  const Matrix all = values(x);
  Matrix root;
  for (int cell = 0; cell < cells(); ++cell) {
    if (index.col(cell).segment(first_correlation(), correlations()).maxCoeff() < 0) continue;
    if (cholesky(correlations_of(&all(0, cell)), root) && is_near_singular(root)) return true;
  }
  return false;
}

Vector Population::shrink_correlations(const Vector& x, double share) const {
  Matrix all = values(x);
  all.middleRows(first_correlation(), correlations()) *= share;
  return pack(all);
}

Matrix Population::values(const Vector& x) const {
  Vector own(size());
  for (int p = 0; p < size(); ++p) {
    own[p] = links[p] == Link::kLinear  ? units[p] * x[p]
             : links[p] == Link::kSize  ? std::abs(x[p])
             : links[p] == Link::kGuess ? guess_at(x[p])
                                        : units[p] * kMostCorrelation * std::sin(x[p]);
  }
  for (const auto& set : angles) scatter(correlations_at(gather(x, set), traits), set, own);
  Matrix result = held;
  for (Eigen::Index at = 0; at < index.size(); ++at) {
    if (index(at) >= 0) result(at) = own[index(at)];
  }
  return result;
}

Vector Population::rates(const Vector& x) const {
  Vector own(size());
  for (int p = 0; p < size(); ++p) {
    own[p] = links[p] == Link::kLinear  ? units[p]
             : links[p] == Link::kSize  ? std::copysign(1.0, x[p])
             : links[p] == Link::kGuess ? guess_rate(x[p])
                                        : units[p] * kMostCorrelation * std::cos(x[p]);
  }
  return own;
}

// A coordinate takes the mean of its values.
Vector Population::pack(const Matrix& values) const {
  Vector x = Vector::Zero(size());
  Vector uses = x;
  for (Eigen::Index at = 0; at < index.size(); ++at) {
    if (index(at) < 0) continue;
    x[index(at)] += values(at);
    ++uses[index(at)];
  }
  for (int p = 0; p < size(); ++p) {
    x[p] /= uses[p] * units[p];
    if (links[p] == Link::kGuess) x[p] = guess_angle(x[p]);
    if (links[p] == Link::kCorrelation) x[p] = correlation_angle(x[p]);
  }
  for (const auto& set : angles) {
    int cell = 0;
    while (index(first_correlation(), cell) != set[0]) ++cell;
    scatter(angles_at(correlations_of(&values(0, cell))), set, x);
  }
  return x;
}

Matrix Population::correlations_of(const double* cell) const {
  Matrix result = Matrix::Identity(traits, traits);
  const double* next = cell + first_correlation();
  for (int r = 1; r < traits; ++r) {
    for (int c = 0; c < r; ++c) result(r, c) = result(c, r) = *next++;
  }
  return result;
}

// Bent traits take the symmetric root, so that their order does not matter.
Population::Traits Population::traits_of(const double* cell) const {
  const Eigen::Map<const Vector> sd(cell + first_mean() + traits, traits);
  const Eigen::Map<const Matrix> delta(cell + first_delta(), traits, layout.shifts);
  Traits own{Eigen::Map<const Vector>(cell + first_mean(), traits),
             Matrix::Identity(traits, traits), delta, true};
  if (traits > 1) {
    const Matrix correlations = correlations_of(cell);
    own.valid = cholesky(correlations, own.root);
    if (!own.valid) own.root.setIdentity(traits, traits);
    if (layout.bent && own.valid) {
      const Spectrum axes = spectrum(correlations);
      own.root = tcrossprod(axes.vectors * axes.values.cwiseSqrt().asDiagonal(), axes.vectors);
    }
  }
  own.root = sd.asDiagonal() * own.root;
  if (layout.shifts > 0) own.mean += delta * centre;
  if (layout.shifted() > 0) own.shifts = solve_lower(own.root, delta);
  return own;
}

// Adds what is linear in the traits' mean, root and shifts.
void Population::place_traits(const double* values, const Traits& own, double* raw) const {
  for (const Item& item : items) {
    for (int t = 0; t < traits; ++t) {
      for (int row = item.row; row < item.row + item.rows(); ++row) {
        for (int k = 0; k < layout.traits; ++k)
          raw[layout.slope(row, k)] += values[row * traits + t] * own.root(t, k);
      }
      for (int p = 0; p < item.predictors; ++p) {
        raw[layout.intercept(item.first + p)] +=
            item.rate(p) * values[item.row_of(p) * traits + t] * own.mean[t];
      }
    }
  }
  for (int at = 0; at < layout.shifted() * layout.shifts; ++at)
    raw[layout.shift(0, 0) + at] += own.shifts(at);
}

void Population::fold_item(int j, int cell, const double* values, const Traits& own,
                           Folded& folded) const {
  const Item& item = items[j];
  double* raw = &folded.raw[cell * layout.per_class()];
  const auto note = [&](int to, int from, double slope) {
    if (index(from, cell) >= 0 && slope != 0)
      folded.entries.push_back({cell * layout.per_class() + to, index(from, cell), slope});
  };
  for (int row = item.row; row < item.row + item.rows(); ++row) {
    for (int t = 0, from = row * traits; t < traits; ++t, ++from) {
      for (int k = 0; k < layout.traits; ++k) note(layout.slope(row, k), from, own.root(t, k));
      if (item.testlet < 0) continue;
      const int sd = first_testlet() + item.testlet;
      raw[layout.slope(row, layout.traits)] += values[from] * values[sd];
      note(layout.slope(row, layout.traits), from, values[sd]);
      note(layout.slope(row, layout.traits), sd, values[from]);
    }
  }
  for (int p = 0, c = item.first; p < item.predictors; ++p, ++c) {
    const int from = first_intercept() + c;
    raw[layout.intercept(c)] += values[from];
    note(layout.intercept(c), from, 1);
    if (const int shift = first_logit() + layout.logits + j; shift < index.rows()) {
      raw[layout.intercept(c)] += item.rate(p) * values[shift];
      note(layout.intercept(c), shift, item.rate(p));
    }
    for (int t = 0; t < traits; ++t)
      note(layout.intercept(c), item.row_of(p) * traits + t, item.rate(p) * own.mean[t]);
    if (item.kind == Kind::kGraded && p > 0 && !(values[from] < values[from - 1]))
      folded.valid = false;
  }
  for (int k = 0; layout.bent && k < traits; ++k) {
    raw[layout.bend(j, k)] = bend_of(values, k);
    note(layout.bend(j, k), first_bend() + k, 1);
  }
}

// The few derivatives of traits_of() are central differences.
void Population::fold_traits(int cell, const double* values, Folded& folded) const {
  Vector moved = Eigen::Map<const Vector>(values, index.rows());
  Vector change(layout.per_class());
  for (int from = first_mean(); from < first_logit(); ++from) {
    if (index(from, cell) < 0 || (from >= first_bend() && from < first_delta())) continue;
    const double step = 1e-6 * units[index(from, cell)];
    moved[from] += step;
    Traits slope = traits_of(moved.data());
    moved[from] -= 2 * step;
    const Traits below = traits_of(moved.data());
    moved[from] = values[from];
    folded.valid = folded.valid && slope.valid && below.valid;
    slope.mean -= below.mean;
    slope.root -= below.root;
    slope.shifts -= below.shifts;
    change.setZero();
    place_traits(values, slope, change.data());
    for (int to = 0; to < change.size(); ++to) {
      if (change[to] == 0) continue;
      folded.entries.push_back(
          {cell * layout.per_class() + to, index(from, cell), change[to] / (2 * step)});
    }
  }
}

Population::Folded Population::fold(const Matrix& values) const {
  Folded folded{Vector::Zero(cells() * layout.per_class()), {}};
  folded.entries.reserve(3 * folded.raw.size());
  for (int cell = 0, first = 0; cell < cells(); ++cell, first += layout.per_class()) {
    const double* own = &values(0, cell);
    const Traits traits = traits_of(own);
    folded.valid = folded.valid && traits.valid;
    place_traits(own, traits, &folded.raw[first]);
    for (int j = 0; j < layout.items; ++j) fold_item(j, cell, own, traits, folded);
    fold_traits(cell, own, folded);
    for (int w = 0; w < layout.logits; ++w) {
      folded.raw[first + layout.logit(w)] = own[first_logit() + w];
      const int coordinate = index(first_logit() + w, cell);
      if (coordinate >= 0) folded.entries.push_back({first + layout.logit(w), coordinate, 1});
    }
  }
  folded.valid = folded.valid && folded.raw.allFinite();
  return folded;
}

Vector Population::pull_back(const Folded& folded, const Vector& x, const Vector& gradient) const {
  Vector result = Vector::Zero(size());
  for (const Entry& entry : folded.entries)
    result[entry.coordinate] += entry.slope * gradient[entry.raw];
  Vector in_x = result.cwiseProduct(rates(x));
  for (const auto& set : angles)
    scatter(correlation_rates(gather(x, set), traits).transpose() * gather(result, set), set, in_x);
  return in_x;
}

std::vector<Population::Entry> Population::chain(const Folded& folded, const Vector& x) const {
  const Vector own = rates(x);
  std::vector<std::vector<std::pair<int, double>>> moves(size());  // by value: coordinate and rate
  for (int p = 0; p < size(); ++p) moves[p] = {{p, own[p]}};
  for (const auto& set : angles) {
    const Matrix block = correlation_rates(gather(x, set), traits);
    for (int a = 0; a < block.rows(); ++a) {
      moves[set[a]].clear();
      for (int b = 0; b < block.cols(); ++b) {
        if (block(a, b) != 0) moves[set[a]].emplace_back(set[b], block(a, b));
      }
    }
  }
  std::vector<Entry> result;
  result.reserve(folded.entries.size());
  for (const Entry& entry : folded.entries) {
    for (const auto& [p, rate] : moves[entry.coordinate])
      result.push_back({entry.raw, p, entry.slope * rate});
  }
  return result;
}

// A guessing probability that cells share has its prior once.
double Population::penalise(const Vector& raw, Vector& gradient) const {
  double penalty = 0;
  for (int cell = 0, first = 0; cell < cells(); ++cell, first += layout.per_class()) {
    for (const Item& item : items) {
      for (int r = 0; r < item.rows(); ++r) {
        // The slope of one option against another spans more than an item's does.
        const bool option = item.kind == Kind::kNominal || (item.kind == Kind::kNested && r > 0);
        const int at = first + layout.slope(item.row + r, 0);
        penalty +=
            penalties.on_slopes(raw.data() + at, layout.axes, gradient.data() + at, option ? 3 : 1);
      }
      if (item.kind != Kind::kGuessing) continue;
      const auto coordinates = index.row(first_intercept() + item.first + 1).array();
      const auto sharers = static_cast<double>((coordinates == coordinates[cell]).count());
      const int at = first + layout.intercept(item.first + 1);
      penalty += penalties.on_guess(raw[at], 1 / sharers, gradient[at]);
    }
  }
  return penalty;
}

}  // namespace saltus::mirt
