#ifndef SALTUS_LCA_EXPECTATION_H
#define SALTUS_LCA_EXPECTATION_H

#include "core/pack.h"
#include "lca/buffer.h"
#include "lca/patterns.h"

namespace saltus::lca {

// One number for each class in each cell and in each covariate row. Classes vary fastest and are
// padded with zeros to `stride`.
struct ByClass {
  ByClass(const Patterns& data, int classes)
      : stride(padded(classes)),
        cells(static_cast<std::size_t>(data.cells) * stride),
        rows(static_cast<std::size_t>(data.design_rows) * stride) {}

  double* cell(int c) { return &cells[static_cast<std::size_t>(c) * stride]; }
  const double* cell(int c) const { return &cells[static_cast<std::size_t>(c) * stride]; }
  double* row(int u) { return &rows[static_cast<std::size_t>(u) * stride]; }
  const double* row(int u) const { return &rows[static_cast<std::size_t>(u) * stride]; }

  int stride;
  Values cells;
  Values rows;
};

// What the E-step knows of each pattern.
struct Posterior {
  Values probability;  // patterns x classes, classes fastest
  Values log_likelihood;
};

// The E-step and its scratch space. Each thread has its own.
class Expectation {
 public:
  Expectation(const Patterns& data, int classes, bool simd);

  // Fills `count` from `probability` and `log_probability`, and returns the log-likelihood.
  double run(Posterior* posterior = nullptr);

  ByClass probability;  // of an answer given the class, and of a class given the covariates
  ByClass log_probability;
  ByClass count;  // expected weights

 private:
  const Patterns& data_;
  int classes_;
  bool simd_;
  bool long_test_;
  Buffer tables_;
  Buffer sums_;
  Buffer joint_;
};

}  // namespace saltus::lca

#endif
