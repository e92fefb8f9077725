#include <cmath>
#include <map>

#include "core/quadrature.h"
#include "core/rng.h"
#include "mirt/engine.h"
#include "mirt/propagation.h"
#include "mirt/sampling.h"

namespace saltus::mirt {
namespace {

constexpr int kChunks = 16;
static_assert(kPairs <= Lattice::kRun);

// What to do with one block.
struct Job {
  bool cold;
  bool frozen;
  const Lattice* lattice;  // null for EP alone
  bool gradient;
  bool scores;
};

// `totals` gathers the weighted gradient lane by lane.
template <typename F>
SALTUS_INLINE void run_block(const BlockModel& model, const Job& job, const F* codes,
                             const F* weights, Block<F>& block, F* totals) {
  read_answers(model, codes, block);
  // Sampling corrects whatever sites it is given, so they need not be as precise for it.
  if (!job.frozen) propagate(model, job.cold, job.lattice == nullptr ? 1e-2f : 5e-2f, block);
  if (job.lattice == nullptr) {
    block.log_likelihood = propagated_likelihood(model, block);
    if (job.gradient) propagated_gradient(model, block);
  } else {
    combine_sites(model, block);
    if (job.gradient || job.scores) {
      sample_block<true>(model, *job.lattice, block);
      posterior_moments(model, block);
    } else {
      sample_block<false>(model, *job.lattice, block);
    }
    if (job.gradient) sampled_gradient(model, block);
    if (job.scores) sampled_scores(model, block);
  }
  for (std::size_t p = 0; job.gradient && p < block.gradient.size(); ++p) {
    totals[p] += *weights * block.gradient[p];
  }
}

using Narrow = Simd<float, 4>;
using Wide = Simd<float, 8>;

std::vector<float> as_floats(const Matrix& x) { return {x.data(), x.data() + x.size()}; }

BlockModel lay_out(const Data& data, const Matrix& slopes, const Vector& intercepts) {
  BlockModel model;
  model.items = data.items.data();
  model.J = data.n_items();
  model.D = static_cast<int>(slopes.rows());
  model.slopes = as_floats(slopes);
  model.slopes_by_axis = as_floats(slopes.transpose());
  model.intercepts = as_floats(intercepts);
  const int entries = packed(model.D, 0);
  model.outer.resize(model.J * entries);
  model.outer_by_entry.resize(model.J * entries);
  model.log_gap.resize(intercepts.size());
  model.gap_slope.resize(intercepts.size());
  for (int j = 0; j < model.J; ++j) {
    for (int r = 0; r < model.D; ++r) {
      for (int c = 0; c <= r; ++c) {
        const auto entry = static_cast<float>(slopes(r, j) * slopes(c, j));
        model.outer[j * entries + packed(r, c)] = r == c ? entry : 2 * entry;
        model.outer_by_entry[packed(r, c) * model.J + j] = entry;
      }
    }
    model.steep.push_back(static_cast<char>(slopes.col(j).norm() > kSteep));
    const Item& item = data.items[j];
    for (int c = item.first + 1; item.kind == Kind::kGraded && c < item.end(); ++c) {
      const double width = intercepts[c - 1] - intercepts[c];
      model.log_gap[c] = static_cast<float>(std::log(-std::expm1(-width)));
      model.gap_slope[c] = static_cast<float>(1 / std::expm1(width));
    }
  }
  return model;
}

// A site follows its item's curve along u, which spares EP a sweep after most steps.
std::vector<float> measure_drift(const Data& data, const Vector& before, const Vector& after) {
  std::vector<float> drift;
  drift.reserve(data.items.size());
  for (const Item& item : data.items) {
    const int count = item.kind == Kind::kGraded ? item.predictors : 1;
    const double mean =
        (after.segment(item.first, count) - before.segment(item.first, count)).mean();
    drift.push_back(item.kind == Kind::kPartial ? 0 : static_cast<float>(mean));
  }
  return drift;
}

// The test's information matrix, averaged over persons.
Matrix mean_information(const Data& data, const Point& point) {
  const NormalGrid grid = normal_grid(Vector::Constant(1, 0.25), 3);
  Matrix scaled = point.slopes;
  for (int j = 0; j < data.n_items(); ++j) {
    const double sd = point.slopes.col(j).norm();
    const Trace trace = trace_item(data.items[j], point.intercepts.data(), sd * grid.nodes);
    scaled.col(j) *= grid.weights.dot(trace.information.col(0));
  }
  return tcrossprod(scaled, point.slopes);
}

// Random shifts follow the answers, so a pattern gets the same ones in any data set.
std::uint64_t hash_pattern(const std::int8_t* y, int items) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (int j = 0; j < items; ++j) hash = (hash ^ static_cast<std::uint8_t>(y[j])) * 0x100000001b3;
  return hash;
}

template <typename F>
class BlockPosterior : public Posterior {
  static constexpr int kWidth = F::kWidth;

 public:
  BlockPosterior(const Data& data, int traits, Runner& runner)
      : data_(data),
        runner_(runner),
        traits_(traits),
        blocks_((data.n_patterns() + kWidth - 1) / kWidth),
        codes_(static_cast<std::size_t>(blocks_) * data.n_items(), F(-1.0f)),
        tau_(codes_.size(), F(0.0f)),
        nu_(tau_),
        weights_(blocks_, F(0.0f)),
        axes_(Matrix::Identity(traits, traits)) {
    for (int i = 0; i < data.n_patterns(); ++i) {
      const std::int8_t* y = data.pattern(i);
      for (int j = 0; j < data.n_items(); ++j) codes_[at(i / kWidth) + j].v[i % kWidth] = y[j];
      weights_[i / kWidth].v[i % kWidth] = static_cast<float>(data.weights[i]);
      hashes_.push_back(hash_pattern(y, data.n_items()));
    }
    scratch_.resize(runner.threads());
  }

  void sample(const Point& point, const std::vector<int>& pairs, int replicate) override {
    const Spectrum parts = spectrum(mean_information(data_, point));
    // An eigenvector's sign is arbitrary, and would otherwise follow the rounding.
    for (int k = 0; k < traits_; ++k) {
      axes_.col(k) = parts.vectors.col(k) * (parts.vectors.col(k).sum() < 0 ? -1.0 : 1.0);
    }
    // Guessing leaves the posterior with the prior's lower tail, which needs heavier tails still.
    const double fattening = data_.has_guessing() ? guess_fattening_ : 0.035;
    fattening_.clear();
    for (int k = 0; k < traits_; ++k) {
      const double e = std::max(parts.values[k], 0.0);
      fattening_.push_back(static_cast<float>(fattening * e / (1 + e)));
    }
    replicate_ = replicate;
    group_lattice_.clear();
    for (const int n : pairs) {
      group_lattice_.push_back(&lattices_.try_emplace(n, n, traits_).first->second);
    }
  }

  void reach_tails() override { guess_fattening_ = 0.35; }
  void freeze() override { frozen_ = true; }

  Evaluation evaluate(const Point& point, const Request& request) override {
    BlockModel model = lay_out(data_, crossprod(axes_, point.slopes), point.intercepts);
    model.fattening = fattening_;
    model.drift =
        measure_drift(data_, cold_ ? point.intercepts : last_intercepts_, point.intercepts);
    last_intercepts_ = point.intercepts;
    Evaluation result;
    result.by_pattern.resize(data_.n_patterns());
    if (request.basis.size() > 0) {
      model.basis = as_floats(product(request.basis, axes_).transpose());
      result.means.resize(data_.n_patterns(), traits_);
      result.variances = result.means;
    }
    std::vector<Vector> sums(kChunks, Vector::Zero(request.gradient ? point.size() : 0));
    for_chunks(runner_, blocks_, kChunks, step_blocks(), [&](int chunk, int b, int end, int slot) {
      if (!scratch_[slot]) {
        scratch_[slot] = std::make_unique<Block<F>>(model.J, traits_, data_.n_intercepts());
      }
      std::vector<F> totals(point.size(), F(0.0f));
      for (; b < end; ++b) run(model, request, b, *scratch_[slot], totals, result);
      for (int p = 0; p < sums[chunk].size(); ++p) sums[chunk][p] += totals[p].sum();
    });
    cold_ = false;
    for (int i = 0; i < data_.n_patterns(); ++i) {
      result.log_likelihood += data_.weights[i] * result.by_pattern[i];
    }
    if (request.gradient) {
      for (int chunk = 1; chunk < kChunks; ++chunk) sums[0] += sums[chunk];
      result.gradient = sums[0];
      turn_back(result.gradient.data());
    }
    if (!std::isfinite(result.log_likelihood)) reset();
    return result;
  }

 private:
  std::size_t at(int block) const { return static_cast<std::size_t>(block) * data_.n_items(); }

  // Enough blocks to a task to hide its overhead, and few enough to keep it short.
  int step_blocks() const {
    const int points = group_lattice_.empty() ? 16 : group_lattice_[group_lattice_.size() / 2]->n;
    return std::clamp(100000 / (points * data_.n_items()), 1, 8) * kGroup / kWidth;
  }

  void run(const BlockModel& model, const Request& request, int b, Block<F>& block,
           std::vector<F>& totals, Evaluation& result) {
    const int first = b * kWidth;
    const int lanes = std::min(kWidth, data_.n_patterns() - first);
    const Job job{cold_, frozen_ && !cold_,
                  group_lattice_.empty() ? nullptr : group_lattice_[first / kGroup],
                  request.gradient || request.pattern_gradient, request.basis.size() > 0};
    for (int lane = 0; job.lattice != nullptr && lane < kWidth; ++lane) {
      Rng rng(runner_.seed(), hashes_[first + std::min(lane, lanes - 1)], replicate_);
      for (int k = 0; k < traits_; ++k) {
        block.shifts[k * kWidth + lane] = job.lattice->shift(k, rng.bits());
      }
    }
    block.tau = &tau_[at(b)];
    block.nu = &nu_[at(b)];
    run_as<F>([&] { run_block(model, job, &codes_[at(b)], &weights_[b], block, totals.data()); });
    for (int lane = 0; lane < lanes; ++lane) {
      result.by_pattern[first + lane] = block.log_likelihood.v[lane];
      for (int k = 0; job.scores && k < traits_; ++k) {
        result.means(first + lane, k) = block.score_means[k].v[lane];
        result.variances(first + lane, k) = block.score_variances[k].v[lane];
      }
      if (!request.pattern_gradient) continue;
      std::vector<double> gradient(block.gradient.size());
      for (std::size_t p = 0; p < gradient.size(); ++p) gradient[p] = block.gradient[p].v[lane];
      if (job.lattice != nullptr) turn_back(gradient.data());
      request.pattern_gradient(first + lane, gradient.data());
    }
  }

  // Takes the slopes' part of a gradient from the principal axes to the model's own.
  void turn_back(double* gradient) const {
    Eigen::Map<Matrix> slopes(gradient, traits_, data_.n_items());
    slopes = product(axes_, slopes);
  }

  // Sites that went astray at a wild trial point must not spoil the next evaluation.
  void reset() {
    std::fill(tau_.begin(), tau_.end(), F(0.0f));
    nu_ = tau_;
    cold_ = true;
  }

  const Data& data_;
  Runner& runner_;
  int traits_;
  int blocks_;
  std::vector<F> codes_;  // blocks x items, like the sites
  std::vector<F> tau_;
  std::vector<F> nu_;
  std::vector<F> weights_;
  std::vector<std::uint64_t> hashes_;
  std::vector<std::unique_ptr<Block<F>>> scratch_;  // by slot
  Vector last_intercepts_;
  bool cold_ = true;
  bool frozen_ = false;
  double guess_fattening_ = 0.1;

  Matrix axes_;
  std::vector<float> fattening_;
  int replicate_ = 0;
  std::map<int, Lattice> lattices_;  // by size
  std::vector<const Lattice*> group_lattice_;
};

}  // namespace

// A pattern's error counts as often as its weight, so heavy patterns get more points.
std::vector<int> pairs_by_weight(const Data& data, int pairs) {
  std::vector<int> sizes((data.n_patterns() + kGroup - 1) / kGroup, pairs);
  for (int i = 0; i < data.n_patterns(); ++i) {
    if (data.weights[i] < 2) continue;
    const auto doublings = static_cast<int>(0.8 * std::log2(std::min(data.weights[i], 200.0)));
    sizes[i / kGroup] = std::clamp(pairs << doublings, sizes[i / kGroup], kMaxLattice);
  }
  return sizes;
}

std::unique_ptr<Posterior> make_posterior(const Data& data, int traits, Runner& runner) {
  if (runner.simd()) return std::make_unique<BlockPosterior<Wide>>(data, traits, runner);
  return std::make_unique<BlockPosterior<Narrow>>(data, traits, runner);
}

}  // namespace saltus::mirt
