#ifndef SALTUS_TAXO_CURVES_H
#define SALTUS_TAXO_CURVES_H

#include <cstdint>
#include <vector>

#include "core/rng.h"
#include "taxo/lmode.h"
#include "taxo/lowess.h"
#include "taxo/sample.h"
#include "taxo/windows.h"

namespace saltus::taxo {

// In the order of `taxo_engines` in R. With more than two outputs, kMambac, kMaxcov and
// kMaxeigPairs give the mean over single outputs or pairs of them.
enum class Engine : std::uint8_t { kMambac, kMaxcov, kMaxeigPairs, kMaxeig, kLmode, kMaxslope };

// One pass over a sample, which adds `weight` times its result to a curve.
struct Job {
  Engine engine;
  std::vector<int> inputs;  // summed
  std::vector<int> outputs;
  int curve;
  double weight;
};

// What to compute from each sample. Jobs that follow one another share a sort of the same inputs.
struct Plan {
  std::vector<Job> jobs;
  std::vector<int> cuts;       // how many cases lie below each MAMBAC cut
  std::vector<Block> windows;  // of MAXCOV and MAXEIG
  std::vector<int> slopes;     // which of the n - 1 MAXSLOPE points to keep
  int orders = 0;              // random orders of ties in MAXEIG; 0 for the exact average

  // Set by lay_out(). All curves of a sample lie end to end, curve c at points[c].
  std::vector<Block> points;
  std::vector<bool> is_density;
  void lay_out();
  int total_points() const { return points.back().end; }
};

// Runs a plan's jobs, and owns the scratch space for them.
class Analyser {
 public:
  Analyser(const Plan& plan, bool simd)
      : plan_(plan), windows_(plan.windows, simd), density_(simd) {}

  // Forgets the last sort. Call it whenever the sample changes.
  void reset() { sorted_by_ = nullptr; }

  // x and y have total_points() entries, which start at zero.
  void run(const Job& job, const Sample& sample, Rng& rng, double* x, double* y);

 private:
  void add_mambac(const Job& job, const Sample& sample, double* x, double* y);
  void add_maxslope(const Job& job, const Sample& sample, double* x, double* y);

  const Plan& plan_;
  const std::vector<int>* sorted_by_ = nullptr;
  Ordering ordering_;
  WindowCurve windows_;
  ScoreDensity density_;
  Lowess lowess_;
  std::vector<double> scratch_;
};

}  // namespace saltus::taxo

#endif
