#ifndef SALTUS_MIXTURE_REPORT_H
#define SALTUS_MIXTURE_REPORT_H

#include "mixture/model.h"
#include "model/chart.h"

namespace saltus::mixture {

enum class Link : std::uint8_t { kIdentity, kLogit, kLog };

// A value that constraints can hold: the link of a weighted sum. `at` counts through x, and then
// through the probabilities, rates, means and covariances, which are laid out like eta.
struct Reading {
  Link link;
  std::vector<int> at;
  std::vector<double> weights;
};

// It evaluates only the distributions that the readings use, and threads may share it.
Report make_report(const Model& model, std::vector<Reading> readings);

}  // namespace saltus::mixture

#endif
