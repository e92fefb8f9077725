#ifndef SALTUS_MIRT_GRID_H
#define SALTUS_MIRT_GRID_H

#include <functional>
#include <memory>
#include <vector>

#include "mirt/engine.h"
#include "mirt/grid_kernel.h"
#include "mirt/unit_curves.h"

namespace saltus::mirt {

// mesh_for(), made coarser if its tables would not fit in memory.
Mesh affordable_mesh(const Sample& sample, const Vector& raw);

// Quadrature for the model of layout.h. Each class has its own copy of the nodes.
class Grid {
 public:
  // Each class gives each category of each item `pseudo` more persons, who follow its prior. That
  // keeps every estimate finite.
  Grid(const Sample& sample, const Mesh& mesh, double pseudo, Runner& runner);

  // Here `log_likelihood` and the gradient count the added persons, and `by_pattern` does not.
  // `functions` has a column for each node of each class, and the result their posterior `means`.
  Evaluation evaluate(const Vector& raw, bool gradient, const Matrix& functions = {});

  // The information that there would be if the classes and traits were known, after evaluate() with
  // the gradient. It has a block for each unit. The `exact` one is minus the Hessian; the other is
  // an outer product of scores, and so never negative.
  struct Block {
    std::vector<int> places;
    Matrix values;
  };
  std::vector<Block> complete_information(const Vector& raw, bool exact);

  const Matrix& nodes() const { return nodes_; }

 private:
  friend class Louis;

  int n_rows() const { return static_cast<int>(sample_.bundle_of.size()); }
  int n_tiles() const { return sample_.layout.classes * tiles_; }
  // With no traits, the nodes of a tile are all alike.
  int distinct_packs() const { return sample_.layout.traits > 0 ? kPacks : 1; }
  std::size_t at(int tile, int row) const {
    return static_cast<std::size_t>(tile) * n_rows() + row;
  }
  const double* class_of(const Vector& raw, int tile) const {
    return raw.data() + tile / tiles_ * sample_.layout.per_class();
  }
  const Pack* z(int tile) const { return axes_[tile % tiles_ * sample_.layout.traits].at; }

  // Calls the kernel work(index, the slot's scratch) for each index below n.
  struct Scratch;
  template <typename Work>
  void each(int n, const Work& work) {
    runner_.for_each(n, [&](int index, int slot) {
      dispatch(runner_.simd(), [&] { work(index, scratch_[slot]); });
    });
  }

  void prepare(const Vector& raw);
  void tilt(const Vector& raw);
  Batch batch(int first, int end, Tile* posterior, double* mass, double* log_likelihood) const;
  void run(const Batch& batch) const;
  void add_tilt_gradient(Vector& gradient) const;
  void add_tilt_information(std::vector<Block>& blocks) const;
  SALTUS_INLINE double tabulate(const Vector& raw, const Bundle& bundle, Scratch& scratch);
  SALTUS_INLINE void gather(const Bundle& bundle);
  SALTUS_INLINE void differentiate(int u, int c, const double* raw, Scratch& scratch, double* to,
                                   bool outer) const;

  struct Scratch {
    UnitCurves curves;
    std::vector<Tile> tiles;  // a batch's posteriors, or the log probabilities of a unit's levels
    std::vector<double> mass;
    Packs sums;
  };

  const Sample& sample_;
  double pseudo_;
  Runner alone_;  // threads would cost a small problem more than they gain
  NormalGrid rule_;
  Vector log_prior_;
  Matrix nodes_;
  int tiles_;  // in one class
  Runner& runner_;
  std::vector<Tile> axes_;   // tiles x traits
  std::vector<Tile> prior_;  // by tile
  std::vector<Tile> log_p_;
  std::vector<Tile> peaks_;
  std::vector<std::vector<Tile>> counts_;        // by chunk, laid out like log_p_
  std::vector<std::vector<Tile>> level_counts_;  // by unit: tiles x levels
  std::vector<Scratch> scratch_;                 // by slot
  double pseudo_value_ = 0;
  // A column for each pattern. For each class, `tilts_` has the log of the prior's ratio to the
  // standard normal at z = 0 and then the prior's mean, and `moments_` the posterior share and then
  // the part of the posterior mean of z.
  Matrix tilts_;
  Matrix moments_;
  Matrix shares_;  // the prior's
};

}  // namespace saltus::mirt

#endif
