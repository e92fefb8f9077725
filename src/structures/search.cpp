#include "structures/search.h"

#include <cmath>
#include <memory>

#include "core/optimise.h"

namespace saltus::structures {
namespace {

struct Task {
  std::size_t search;
  Eigen::Index start;
  std::unique_ptr<Bfgs> running;
  Minimum found;
};

std::unique_ptr<Bfgs> begin(const Search& search, Eigen::Index start, bool simd) {
  BfgsOptions options;
  options.tolerance = 1e-3;
  options.patience = 3;
  const Eigen::Index size = search.starts.rows();
  const double variance = 6 / search.answers.weights.sum();
  return std::make_unique<Bfgs>(FormObjective(search.form, search.answers, simd),
                                search.starts.col(start), options,
                                variance * Matrix::Identity(size, size));
}

}  // namespace

std::vector<Minimum> minimise(const std::vector<Search>& searches, Runner& runner) {
  std::vector<Task> tasks;
  for (std::size_t s = 0; s < searches.size(); ++s) {
    for (Eigen::Index start = 0; start < searches[s].starts.cols(); ++start) {
      tasks.push_back({s, start, nullptr, {}});
    }
  }
  runner.until_done(static_cast<int>(tasks.size()), [&](int t, int /*slot*/) {
    Task& task = tasks[t];
    if (!task.running) task.running = begin(searches[task.search], task.start, runner.simd());
    if (!task.running->step()) return false;
    task.found = {task.running->x(), task.running->value(), task.running->converged()};
    task.running.reset();
    return true;
  });
  std::vector<Minimum> best(searches.size());
  for (const Task& task : tasks) {
    Minimum& own = best[task.search];
    if (task.start == 0 || task.found.value < own.value || std::isnan(own.value)) own = task.found;
  }
  return best;
}

}  // namespace saltus::structures
