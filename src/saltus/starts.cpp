#include "saltus/starts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "saltus/classes.h"

namespace saltus::stages {

Starts::Starts(const Problem& problem)
    : problem_(problem),
      shape_(problem.specification.shape),
      logits_(shape_.step_count()),
      cumulative_(problem.cells.count),
      example_(problem.cells.count) {
  const Doubles& passed = problem.cells.step_totals;
  const Persons& persons = problem.persons;
  double answers = 0;
  for (int i = 0; i < shape_.item_count(); ++i) {
    double reached = (persons.codes.col(i).array() >= 0).select(persons.weights, 0).sum();
    answers += reached;
    const int end = shape_.items[i].first_step + shape_.items[i].steps;
    for (int l = shape_.items[i].first_step; l < end; ++l) {
      const double above = l + 1 < end ? passed[l + 1] : 0;
      logits_[l] = std::log((reached - passed[l] + 0.5) / (passed[l] - above + 0.5));
      reached = passed[l];
    }
  }
  variance_ = 6 * shape_.item_count() / std::max(answers, 1.0);
  const double* weights = values_of(problem.cells.weights.data());
  std::partial_sum(weights, weights + problem.cells.count, cumulative_.begin());
  for (int p = 0; p < persons.size(); ++p) example_[problem.cells.cell_of[p]] = p;
}

// Equal classes that match the observed logits.
Parameters Starts::plain(Rng& rng) const {
  Parameters start(shape_);
  std::fill(start.slope.begin(), start.slope.end(), 1.0);
  std::fill(start.testlet_sd.begin(), start.testlet_sd.end(), 0.7);
  for (int l = 0; l < shape_.step_count(); ++l) start.difficulty[l] = 1.3 * logits_[l];
  for (int g = 0; g < shape_.classes; ++g) set_spread(start, g, 0.5 + 0.7 * rng.uniform());
  return start;
}

// The traits correlate by about 0.6.
void Starts::set_spread(Parameters& parameters, int g, double sd) const {
  for (int k = 0; k < shape_.dimensions; ++k) {
    double* row = &parameters.factor[shape_.factor_at(g) + k * shape_.dimensions];
    row[k] = sd;
    for (int d = 0; d < k; ++d) {
      row[d] = row[k] * std::sin(0.6 / (d + 1));
      row[k] *= std::cos(0.6 / (d + 1));
    }
  }
}

// Moves class g on item group h, and with the first group on all.
void Starts::add_level(Parameters& parameters, int g, int h, double shift) const {
  for (int k = 0; h == 0 && k < shape_.dimensions; ++k)
    parameters.mean[shape_.mean_at(g, k)] += shift;
  for (const int at : shape_.free_taus) {
    if (at / shape_.dimensions == h) parameters.tau[shape_.tau_at(g, 0, 0) + at] += shift;
  }
}

// The same classes, measured from the first.
Parameters Starts::rebased(const Parameters& parameters) const {
  Ints order(shape_.classes);
  std::iota(order.begin(), order.end(), 0);
  return relabel(shape_, parameters, order);
}

Parameters Starts::from_theory(Rng& rng) const {
  Parameters start = plain(rng);
  if (shape_.classes == 1) return start;
  const double lag = 1 + 3 * rng.uniform();
  const Ints& ranks = problem_.specification.ranks;
  for (int g = 0; g < shape_.classes; ++g) {
    start.gamma[g * shape_.class_terms] = 0.5 * rng.normal();
    add_level(start, g, 0, 0.7 * rng.normal());
    for (int h = 1; h < shape_.groups; ++h) {
      const bool lags = h * (shape_.classes - 1) > ranks[g] * (shape_.groups - 1);
      add_level(start, g, h, (lags ? -lag : 0) + 0.3 * rng.normal());
    }
  }
  for (int i = 0; i < shape_.item_count(); ++i) {
    const Item& item = shape_.items[i];
    double level = 0;
    for (int g = 0; g < shape_.classes; ++g) level += mean_level(shape_, start, g, i);
    for (int l = 0; l < item.steps; ++l)
      start.difficulty[item.first_step + l] += level / shape_.classes;
  }
  return rebased(start);
}

// On each item group that the person answered, and then on each dimension, the class's log odds
// become theirs.
void Starts::follow_person(Parameters& parameters, int g, Rng& rng) const {
  const auto cell =
      std::lower_bound(cumulative_.begin(), cumulative_.end(), rng.uniform() * cumulative_.back());
  const int p = example_[cell - cumulative_.begin()];
  // How far the person's log odds are above the class's, on the items that `counts` picks.
  const auto gap = [&](const auto& counts) {
    double points = 0;
    double most = 0;
    double log_odds = 0;
    for (int i = 0; i < shape_.item_count(); ++i) {
      const Item& item = shape_.items[i];
      if (problem_.persons.codes(p, i) < 0 || !counts(item)) continue;
      points += problem_.persons.codes(p, i);
      most += item.steps;
      for (int l = item.first_step; l < item.first_step + item.steps; ++l)
        log_odds += mean_level(shape_, parameters, g, i) - parameters.difficulty[l];
    }
    return most > 0 ? logit((points + 0.5) / (most + 1)) - log_odds / most : 0;
  };
  Doubles shifts;
  for (int h = 0; h < shape_.groups; ++h)
    shifts.push_back(gap([&](const Item& item) { return item.group == h; }));
  for (int h = 0; h < shape_.groups; ++h)
    add_level(parameters, g, h, shifts[h] - (h > 0 ? shifts[0] : 0));
  for (int k = 0; shape_.dimensions > 1 && k < shape_.dimensions; ++k) {
    parameters.mean[shape_.mean_at(g, k)] +=
        gap([&](const Item& item) { return item.dimensions == Ints{k}; });
  }
}

Parameters Starts::from_persons(Rng& rng) const {
  Parameters start = plain(rng);
  for (int g = 0; g < shape_.classes; ++g) follow_person(start, g, rng);
  return rebased(start);
}

Parameters Starts::split(const Parameters& from, int split, int merged, Rng& rng) const {
  Ints order(shape_.classes);
  for (int g = 0; g < shape_.classes; ++g) order[g] = g == merged ? split : g;
  Parameters start = relabel(shape_, from, order);
  const double share = rng.uniform() < 0.5 ? 0.5 : 0.1;
  for (int h = 0; h < shape_.groups; ++h) {
    const double shift = rng.normal() * (h == 0 ? 1 : 2);
    add_level(start, merged, h, (1 - share) * shift);
    add_level(start, split, h, -share * shift);
  }
  start.gamma[merged * shape_.class_terms] += std::log(share);
  start.gamma[split * shape_.class_terms] += std::log(1 - share);
  return loosen(rebased(start));
}

Parameters Starts::reborn(const Parameters& from, int merged, Rng& rng) const {
  Parameters start = from;
  double odds = 0;
  for (int g = 0; g < shape_.classes; ++g)
    odds += g == merged ? 0 : std::exp(start.gamma[g * shape_.class_terms]);
  start.gamma[merged * shape_.class_terms] = std::log(0.2 * odds / shape_.classes);
  set_spread(start, merged, 1);
  follow_person(start, merged, rng);
  return loosen(rebased(start));
}

Parameters Starts::loosen(Parameters parameters) const {
  constexpr double kFarthest = 6;
  const auto bound = [&](double& sd) {
    sd = std::copysign(std::clamp(std::abs(sd), 0.15, kFarthest), sd);
  };
  for (int g = 0; g < shape_.classes; ++g) {
    for (int k = 0; k < shape_.dimensions; ++k)
      bound(parameters.factor[shape_.factor_at(g) + k * (shape_.dimensions + 1)]);
  }
  std::for_each(parameters.testlet_sd.begin(), parameters.testlet_sd.end(), bound);
  for (double& logit : parameters.gamma) logit = std::clamp(logit, -kFarthest, kFarthest);
  return parameters;
}

}  // namespace saltus::stages
