#include <cmath>
#include <utility>

#include "core/special.h"
#include "mirt/engine.h"
#include "mirt/grid_kernel.h"

namespace saltus::mirt {
namespace {

constexpr double kRadius = 7;
constexpr double kMaxCells = 4e6;  // nodes times categories

// Successive items whose joint answers each have a row. An item that someone skipped has one more
// level than categories, for that.
struct Bundle {
  struct Member {
    int item, levels, stride;
    int level(int row) const { return row / stride % levels; }
  };
  std::vector<Member> members;
  int first_row;
  int rows;
};

// Larger bundles mean fewer rows to add for each pattern, and more to tabulate.
std::vector<Bundle> bundle_items(const Data& data) {
  const int most_rows =
      data.n_patterns() < 300 || data.n_items() > 200 ? 4 : (data.n_patterns() < 10000 ? 16 : 36);
  std::vector<int> skipped(data.n_items(), 0);
  for (int i = 0; i < data.n_patterns(); ++i) {
    for (int j = 0; j < data.n_items(); ++j) skipped[j] |= data.pattern(i)[j] < 0 ? 1 : 0;
  }
  std::vector<Bundle> bundles;
  for (int j = 0; j < data.n_items(); ++j) {
    const int levels = data.items[j].categories + skipped[j];
    if (j == 0 || bundles.back().rows * levels > most_rows) {
      bundles.push_back({{}, j == 0 ? 0 : bundles.back().first_row + bundles.back().rows, 1});
    }
    bundles.back().members.push_back({j, levels, bundles.back().rows});
    bundles.back().rows *= levels;
  }
  return bundles;
}

SALTUS_INLINE void add(const Tile& from, Tile& to) {
  using D = Simd<double, 2>;
#pragma GCC unroll 8
  for (int q = 0; q < kTile; q += 2) D::load(&from.at[q]).add_to(&to.at[q]);
}

class Grid : public Engine {
 public:
  Grid(const Data& data, const Vector& spacing, double shift, Runner& runner)
      : data_(data),
        runner_(runner),
        nodes_(grid_nodes(spacing, shift)),
        tiles_(static_cast<int>(nodes_.cols()) / kTile),
        posterior_(runner.threads()),
        mass_(runner.threads()) {
    list_rows();
    log_p_.resize(static_cast<std::size_t>(tiles_) * rows_);
    peaks_.resize(static_cast<std::size_t>((tiles_ + kTile - 1) / kTile) * rows_);
    log_prior_ = -0.5 * nodes_.colwise().squaredNorm();
    log_prior_.array() -= std::log(log_prior_.array().exp().sum());
    const auto affordable = static_cast<int>(kMaxCells / kTile * 4 / log_p_.size());
    counts_.resize(std::clamp(std::min(data.n_patterns() / 1000, affordable) / 2 * 2, 2, 16));
  }

  Evaluation evaluate(const Point& point, const Request& request) override {
    runner_.for_each(n_bundles(), [&](int b, int) { tabulate(point, b); });
    Evaluation result;
    result.by_pattern.resize(data_.n_patterns());
    result.means.resize(data_.n_patterns(), request.basis.rows());
    result.variances = result.means;
    const auto chunks = static_cast<int>(counts_.size());
    if (request.gradient) {
      runner_.for_each(chunks, [&](int c, int) { counts_[c].assign(log_p_.size(), Tile{}); });
    }
    const Matrix scores = request.basis.size() > 0 ? product(request.basis, nodes_) : Matrix();
    for_chunks(runner_, data_.n_patterns(), chunks, kBatch, [&](int c, int i, int end, int slot) {
      posterior_[slot].resize(kBatch * tiles_);
      mass_[slot].resize(kBatch * tiles_ + kTile);
      const Batch batch{log_p_.data(),
                        peaks_.data(),
                        tiles_,
                        rows_,
                        &pattern_rows_[bundles_.size() * i],
                        n_bundles(),
                        &data_.weights[i],
                        end - i,
                        posterior_[slot].data(),
                        mass_[slot].data(),
                        &result.by_pattern[i],
                        request.gradient ? counts_[c].data() : nullptr};
      if (runner_.simd()) {
        run_with_avx2([&] { run_batch<Pack>(batch); });
      } else {
        run_batch<Simd<double, 2>>(batch);
      }
      for (int own = 0; own < batch.patterns && (scores.size() > 0 || request.pattern_posterior);
           ++own) {
        const NodePosterior posterior = list_posterior(batch, own);
        if (request.pattern_posterior) request.pattern_posterior(i + own, posterior);
        write_moments(posterior, scores, i + own, result);
      }
    });
    for (int i = 0; i < data_.n_patterns(); ++i) {
      result.log_likelihood += data_.weights[i] * result.by_pattern[i];
    }
    if (request.gradient) {
      result.gradient = Vector::Zero(point.size());
      if (request.curvature) result.curvature.setZero(point.size(), point.size());
      runner_.for_each(n_bundles(), [&](int b, int) { differentiate(point, b, result); });
    }
    return result;
  }

 private:
  int n_bundles() const { return static_cast<int>(bundles_.size()); }
  std::size_t at(int tile, const Bundle& bundle) const {
    return static_cast<std::size_t>(tile) * rows_ + bundle.first_row;
  }
  double predictor(const Point& point, int j, int node) const {
    return point.slopes.col(j).dot(nodes_.col(node));
  }

  void list_rows() {
    bundles_ = bundle_items(data_);
    rows_ = bundles_.back().first_row + bundles_.back().rows;
    pattern_rows_.reserve(bundles_.size() * data_.n_patterns());
    for (int i = 0; i < data_.n_patterns(); ++i) {
      for (const Bundle& bundle : bundles_) {
        int row = bundle.first_row;
        for (const Bundle::Member& member : bundle.members) {
          const std::int8_t y = data_.pattern(i)[member.item];
          row += member.stride * (y < 0 ? member.levels - 1 : y);
        }
        pattern_rows_.push_back(row);
      }
    }
  }

  void tabulate(const Point& point, int b) {
    const Bundle& bundle = bundles_[b];
    std::array<Tile, kMaxCategories> by_category;
    Curve curve;
    for (int t = 0; t < tiles_; ++t) {
      Tile* rows = &log_p_[at(t, bundle)];
      Tile prior{};
      if (b == 0) std::copy_n(&log_prior_[t * kTile], kTile, prior.at.begin());
      std::fill_n(rows, bundle.rows, prior);
      for (const Bundle::Member& member : bundle.members) {
        const Item& item = data_.items[member.item];
        for (int q = 0; q < kTile; ++q) {
          const double u = predictor(point, member.item, t * kTile + q);
          evaluate_curve(item, point.intercepts.data(), u, curve);
          for (int k = 0; k < item.categories; ++k) by_category[k].at[q] = curve.log_p[k];
        }
        for (int r = 0; r < bundle.rows; ++r) {
          if (member.level(r) < item.categories) add(by_category[member.level(r)], rows[r]);
        }
      }
      for (int r = 0; r < bundle.rows; ++r) {
        peaks_[at(t / kTile, bundle) + r].at[t % kTile] =
            *std::max_element(rows[r].at.begin(), rows[r].at.end());
      }
    }
  }

  // The gradient is the complete-data score at the expected counts.
  void differentiate(const Point& point, int b, Evaluation& result) {
    const Bundle& bundle = bundles_[b];
    for (std::size_t chunk = 1; chunk < counts_.size(); ++chunk) {
      for (int t = 0; t < tiles_; ++t) {
        const std::size_t first = at(t, bundle);
        for (int r = 0; r < bundle.rows; ++r) add(counts_[chunk][first + r], counts_[0][first + r]);
      }
    }
    for (const Bundle::Member& member : bundle.members) {
      differentiate_item(point, bundle, member, result.gradient);
      if (result.curvature.size() > 0) add_curvature(point, bundle, member, result.curvature);
    }
  }

  // With the counts held still, an item's gradient depends on its own few parameters alone.
  void add_curvature(Point point, const Bundle& bundle, const Bundle::Member& member,
                     Matrix& curvature) const {
    constexpr double kStep = 1e-5;
    const Item& item = data_.items[member.item];
    Vector above = Vector::Zero(point.size());
    Vector below = above;
    for (int p = 0; p < point.traits() + item.intercepts(); ++p) {
      const int c = item.first + p - point.traits();
      double& value = p < point.traits() ? point.slopes(p, member.item) : point.intercepts[c];
      value += kStep;
      differentiate_item(point, bundle, member, above);
      value -= 2 * kStep;
      differentiate_item(point, bundle, member, below);
      value += kStep;
      const Eigen::Index at =
          p < point.traits() ? member.item * point.traits() + p : point.slopes.size() + c;
      curvature.col(at) = (below - above) / (2 * kStep);
    }
  }

  void differentiate_item(const Point& point, const Bundle& bundle, const Bundle::Member& member,
                          Vector& gradient) const {
    const int j = member.item;
    const Item& item = data_.items[j];
    std::array<Tile, kMaxCategories + 1> by_level;
    ByCategory counts;
    // Summed apart from `gradient`, whose neighbouring entries belong to other threads.
    ByCategory intercepts{};
    std::array<double, 2> slopes{};
    for (int t = 0; t < tiles_; ++t) {
      std::fill_n(by_level.begin(), member.levels, Tile{});
      for (int r = 0; r < bundle.rows; ++r)
        add(counts_[0][at(t, bundle) + r], by_level[member.level(r)]);
      for (int q = 0; q < kTile; ++q) {
        for (int k = 0; k < item.categories; ++k) counts[k] = by_level[k].at[q];
        const int node = t * kTile + q;
        const double slope = add_item_gradient(
            item, point.intercepts.data(), predictor(point, j, node), counts, intercepts.data());
        for (int k = 0; k < point.traits(); ++k) slopes[k] += slope * nodes_(k, node);
      }
    }
    std::copy_n(slopes.begin(), point.traits(), &gradient[j * point.traits()]);
    std::copy_n(intercepts.begin(), item.intercepts(), &gradient[point.slopes.size() + item.first]);
  }

  NodePosterior list_posterior(const Batch& batch, int i) const {
    NodePosterior posterior;
    for (int t = 0; t < tiles_; ++t) {
      const double mass = batch.mass[i * tiles_ + t];
      for (int q = 0; mass > 0 && q < kTile; ++q) {
        const double weight = mass * batch.posterior[i * tiles_ + t].at[q];
        if (weight < 1e-10) continue;
        posterior.nodes.push_back(t * kTile + q);
        posterior.weights.push_back(weight);
      }
    }
    return posterior;
  }

  static void write_moments(const NodePosterior& posterior, const Matrix& scores, int i,
                            Evaluation& result) {
    for (int k = 0; k < scores.rows(); ++k) {
      double mean = 0;
      double second = 0;
      for (std::size_t q = 0; q < posterior.nodes.size(); ++q) {
        const double score = scores(k, posterior.nodes[q]);
        mean += posterior.weights[q] * score;
        second += posterior.weights[q] * score * score;
      }
      result.means(i, k) = mean;
      result.variances(i, k) = second - mean * mean;
    }
  }

  const Data& data_;
  Runner& runner_;
  Matrix nodes_;
  int tiles_;
  int rows_ = 0;
  Vector log_prior_;
  std::vector<Bundle> bundles_;
  std::vector<int> pattern_rows_;
  std::vector<Tile> log_p_;
  std::vector<Tile> peaks_;
  std::vector<std::vector<Tile>> counts_;     // by chunk
  std::vector<std::vector<Tile>> posterior_;  // by slot, like `mass_`
  std::vector<std::vector<double>> mass_;
};

// A bound on -d^2 log p / du^2 over all u and categories.
double largest_curvature(const Item& item, const double* c) {
  if (item.kind != Kind::kPartial) return item.kind == Kind::kGraded ? 0.5 : 0.25;
  double largest = 0;
  for (int step = -40; step <= 40; ++step) {
    largest = std::max(largest, item_information(item, c, 0.25 * step));
  }
  return largest;
}

}  // namespace

// Every tile that reaches within the radius.
Matrix grid_nodes(const Vector& spacing, double shift) {
  const auto traits = static_cast<int>(spacing.size());
  const int side = traits == 1 ? kTile : 4;
  std::array<int, 2> across{1, 1};
  for (int k = 0; k < traits; ++k) {
    across[k] = static_cast<int>(std::ceil((2 * kRadius / spacing[k] + 1) / side));
  }
  Matrix nodes(traits, across[0] * across[1] * kTile);
  int used = 0;
  for (int t = 0; t < across[0] * across[1]; ++t) {
    for (int q = 0; q < kTile; ++q) {
      const std::array<int, 2> cell{t % across[0] * side + q % side,
                                    t / across[0] * side + q / side};
      for (int k = 0; k < traits; ++k) {
        nodes(k, used + q) = spacing[k] * (cell[k] + shift - 0.5 * (across[k] * side - 1));
      }
    }
    if (nodes.middleCols(used, kTile).colwise().norm().minCoeff() < kRadius) used += kTile;
  }
  return nodes.leftCols(used);
}

// The rule's error is about exp(-2 pi^2 (s / h)^2) for a posterior of SD s, and
// exp(-2 pi^2 / (a h)) for a logistic curve of slope a.
Vector grid_spacing(const Data& data, const Point& point) {
  Vector precision = Vector::Ones(point.traits());
  Vector steepest = Vector::Constant(point.traits(), 2);
  for (int j = 0; j < data.n_items(); ++j) {
    const double curvature = largest_curvature(data.items[j], point.intercepts.data());
    precision += curvature * point.slopes.col(j).cwiseAbs2();
    steepest = steepest.cwiseMax(2 * std::sqrt(curvature) * point.slopes.col(j).cwiseAbs());
  }
  const double reach = point.traits() == 1 ? 0.9 : 1.2;
  return reach * precision.cwiseSqrt().cwiseMax(steepest).cwiseInverse();
}

bool grid_suits(const Data& data, const Point& point) {
  if (point.traits() != 2) return point.traits() == 1;
  const double nodes = kPi * square(kRadius) / grid_spacing(data, point).prod();
  return nodes * (data.n_intercepts() + data.n_items()) < kMaxCells;
}

std::unique_ptr<Engine> make_grid(const Data& data, const Vector& spacing, double shift,
                                  Runner& runner) {
  return std::make_unique<Grid>(data, spacing, shift, runner);
}

}  // namespace saltus::mirt
