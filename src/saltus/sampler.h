#ifndef SALTUS_SALTUS_SAMPLER_H
#define SALTUS_SALTUS_SAMPLER_H

#include <memory>
#include <vector>

#include "core/chain.h"
#include "saltus/estimate.h"
#include "saltus/labels.h"

namespace saltus::stages {

// Samples a posterior that may have several modes, between which no chain would pass.
//
// The space is divided into basins: a point belongs to the one whose portrait its classes are most
// like. Each mode that may matter begins as a basin and gets a pilot chain, and basins whose pilots
// agree are merged. Those that carry mass then have chains that keep to them. Bridge sampling
// weighs the basins, and the draws mix them in those shares.
class Sampler {
 public:
  struct Basin {
    Gaussian shape;
    Portrait portrait;
    double share = 1;
    double error = 0;  // of the share
    std::vector<std::unique_ptr<Chain>> chains;
  };

  struct Round {
    int draws;  // in each chain, with any that are kept
    double acceptance;
    bool keep;     // the draws of the rounds before
    bool slow;     // whether those mixed slowly
    bool explore;  // whether to look in them for further basins
  };

  struct Draws {
    Matrix x;       // coordinates x (draw, chain)
    Ints basin_of;  // by draw
  };

  // `modes` has a column for each.
  Sampler(const Problem& problem, const Matrix& modes, int chains, int warmup, Runner& runner);
  Draws run(const Round& round);

  const std::vector<Basin>& basins() const { return basins_; }
  double missed() const { return missed_; }  // the share of the basins that have no chains
  double work() const { return work_; }      // so far; see Likelihood

 private:
  void approximate_modes(const Matrix& modes);
  void merge(double least_distance);
  void keep_heaviest(std::size_t most, double least, bool fence);
  void explore();
  void run_chains(int chains, const Ints& draws, double acceptance);
  void weigh();
  Objective objective() const;
  Chain::Weight make_weight(int basin) const;
  Ints allot(int draws) const;
  std::vector<Ints> class_orders();
  Draws mix(int draws);

  const Problem& problem_;
  int chains_;
  int warmup_;
  Runner& runner_;
  Labels labels_;
  Rng rng_;
  int streams_ = 0;  // of chains, so far
  std::vector<Basin> basins_;
  std::vector<Portrait> fences_;  // of the basins that are too light for chains
  double missed_ = 0;
  double work_ = 0;
};

}  // namespace saltus::stages

#endif
