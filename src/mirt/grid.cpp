#include "mirt/grid.h"

#include <cmath>
#include <numeric>

#include "core/special.h"

namespace saltus::mirt {
namespace {

constexpr double kMostTiles = 1e6;  // in one table

// Models of one class with no more than slopes and intercepts.
class PlainGrid : public Engine {
 public:
  PlainGrid(const Data& data, const Point& point, double fineness, double shift, Runner& runner)
      : sample_(data, Layout(data.items, point.traits())),
        mesh_(mesh_for(sample_, point.flat())),
        grid_(sample_, {fineness * mesh_.spacing, mesh_.reach, mesh_.radius, shift}, 0, runner) {}

  Evaluation evaluate(const Point& point, const Request& request) override {
    if (request.basis.size() == 0) return grid_.evaluate(point.flat(), request.gradient);
    const Eigen::Index traits = request.basis.rows();
    Matrix powers(2 * traits, grid_.nodes().cols());
    powers.topRows(traits) = product(request.basis, grid_.nodes());
    powers.bottomRows(traits) = powers.topRows(traits).cwiseAbs2();
    Evaluation result = grid_.evaluate(point.flat(), request.gradient, powers);
    result.variances = result.means.rightCols(traits) - result.means.leftCols(traits).cwiseAbs2();
    result.means.conservativeResize(Eigen::NoChange, traits);
    return result;
  }

  bool serves(const Point& point) const override {
    return mesh_.serves(mesh_for(sample_, point.flat()));
  }

 private:
  Sample sample_;
  Mesh mesh_;
  Grid grid_;
};

}  // namespace

Mesh affordable_mesh(const Sample& sample, const Vector& raw) {
  auto rows = static_cast<double>(sample.bundle_of.size());
  for (const Unit& unit : sample.units) rows += unit.levels;
  Mesh mesh = mesh_for(sample, raw);
  if (sample.layout.traits > 1) mesh.radius = 6;
  const double excess = count_nodes(mesh) / kTile * sample.layout.classes * rows / (2 * kMostTiles);
  const int traits = sample.layout.traits;
  if (excess > 1 && traits > 0) mesh.spacing.head(traits) *= std::pow(excess, 1.0 / traits);
  return mesh;
}

Grid::Grid(const Sample& sample, const Mesh& mesh, double pseudo, Runner& runner)
    : sample_(sample),
      pseudo_(pseudo),
      alone_(runner.seed(), 1, runner.simd(), [](double /*done*/) {}),
      nodes_(mesh_nodes(mesh, log_prior_)),
      tiles_(static_cast<int>(nodes_.cols()) / kTile),
      runner_((sample.rows.size() + 30.0 * n_rows()) * n_tiles() < 1e5 ? alone_ : runner),
      axes_(tiles_ * sample.layout.traits + 1),
      prior_(tiles_),
      log_p_(at(n_tiles(), 0)),
      peaks_(at((n_tiles() + kTile - 1) / kTile, 0)),
      level_counts_(sample.units.size()) {
  const Layout& layout = sample.layout;
  if (layout.axes > layout.traits) rule_ = normal_grid(mesh.spacing.tail(1), mesh.radius - 1);
  for (int q = 0; q < nodes_.cols(); ++q) {
    for (int k = 0; k < layout.traits; ++k)
      axes_[q / kTile * layout.traits + k].values()[q % kTile] = nodes_(k, q);
    prior_[q / kTile].values()[q % kTile] = std::exp(log_prior_[q]);
  }
  for (int t = 0; t < n_tiles(); ++t) {
    std::copy_n(&log_prior_[t % tiles_ * kTile], kTile, log_p_[at(t, 0)].values());
    peaks_[at(t / kTile, 0)].values()[t % kTile] = log_p_[at(t, 0)].largest();
  }
  const auto affordable = static_cast<int>(kMostTiles / static_cast<double>(log_p_.size()));
  const int chunks = std::clamp(std::min(sample.n_patterns() / 2000, affordable) / 2 * 2, 2, 16);
  counts_.resize(&runner_ == &alone_ ? 1 : chunks);
  scratch_.reserve(runner_.threads());
  for (int slot = 0; slot < runner_.threads(); ++slot)
    scratch_.push_back({UnitCurves(sample, rule_), {}, {}, {}});
}

// Fills the bundle's rows, and returns what the added persons contribute.
SALTUS_INLINE double Grid::tabulate(const Vector& raw, const Bundle& bundle, Scratch& scratch) {
  Pack added = 0.0;
  for (int t = 0; t < n_tiles(); ++t) {
    Tile* rows = &log_p_[at(t, bundle.first_row)];
    for (int m = 0; m < bundle.units; ++m) {
      const Unit& unit = sample_.units[bundle.first_unit + m];
      scratch.tiles.resize(std::max<std::size_t>(scratch.tiles.size(), unit.levels + 1));
      scratch.tiles[0].clear();
      Tile* levels = &scratch.tiles[1];
      for (int p = 0; p < kPacks; ++p) {
        const bool fresh = p < distinct_packs();
        if (fresh) scratch.curves.evaluate(unit, class_of(raw, t), z(t) + p, kPacks, false);
        for (int y = 0; y < unit.levels; ++y)
          levels[y].at[p] = fresh ? log(max(scratch.curves.p[y], 1e-300)) : levels[y].at[0];
        for (int y = 0; y < unit.singles; ++y) added += prior_[t % tiles_].at[p] * levels[y].at[p];
      }
      for (int r = 0; r < bundle.rows; ++r) {
        if (m == 0) rows[r].clear();
        rows[r].add(levels[bundle.levels[r * bundle.units + m]]);
      }
    }
    for (int r = 0; n_tiles() > kFewTiles && r < bundle.rows; ++r)
      peaks_[at(t / kTile, bundle.first_row + r)].values()[t % kTile] = rows[r].largest();
  }
  return pseudo_ * added.sum();
}

void Grid::prepare(const Vector& raw) {
  std::vector<double> added(sample_.bundles.size());
  each(static_cast<int>(added.size()),
       [&](int b, Scratch& scratch) { added[b] = tabulate(raw, sample_.bundles[b], scratch); });
  pseudo_value_ = std::accumulate(added.begin(), added.end(), 0.0);
  if (sample_.layout.tilted()) tilt(raw);
}

// A normal density of mean m is the standard one times exp(m'z - m'm / 2).
void Grid::tilt(const Vector& raw) {
  const Layout& layout = sample_.layout;
  const int width = 1 + layout.shifted();
  tilts_.resize(layout.classes * width, sample_.n_patterns());
  moments_.resize(tilts_.rows(), tilts_.cols());
  shares_.resize(layout.classes, tilts_.cols());
  for (int i = 0; i < sample_.n_patterns(); ++i) {
    if (i > 0 && (layout.logits == 0 || sample_.w.col(i) == sample_.w.col(i - 1)) &&
        (layout.shifts == 0 || sample_.v.col(i) == sample_.v.col(i - 1))) {
      tilts_.col(i) = tilts_.col(i - 1);
      shares_.col(i) = shares_.col(i - 1);
      continue;
    }
    for (int c = 0; c < layout.classes; ++c) {
      const double* own = raw.data() + c * layout.per_class();
      double* to = &tilts_(c * width, i);
      std::fill_n(to, width, 0.0);
      for (int w = 0; w < layout.logits; ++w) *to += own[layout.logit(w)] * sample_.w(w, i);
      shares_(c, i) = *to;
      for (int k = 0; k < layout.shifted(); ++k) {
        for (int v = 0; v < layout.shifts; ++v)
          to[1 + k] += own[layout.shift(k, v)] * sample_.v(v, i);
        *to -= 0.5 * square(to[1 + k]);
      }
    }
    const double log_total = layout.classes > 1 ? softmax(&shares_(0, i), layout.classes) : 0;
    for (int c = 0; c < layout.classes; ++c) tilts_(c * width, i) -= log_total;
  }
}

Batch Grid::batch(int first, int end, Tile* posterior, double* mass, double* log_likelihood) const {
  Batch batch{};
  batch.log_p = log_p_.data();
  batch.peaks = peaks_.data();
  batch.tiles = n_tiles();
  batch.rows = n_rows();
  batch.starts = &sample_.starts[first];
  batch.pattern_rows = sample_.rows.data();
  batch.weights = &sample_.data.weights[first];
  batch.patterns = end - first;
  batch.classes = sample_.layout.classes;
  batch.shifted = sample_.layout.shifted();
  batch.axes = axes_.data();
  batch.tilts = sample_.layout.tilted() ? &tilts_(0, first) : nullptr;
  batch.posterior = posterior;
  batch.mass = mass;
  batch.log_likelihood = log_likelihood;
  return batch;
}

void Grid::run(const Batch& batch) const {
  if (runner_.simd()) {
    run_with_avx2([&] { run_batch<Pack>(batch); });
  } else {
    run_batch<Simd<double, 2>>(batch);
  }
}

// Sums the expected counts of the bundle's rows to those of its units' levels.
SALTUS_INLINE void Grid::gather(const Bundle& bundle) {
  for (int m = 0; m < bundle.units; ++m) {
    const Unit& unit = sample_.units[bundle.first_unit + m];
    level_counts_[bundle.first_unit + m].resize(static_cast<std::size_t>(n_tiles()) * unit.levels);
  }
  for (int t = 0; t < n_tiles(); ++t) {
    Tile* rows = &counts_[0][at(t, bundle.first_row)];
    for (std::size_t chunk = 1; chunk < counts_.size(); ++chunk) {
      for (int r = 0; r < bundle.rows; ++r)
        rows[r].add(counts_[chunk][at(t, bundle.first_row + r)]);
    }
    for (int m = 0; m < bundle.units; ++m) {
      const Unit& unit = sample_.units[bundle.first_unit + m];
      Tile* levels = &level_counts_[bundle.first_unit + m][t * unit.levels];
      for (int y = 0; y < unit.levels; ++y) {
        for (int p = 0; p < kPacks; ++p)
          levels[y].at[p] = (y < unit.singles ? pseudo_ : 0) * prior_[t % tiles_].at[p];
      }
      for (int r = 0; r < bundle.rows; ++r) {
        const int level = bundle.levels[r * bundle.units + m];
        if (level >= 0) levels[level].add(rows[r]);
      }
    }
  }
}

// The gradient of unit u in class c is the complete-data score at the expected counts. With
// `outer`, `to` gets the lower triangle of the scores' outer product instead.
SALTUS_INLINE void Grid::differentiate(int u, int c, const double* raw, Scratch& scratch,
                                       double* to, bool outer) const {
  const Unit& unit = sample_.units[u];
  const std::size_t places = unit.places.size();
  scratch.sums.assign(outer ? places * places : places, 0.0);
  Pack* sums = scratch.sums.data();
  for (int t = c * tiles_; t < (c + 1) * tiles_; ++t) {
    for (int p = 0; p < distinct_packs(); ++p) {
      const Pack* counts = level_counts_[u][t * unit.levels].at + p;
      if (!outer) {
        scratch.curves.add_scores(unit, raw, z(t) + p, counts, kPacks, sums);
        continue;
      }
      scratch.curves.evaluate(unit, raw, z(t) + p, kPacks, true);
      for (int y = 0; y < unit.levels; ++y) {
        const Pack* s = &scratch.curves.s[y * places];
        for (std::size_t b = 0; b < places; ++b) {
          const Pack weighted = counts[y * kPacks] * s[b];
          for (std::size_t a = b; a < places; ++a) sums[b * places + a] += weighted * s[a];
        }
      }
    }
  }
  for (std::size_t a = 0; a < scratch.sums.size(); ++a)
    to[a] = sums[a].sum() * kPacks / distinct_packs();
}

Evaluation Grid::evaluate(const Vector& raw, bool gradient, const Matrix& functions) {
  const Layout& layout = sample_.layout;
  prepare(raw);
  Evaluation result;
  result.by_pattern.resize(sample_.n_patterns());
  result.means.resize(sample_.n_patterns(), functions.rows());
  const Matrix by_node = functions.transpose();
  const auto chunks = static_cast<int>(counts_.size());
  each(gradient ? chunks : 0, [&](int c, Scratch& /*scratch*/) {
    counts_[c].resize(log_p_.size());
    for (Tile& tile : counts_[c]) tile.clear();
  });
  for_chunks(runner_, sample_.n_patterns(), chunks, kBatch, [&](int c, int i, int end, int slot) {
    Scratch& scratch = scratch_[slot];
    scratch.tiles.resize(std::max<std::size_t>(scratch.tiles.size(), kBatch * n_tiles()));
    scratch.mass.resize(kBatch * n_tiles() + kTile);
    Batch own = batch(i, end, scratch.tiles.data(), scratch.mass.data(), &result.by_pattern[i]);
    if (gradient) own.counts = counts_[c].data();
    if (gradient && layout.tilted()) own.moments = &moments_(0, i);
    run(own);
    for (Eigen::Index f = 0; f < by_node.cols(); ++f) {
      for (int p = i; p < end; ++p) result.means(p, f) = posterior_mean(own, p - i, &by_node(0, f));
    }
  });
  result.log_likelihood =
      std::inner_product(sample_.data.weights.begin(), sample_.data.weights.end(),
                         result.by_pattern.data(), pseudo_value_);
  if (!gradient) return result;
  result.gradient = Vector::Zero(layout.size());
  each(static_cast<int>(sample_.bundles.size()), [&](int b, Scratch& scratch) {
    const Bundle& bundle = sample_.bundles[b];
    gather(bundle);
    for (int u = bundle.first_unit; u < bundle.first_unit + bundle.units; ++u) {
      const std::vector<int>& places = sample_.units[u].places;
      scratch.mass.resize(std::max(scratch.mass.size(), places.size()));
      for (int c = 0, first = 0; c < layout.classes; ++c, first += layout.per_class()) {
        differentiate(u, c, raw.data() + first, scratch, scratch.mass.data(), false);
        for (std::size_t a = 0; a < places.size(); ++a)
          result.gradient.data()[first + places[a]] = scratch.mass[a];
      }
    }
  });
  if (layout.tilted()) add_tilt_gradient(result.gradient);
  return result;
}

void Grid::add_tilt_gradient(Vector& gradient) const {
  const Layout& layout = sample_.layout;
  const int width = 1 + layout.shifted();
  for (int i = 0; i < sample_.n_patterns(); ++i) {
    const double weight = sample_.data.weights[i];
    for (int c = 0; c < layout.classes; ++c) {
      double* own = gradient.data() + c * layout.per_class();
      const double* moments = &moments_(c * width, i);
      for (int w = 0; w < layout.logits; ++w)
        own[layout.logit(w)] += weight * (*moments - shares_(c, i)) * sample_.w(w, i);
      for (int k = 0; k < layout.shifted(); ++k) {
        const double moved = weight * (moments[1 + k] - *moments * tilts_(c * width + 1 + k, i));
        for (int v = 0; v < layout.shifts; ++v) own[layout.shift(k, v)] += moved * sample_.v(v, i);
      }
    }
  }
}

// With the counts held still, a unit's gradient depends on its own parameters alone.
std::vector<Grid::Block> Grid::complete_information(const Vector& raw, bool exact) {
  constexpr double kStep = 1e-7;
  const Layout& layout = sample_.layout;
  const auto units = static_cast<int>(sample_.units.size());
  std::vector<Block> blocks(layout.classes * units);
  runner_.for_each(layout.classes * units, [&](int task, int slot) {
    const int c = task / units;
    Block& block = blocks[task];
    block.places = sample_.units[task % units].places;
    const auto size = static_cast<int>(block.places.size());
    Vector own = raw.segment(c * layout.per_class(), layout.per_class());
    const auto derive = [&](double* to) {
      dispatch(runner_.simd(),
               [&] { differentiate(task % units, c, own.data(), scratch_[slot], to, !exact); });
    };
    Matrix columns(size, size);
    Vector centre(size);
    derive(exact ? centre.data() : columns.data());
    for (int a = 0; exact && a < size; ++a) {
      own[block.places[a]] += kStep;
      derive(&columns(0, a));
      own[block.places[a]] -= kStep;
      columns.col(a) = (centre - columns.col(a)) / (2 * kStep);
    }
    block.values = columns + columns.transpose();
    if (!exact) block.values.diagonal() /= 2;
    for (int& place : block.places) place += c * layout.per_class();
  });
  if (layout.tilted()) add_tilt_information(blocks);
  return blocks;
}

// That of a normal regression in each class, and of a multinomial logit across them.
void Grid::add_tilt_information(std::vector<Block>& blocks) const {
  const Layout& layout = sample_.layout;
  const Eigen::Map<const Vector> weights(sample_.data.weights.data(), sample_.n_patterns());
  const auto moment = [&](const Matrix& x, const Vector& shares) {
    return tcrossprod(x * weights.cwiseProduct(shares).asDiagonal(), x);
  };
  const int size = layout.logits;
  Block logits{{}, Matrix(layout.classes * size, layout.classes * size)};
  for (int c = 0, first = 0; c < layout.classes; ++c, first += layout.per_class()) {
    for (int k = 0; k < layout.shifted(); ++k) {
      Block block{{}, moment(sample_.v, moments_.row(c * (1 + layout.traits)))};
      for (int v = 0; v < layout.shifts; ++v) block.places.push_back(first + layout.shift(k, v));
      blocks.push_back(std::move(block));
    }
    for (int w = 0; w < size; ++w) logits.places.push_back(first + layout.logit(w));
    for (int d = 0; size > 0 && d < layout.classes; ++d) {
      const Vector spread = shares_.row(c).array() * ((c == d ? 1 : 0) - shares_.row(d).array());
      logits.values.block(c * size, d * size, size, size) = moment(sample_.w, spread);
    }
  }
  blocks.push_back(std::move(logits));
}

bool grid_suits(const Data& data, const Point& point) {
  if (point.traits() != 2) return point.traits() == 1;
  const double nodes = count_nodes(mesh_for(data.items, Layout(data.items, 2), point.flat()));
  return nodes * (data.n_intercepts() + data.n_items()) < 4 * kMostTiles;
}

std::unique_ptr<Engine> make_grid(const Data& data, const Point& point, Runner& runner,
                                  double fineness, double shift) {
  return std::make_unique<PlainGrid>(data, point, fineness, shift, runner);
}

}  // namespace saltus::mirt
