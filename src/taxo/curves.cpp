#include "taxo/curves.h"

#include <algorithm>

namespace saltus::taxo {
namespace {

std::size_t count_points(const Plan& plan, Engine engine) {
  switch (engine) {
    case Engine::kMambac:
      return plan.cuts.size();
    case Engine::kLmode:
      return kDensityPoints;
    case Engine::kMaxslope:
      return plan.slopes.size();
    default:
      return plan.windows.size();
  }
}

WindowStatistic window_statistic(const Job& job) {
  if (job.engine == Engine::kMaxcov) return WindowStatistic::kMeanCovariance;
  // With two outputs the largest eigenvalue is the absolute covariance.
  const bool pairs = job.engine == Engine::kMaxeigPairs || job.outputs.size() == 2;
  return pairs ? WindowStatistic::kMeanAbsolute : WindowStatistic::kEigenvalue;
}

}  // namespace

void Plan::lay_out() {
  std::vector<Engine> engines;
  for (const Job& job : jobs) {
    engines.resize(std::max<std::size_t>(engines.size(), job.curve + 1));
    engines[job.curve] = job.engine;
  }
  int end = 0;
  for (const Engine engine : engines) {
    const int begin = end;
    end += static_cast<int>(count_points(*this, engine));
    points.push_back({begin, end});
    is_density.push_back(engine == Engine::kLmode);
  }
}

void Analyser::run(const Job& job, const Sample& sample, Rng& rng, double* x, double* y) {
  x += plan_.points[job.curve].begin;
  y += plan_.points[job.curve].begin;
  if (job.engine == Engine::kLmode) {
    density_.write(sample, x, y);
    return;
  }
  if (sorted_by_ == nullptr || *sorted_by_ != job.inputs) ordering_.sort(sample, job.inputs);
  sorted_by_ = &job.inputs;
  if (job.engine == Engine::kMambac) {
    add_mambac(job, sample, x, y);
  } else if (job.engine == Engine::kMaxslope) {
    add_maxslope(job, sample, x, y);
  } else {
    const int orders = job.engine == Engine::kMaxcov ? 0 : plan_.orders;
    windows_.add(sample, ordering_, job.outputs, window_statistic(job), orders, rng, job.weight, x,
                 y);
  }
}

// The mean above a cut minus the mean below it. Over all orders of a tied block, the sum below a
// cut through it averages to the straight line between the sums at its ends.
void Analyser::add_mambac(const Job& job, const Sample& sample, double* x, double* y) {
  const int n = sample.cases;
  scratch_.resize(2 * n + 1);
  double* outputs = scratch_.data();
  double* sums = outputs + n;
  for (int i = 0; i < n; ++i) {
    const double* row = sample.row(i);
    double output = 0;
    for (const int j : job.outputs) output += row[j];
    outputs[i] = output;
  }
  double total = sums[0] = 0;
  for (int i = 0; i < n; ++i) sums[i + 1] = total += outputs[ordering_.cases()[i]];
  const double weight = job.weight / static_cast<double>(job.outputs.size());
  for (std::size_t c = 0; c < plan_.cuts.size(); ++c) {
    const int cut = plan_.cuts[c];
    const Block block = ordering_.split_by(cut);
    const double share = static_cast<double>(cut - block.begin) / std::max(block.size(), 1);
    const double below = sums[block.begin] + share * (sums[block.end] - sums[block.begin]);
    x[c] = cut;
    y[c] += weight * ((total - below) / (n - cut) - below / cut);
  }
}

// The slopes between neighbouring LOWESS values. Tied inputs take the last slope to their left,
// or the first of all.
void Analyser::add_maxslope(const Job& job, const Sample& sample, double* x, double* y) {
  const int n = sample.cases;
  const double* inputs = ordering_.inputs();
  scratch_.resize(n);
  for (int i = 0; i < n; ++i) scratch_[i] = sample.row(ordering_.cases()[i])[job.outputs[0]];
  const std::vector<double>& fitted = lowess_.fit(inputs, scratch_.data(), n);
  const auto slope_at = [&](int i) {
    return (fitted[i + 1] - fitted[i]) / (inputs[i + 1] - inputs[i]);
  };
  const int lowest = static_cast<int>(std::upper_bound(inputs, inputs + n, inputs[0]) - inputs);
  double slope = lowest < n ? slope_at(lowest - 1) : 0;
  for (int i = 0; i < n - 1; ++i) {
    if (inputs[i + 1] > inputs[i]) slope = slope_at(i);
    scratch_[i] = slope;
  }
  for (std::size_t p = 0; p < plan_.slopes.size(); ++p) {
    const int i = plan_.slopes[p];
    x[p] += job.weight * (inputs[i] + inputs[i + 1]) / 2;
    y[p] += job.weight * scratch_[i];
  }
}

}  // namespace saltus::taxo
