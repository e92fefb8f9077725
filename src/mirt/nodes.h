#ifndef SALTUS_MIRT_NODES_H
#define SALTUS_MIRT_NODES_H

#include "mirt/sample.h"

// Where the nodes of a grid lie, for up to three traits.
namespace saltus::mirt {

constexpr int kTile = 16;  // nodes in a tile: 16 in a line, 4 by 4, or 4 by 2 by 2

struct Mesh {
  Vector spacing;  // along each trait, and then along the variable of a testlet
  Vector reach;    // how far the persons' priors are shifted along each trait, at most
  double radius = 7;
  double shift = 0;  // moves the nodes by this share of the spacing

  // A mesh that is quicker, and good to about a thousandth for each person, or a hundredth
  // if `very`.
  Mesh coarse(bool very) const {
    return {(very ? 1.8 : 1.5) * spacing, reach, very ? 4.5 : 5, shift};
  }
  // Whether this mesh is nearly as fine and as wide as `needed`.
  bool serves(const Mesh& needed) const {
    return (0.8 * spacing.array() <= needed.spacing.array()).all() &&
           (reach.array() + 0.5 >= needed.reach.array()).all();
  }
};

// The mesh on which `raw` is integrated to about 1e-7 for each person.
Mesh mesh_for(const Sample& sample, const Vector& raw);

// The same for persons who answered every item.
Mesh mesh_for(const std::vector<Item>& items, const Layout& layout, const Vector& raw);

// About how many nodes mesh_nodes() would give.
double count_nodes(const Mesh& mesh);

// Traits x nodes, tile by tile, with the logs of their normal `weights`. With no traits there is
// one tile.
Matrix mesh_nodes(const Mesh& mesh, Vector& weights);

}  // namespace saltus::mirt

#endif
