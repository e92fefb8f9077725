#include "saltus/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/bridge.h"
#include "core/rank.h"
#include "core/special.h"

namespace saltus::stages {
namespace {

constexpr int kChainStream = -1;  // no start has these streams
constexpr int kMixingStream = -2;
constexpr int kPilotDraws = 400;
constexpr int kLeastDraws = 150;  // of a chain in a light basin
constexpr int kMostBridgeDraws = 3000;
constexpr std::size_t kMostBasins = 6;

// In SDs. The two halves of one normal distribution are 2.65 apart.
constexpr double kDistinct = 3;

// Up to `wanted` evenly spread columns of the chains' draws, one chain after another.
Matrix pool(const std::vector<std::unique_ptr<Chain>>& chains, int wanted) {
  const int each = chains[0]->count();
  const auto total = static_cast<Eigen::Index>(chains.size()) * each;
  Matrix draws(chains[0]->size(), std::min<Eigen::Index>(wanted, total));
  for (Eigen::Index j = 0; j < draws.cols(); ++j) {
    const Eigen::Index at = j * total / draws.cols();
    draws.col(j) = chains[at / each]->draws().col(at % each);
  }
  return draws;
}

}  // namespace

Sampler::Sampler(const Problem& problem, const Matrix& modes, int chains, int warmup,
                 Runner& runner)
    : problem_(problem),
      chains_(chains),
      warmup_(warmup),
      runner_(runner),
      labels_(problem.specification),
      rng_(runner.seed(), kMixingStream) {
  approximate_modes(modes);
  merge(1);
  keep_heaviest(kMostBasins, 5e-4, false);
  if (basins_.size() == 1) return;
  run_chains(1, Ints(basins_.size(), kPilotDraws), 0.8);
  for (Basin& basin : basins_) {
    basin.portrait = labels_.portray(basin.chains[0]->draws(), basin.portrait);
    basin.shape = basin.chains[0]->metric();
  }
  merge(kDistinct);
  Doubles by_laplace;
  for (const Basin& basin : basins_) by_laplace.push_back(basin.share);
  weigh();
  for (std::size_t b = 0; b < basins_.size(); ++b) {
    basins_[b].share = 0.5 * (basins_[b].share + by_laplace[b]);
    basins_[b].chains.clear();
  }
  keep_heaviest(kMostBasins, 2e-3, true);
}

Objective Sampler::objective() const {
  return make_objective(problem_.specification, problem_.cells, problem_.integration);
}

// By Laplace's method a mode's mass is its density times the determinant of its scale.
void Sampler::approximate_modes(const Matrix& modes) {
  Doubles shares;
  for (Eigen::Index m = 0; m < modes.cols(); ++m) {
    const Matrix hessian = rough_hessian(problem_, modes.col(m), runner_);
    // No direction starts wider than the default priors.
    const Inverse inverse = invert_information(hessian, 0.1, runner_);
    Basin& basin = basins_.emplace_back();
    basin.shape = {modes.col(m), Matrix(modes.rows(), modes.rows())};
    basin.shape.scale << inverse.root, inverse.flat;
    basin.portrait = labels_.sketch(modes.col(m));
    Vector gradient(modes.rows());
    shares.push_back(inverse.log_volume - objective()(modes.col(m), gradient));
  }
  softmax(shares.data(), static_cast<int>(shares.size()));
  for (std::size_t m = 0; m < shares.size(); ++m) basins_[m].share = shares[m];
}

// The earlier of two basins stands for both.
void Sampler::merge(double least_distance) {
  std::vector<Basin> distinct;
  for (Basin& basin : basins_) {
    const auto first = std::find_if(distinct.begin(), distinct.end(), [&](const Basin& other) {
      return labels_.distance(basin.portrait, other.portrait) < least_distance;
    });
    if (first == distinct.end()) {
      distinct.push_back(std::move(basin));
    } else {
      first->share += basin.share;
    }
  }
  basins_ = std::move(distinct);
}

void Sampler::keep_heaviest(std::size_t most, double least, bool fence) {
  std::stable_sort(basins_.begin(), basins_.end(),
                   [](const Basin& a, const Basin& b) { return a.share > b.share; });
  double dropped = 0;
  for (; basins_.size() > most || basins_.back().share < least; basins_.pop_back()) {
    dropped += basins_.back().share;
    if (fence) fences_.push_back(basins_.back().portrait);
  }
  missed_ += (1 - missed_) * dropped;
  for (Basin& basin : basins_) basin.share /= 1 - dropped;
}

// A stretch of a chain that is unlike every basin has found another, and then all chains begin
// again.
void Sampler::explore() {
  const std::size_t known = basins_.size();
  std::vector<Basin> found;
  const Portrait before = basins_[0].portrait;
  if (known == 1 && fences_.empty()) {
    const auto first = basins_[0].chains[0]->draws();
    basins_[0].portrait = labels_.portray(first.leftCols(first.cols() / 4 + 1), before);
  }
  for (const Basin& basin : basins_) {
    for (const auto& chain : basin.chains) {
      const int length = std::max(chain->count() / 4, kLeastDraws);
      for (int first = 0; first + length <= chain->count(); first += length) {
        const Matrix draws = chain->draws().middleCols(first, length);
        const Vector middle = draws.col(length / 2);
        found.push_back({{middle, chain->metric().scale},
                         labels_.portray(draws, labels_.portray(draws, labels_.sketch(middle))),
                         basin.share * length / (chains_ * chain->count()),
                         0,
                         {}});
      }
    }
  }
  std::move(found.begin(), found.end(), std::back_inserter(basins_));
  for (std::size_t b = 0; b < known; ++b) basins_[b].share *= 0.01;
  merge(kDistinct);
  basins_.resize(std::min(basins_.size(), kMostBasins));
  double total = 0;
  for (const Basin& basin : basins_) total += basin.share;
  for (Basin& basin : basins_) {
    basin.share /= total;
    if (basins_.size() != known) basin.chains.clear();
  }
  if (basins_.size() == known) basins_[0].portrait = before;
}

// The prior is that of the classes in order of rank. A chain instead keeps them labelled as in
// its basin's portrait, which takes each point once too, and does not cut a mode in two. Its weight
// is the ratio of the priors under the two labellings.
Chain::Weight Sampler::make_weight(int basin) const {
  const auto labels = std::make_shared<Labels>(problem_.specification);
  return [this, basin, labels, objective = objective()](const Vector& x, double potential) {
    Ints order;
    if (basins_.size() + fences_.size() > 1 || labels->movable() > 1) {
      const Matrix features = labels->features(x);
      const double own = labels->match(features, basins_[basin].portrait, order);
      if (!unchanged(order)) return -kInfinity;
      for (const Basin& other : basins_) {
        if (&other != &basins_[basin] && labels->match(features, other.portrait, order) < own)
          return -kInfinity;
      }
      for (const Portrait& other : fences_) {
        if (labels->match(features, other, order) < own) return -kInfinity;
      }
    }
    order = labels->ranked(x);
    if (!labels->allows(order)) return -kInfinity;
    if (order[0] == 0) return 0.0;
    Vector gradient(x.size());
    return potential - objective(labels->relabel(x, order), gradient);
  };
}

void Sampler::run_chains(int chains, const Ints& draws, double acceptance) {
  const int count = chains * static_cast<int>(basins_.size());
  const int first_stream = std::exchange(streams_, streams_ + count);
  const auto chain_at = [&](int c) -> auto& { return basins_[c / chains].chains[c % chains]; };
  for (Basin& basin : basins_) basin.chains.resize(chains);
  Doubles before(count);
  for (int c = 0; c < count; ++c) {
    const int wanted = draws[c / chains];
    runner_.expect(chain_at(c) ? chain_at(c)->iterations_until(wanted) : warmup_ + wanted);
    if (chain_at(c)) before[c] = chain_at(c)->evaluations();
  }
  runner_.until_done(count, [&](int c, int /*slot*/) {
    std::unique_ptr<Chain>& chain = chain_at(c);
    if (!chain) {
      chain = std::make_unique<Chain>(objective(), make_weight(c / chains),
                                      basins_[c / chains].shape, warmup_, acceptance,
                                      Rng(runner_.seed(), kChainStream, first_stream + c));
    }
    if (chain->count() >= draws[c / chains]) return true;
    if (chain->advance()) runner_.advance();
    return false;
  });
  constexpr int kParts = 8;
  Posterior posterior(problem_.specification, problem_.cells, problem_.integration);
  for (int c = 0; c < count; ++c) {
    const Chain& chain = *chain_at(c);
    for (int part = 0; part < kParts; ++part) {
      work_ += (chain.evaluations() - before[c]) / kParts *
               posterior.work(chain.draws().col(part * chain.count() / kParts));
    }
  }
}

void Sampler::weigh() {
  const auto count = static_cast<int>(basins_.size());
  Matrix masses = Matrix::Zero(count, kBridges);
  for (int b = 0; count > 1 && b < count; ++b) {
    const auto make = [&]() -> Objective {
      return [weight = make_weight(b), own = objective()](const Vector& x, Vector& gradient) {
        const double potential = own(x, gradient);
        return std::isfinite(potential) ? potential - weight(x, potential) : kInfinity;
      };
    };
    masses.row(b) = log_masses(make, pool(basins_[b].chains, kMostBridgeDraws), basins_[b].shape,
                               rng_, runner_);
  }
  Vector shares = masses.rowwise().mean();
  const Vector variances =
      (masses.colwise() - shares).rowwise().squaredNorm() / (kBridges * (kBridges - 1));
  softmax(shares.data(), count);
  for (int b = 0; b < count; ++b) {
    const Vector slopes = shares[b] * (Vector::Unit(count, b) - shares);
    basins_[b].share = shares[b];
    basins_[b].error = std::sqrt(variances.dot(slopes.cwiseAbs2()));
  }
}

// By basin: its part of the `draws` of each chain.
Ints Sampler::allot(int draws) const {
  Ints counts;
  double sum = 0;
  int given = 0;
  for (const Basin& basin : basins_) {
    const auto until = static_cast<int>(std::lround((sum += basin.share) * draws));
    counts.push_back(until - std::exchange(given, until));
  }
  return counts;
}

Sampler::Draws Sampler::run(const Round& round) {
  if (round.explore) explore();
  for (Basin& basin : basins_) {
    runner_.for_each(static_cast<int>(basin.chains.size()), [&](int c, int /*slot*/) {
      basin.chains[c]->retune(round.acceptance, round.keep, round.slow);
    });
  }
  if (basins_.size() > 1) {
    Ints counts = allot(round.draws);
    for (int& count : counts) count = std::max({count, kLeastDraws, round.draws / 8});
    run_chains(chains_, counts, round.acceptance);
    weigh();
  }
  run_chains(chains_, allot(round.draws), round.acceptance);
  return mix(round.draws);
}

// By basin, one order for all its draws: to rank each draw would swap classes that nearly tie. The
// heaviest basin's classes are ranked by their posterior means, and are the pivot for the others.
std::vector<Ints> Sampler::class_orders() {
  Ints ranked(problem_.specification.shape.classes);
  std::iota(ranked.begin(), ranked.end(), 0);
  std::vector<Ints> orders(basins_.size(), ranked);
  if (labels_.movable() < 2) return orders;
  const auto lighter = [](const Basin& a, const Basin& b) { return a.share < b.share; };
  const Basin& pivot = *std::max_element(basins_.begin(), basins_.end(), lighter);
  const Ints by_means = labels_.ranked(pool(pivot.chains, kPilotDraws));
  if (labels_.allows(by_means)) ranked = by_means;
  const Matrix& features = pivot.portrait.mean;
  const Portrait plain{features, Matrix::Ones(features.rows(), features.cols())};
  for (std::size_t b = 0; b < basins_.size(); ++b) {
    Ints matched;
    labels_.match(basins_[b].portrait.mean, plain, matched);
    for (std::size_t g = 0; g < ranked.size(); ++g) orders[b][g] = matched[ranked[g]];
  }
  return orders;
}

// The basins take turns in a random order, and each gives its draws in their own order.
Sampler::Draws Sampler::mix(int draws) {
  const Ints counts = allot(draws);
  Draws mixed{Matrix(basins_[0].chains[0]->size(), chains_ * draws), {}};
  const std::vector<Ints> orders = class_orders();
  for (int c = 0; c < chains_; ++c) {
    Ints taken(counts.size());
    for (int left = draws; left > 0; --left) {
      int b = 0;
      for (int place = rng_.below(left); (place -= counts[b] - taken[b]) >= 0;) ++b;
      const Chain& chain = *basins_[b].chains[c];
      const Vector x = chain.draws().col(Eigen::Index{taken[b]++} * chain.count() / counts[b]);
      mixed.x.col(static_cast<Eigen::Index>(mixed.basin_of.size())) = labels_.relabel(x, orders[b]);
      mixed.basin_of.push_back(b);
      runner_.poll();
    }
  }
  return mixed;
}

}  // namespace saltus::stages
