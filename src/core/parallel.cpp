#include "core/parallel.h"

// Leaves out RcppParallel's matrix view, which is not used. In version 5.1.6 it draws a deprecation
// warning that fails R CMD check.
#define __RCPP_PARALLEL_RMATRIX__
#include <RcppParallel.h>

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "core/simd.h"

namespace saltus {
namespace {

constexpr std::chrono::milliseconds kSlice(100);
constexpr int kNoTask = -1;

// Runs body(slot) for every slot. Exceptions are carried out by hand because RcppParallel's
// tinythread backend drops them.
class SlotWorker : public RcppParallel::Worker {
 public:
  SlotWorker(int slots, std::function<void(int)> body) : body_(std::move(body)) {
    errors_.resize(slots);
  }

  void operator()(std::size_t begin, std::size_t end) override {
    for (std::size_t slot = begin; slot < end; ++slot) {
      try {
        body_(static_cast<int>(slot));
      } catch (...) {
        errors_[slot] = std::current_exception();
      }
    }
  }

  // One slot bypasses RcppParallel, whose TBB backend is unsafe in a forked process.
  void run() {
    if (errors_.size() == 1) {
      (*this)(0, 1);
    } else {
      RcppParallel::parallelFor(0, errors_.size(), *this, 1, static_cast<int>(errors_.size()));
    }
    for (const std::exception_ptr& error : errors_) {
      if (error) std::rethrow_exception(error);
    }
  }

 private:
  std::function<void(int)> body_;
  std::vector<std::exception_ptr> errors_;
};

}  // namespace

Runner::Runner(std::uint64_t seed, int threads, bool allow_simd, Report report)
    : seed_(seed),
      threads_(std::max(threads, 1)),
      simd_(allow_simd && cpu_has_avx2()),
      report_(std::move(report)),
      next_report_(Clock::now() + kSlice) {}

void Runner::for_each(int n, const std::function<void(int, int)>& work) {
  until_done(n, [&](int task, int slot) {
    work(task, slot);
    return true;
  });
}

void Runner::until_done(int n, const std::function<bool(int, int)>& step) {
  if (n <= 0) return;
  const int slots = std::min(threads_, n);
  std::atomic<int> next{0};
  std::vector<int> held(slots, kNoTask);
  SlotWorker worker(slots, [&](int slot) {
    int task = held[slot];
    do {
      if (task == kNoTask) task = next++;
      if (task >= n) {
        task = kNoTask;
        break;
      }
      if (step(task, slot)) task = kNoTask;
    } while (Clock::now() < next_report_);
    held[slot] = task;
  });
  do {
    worker.run();
    poll();
  } while (next < n || *std::max_element(held.begin(), held.end()) != kNoTask);
}

void Runner::poll() {
  if (Clock::now() < next_report_) return;
  const auto done = static_cast<double>(advanced_.load());
  report_(expected_ > 0 ? std::min(1.0, done / static_cast<double>(expected_)) : 0.0);
  next_report_ = Clock::now() + kSlice;
}

}  // namespace saltus
