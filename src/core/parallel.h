#ifndef SALTUS_CORE_PARALLEL_H
#define SALTUS_CORE_PARALLEL_H

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

#include "core/linalg.h"

namespace saltus {

// How one call runs: its seed, its threads, and its line back to the user.
//
// Workers run in slices of about a tenth of a second. Between slices the calling thread invokes
// `report`, which shows progress and may throw to stop the work. Only the calling thread may use
// for_each(), until_done() and poll(); they do not nest.
class Runner {
 public:
  using Report = std::function<void(double fraction_done)>;

  Runner(std::uint64_t seed, int threads, bool allow_simd, Report report);

  std::uint64_t seed() const { return seed_; }
  int threads() const { return threads_; }

  // True when the AVX2 kernels may be used (see simd.h).
  bool simd() const { return simd_; }

  // Calls work(task, slot) once for each task in 0..n-1. A task should take under half a second.
  // `slot` is below threads() and is never shared by two running tasks: index scratch space by it.
  void for_each(int n, const std::function<void(int task, int slot)>& work);

  // For long tasks: calls step(task, slot) again and again until it returns true. A task may move
  // to another slot between steps, so state that outlives a step belongs to the task.
  void until_done(int n, const std::function<bool(int task, int slot)>& step);

  // Progress is advanced units over expected units. Workers may call advance().
  void expect(std::int64_t units) { expected_ += units; }
  void advance(std::int64_t units = 1) { advanced_ += units; }

  // Reports if a slice has passed since the last report. Cheap enough for serial loops.
  void poll();

 private:
  using Clock = std::chrono::steady_clock;

  std::uint64_t seed_;
  int threads_;
  bool simd_;
  Report report_;
  Clock::time_point next_report_;
  std::int64_t expected_ = 0;
  std::atomic<std::int64_t> advanced_{0};
};

}  // namespace saltus

#endif
