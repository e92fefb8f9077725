#include "mirt/nodes.h"

#include <cmath>
#include <numeric>

#include "core/special.h"

namespace saltus::mirt {
namespace {

// A bound on -d^2 log p / dz^2 over all z and categories, for slopes on z that lie `stride` apart.
double largest_curvature(const Item& item, const double* slopes, int stride, const double* c) {
  if (item.kind == Kind::kPartial) {
    const Matrix u = Vector::LinSpaced(40, -10, 10);
    return trace_item(item, c, u).information.maxCoeff() * square(*slopes);
  }
  const int apart = item.kind == Kind::kNominal ? 0 : item.kind == Kind::kNested ? 1 : item.rows();
  double squares = 0;
  double low = 0;
  double high = 0;
  for (int r = 0; r < item.rows(); ++r) {
    const double slope = slopes[r * stride];
    squares += r < apart ? square(slope) : 0;
    low = std::min(low, r < apart ? 0 : slope);
    high = std::max(high, r < apart ? 0 : slope);
  }
  return (item.kind == Kind::kGraded ? 0.5 : 0.25) * (squares + square(high - low));
}

// Items x axes, the largest over the classes. A bend stretches some part of its trait.
Matrix item_curvatures(const std::vector<Item>& items, const Layout& layout, const Vector& raw) {
  Matrix curvatures = Matrix::Zero(layout.items, layout.axes);
  for (int c = 0; c < layout.classes; ++c) {
    const double* own = raw.data() + c * layout.per_class();
    for (int j = 0; j < layout.items; ++j) {
      for (int k = 0; k < layout.axes; ++k) {
        const double bend = layout.bent && k < layout.traits ? own[layout.bend(j, k)] : 0;
        const double curvature = largest_curvature(items[j], own + layout.slope(items[j].row, k),
                                                   layout.axes, own + layout.intercept(0));
        curvatures(j, k) = std::max(curvatures(j, k), curvature * (1 + 2 * std::abs(bend)));
      }
    }
  }
  return curvatures;
}

// The rule's error is about exp(-2 pi^2 (s / h)^2) for a posterior of SD s, and
// exp(-2 pi^2 / (a h)) for a logistic curve of slope a.
Mesh mesh_for_sets(const std::vector<Item>& items, const Layout& layout, const Vector& raw,
                   const std::vector<std::vector<int>>& sets) {
  const Matrix curvatures = item_curvatures(items, layout, raw);
  Mesh mesh{Vector(layout.axes), Vector::Zero(layout.traits)};
  for (int k = 0; k < layout.axes; ++k) {
    double precision = std::max(4.0, 4 * curvatures.col(k).maxCoeff());
    for (const std::vector<int>& set : sets) {
      std::vector<double> sums(k < layout.traits ? 1 : items.size(), 1.0);
      for (const int j : set)
        sums[k < layout.traits ? 0 : std::max(items[j].testlet, 0)] += curvatures(j, k);
      precision = std::max(precision, *std::max_element(sums.begin(), sums.end()));
    }
    mesh.spacing[k] = (layout.traits == 1 && k == 0 ? 0.9 : 1.2) / std::sqrt(precision);
  }
  return mesh;
}

}  // namespace

Mesh mesh_for(const Sample& sample, const Vector& raw) {
  const Layout& layout = sample.layout;
  Mesh mesh = mesh_for_sets(sample.data.items, layout, raw, sample.item_sets);
  for (int c = 0; layout.shifted() > 0 && sample.n_patterns() > 0 && c < layout.classes; ++c) {
    const Eigen::Map<const Matrix> effects(&raw[c * layout.per_class() + layout.shift(0, 0)],
                                           layout.traits, layout.shifts);
    mesh.reach = mesh.reach.cwiseMax(product(effects, sample.v).cwiseAbs().rowwise().maxCoeff());
  }
  return mesh;
}

Mesh mesh_for(const std::vector<Item>& items, const Layout& layout, const Vector& raw) {
  std::vector<int> all(items.size());
  std::iota(all.begin(), all.end(), 0);
  return mesh_for_sets(items, layout, raw, {all});
}

double count_nodes(const Mesh& mesh) {
  double count = std::array<double, 4>{kTile, 2, kPi, 4 * kPi / 3}.at(mesh.reach.size());
  for (Eigen::Index k = 0; k < mesh.reach.size(); ++k)
    count *= (mesh.radius + mesh.reach[k]) / mesh.spacing[k];
  return count;
}

// Every tile that comes within the radius of a prior's mean.
Matrix mesh_nodes(const Mesh& mesh, Vector& weights) {
  const auto traits = static_cast<int>(mesh.reach.size());
  const std::array<int, 3> sides{traits > 1 ? 4 : kTile, traits > 2 ? 2 : 4, 2};
  std::array<int, 3> across{1, 1, 1};
  Vector spacing = mesh.spacing.head(traits);
  for (int k = 0; k < traits; ++k) {
    const double width = 2 * (mesh.radius + mesh.reach[k]);
    across[k] = static_cast<int>(std::ceil((width / spacing[k] + 1) / sides[k]));
    if (traits == 1) spacing[k] = width / (across[k] * kTile - 1);
  }
  const int tiles = across[0] * across[1] * across[2];
  Matrix nodes(traits, tiles * kTile);
  int used = 0;
  for (int t = 0; t < tiles; ++t) {
    double nearest = kInfinity;
    for (int q = 0; q < kTile; ++q) {
      double distance = 0;
      for (int k = 0, tile = t, node = q; k < traits; tile /= across[k], node /= sides[k++]) {
        const int cell = tile % across[k] * sides[k] + node % sides[k];
        nodes(k, used + q) = spacing[k] * (cell + mesh.shift - 0.5 * (across[k] * sides[k] - 1));
        distance += square(std::max(std::abs(nodes(k, used + q)) - mesh.reach[k], 0.0));
      }
      nearest = std::min(nearest, distance);
    }
    if (nearest < square(mesh.radius)) used += kTile;
  }
  weights.resize(used);
  for (int q = 0; q < used; ++q) weights[q] = -0.5 * nodes.col(q).squaredNorm();
  weights.array() -= std::log(weights.array().exp().sum());
  return nodes.leftCols(used);
}

}  // namespace saltus::mirt
