#ifndef SALTUS_TAXO_COMPARE_H
#define SALTUS_TAXO_COMPARE_H

#include <vector>

#include "core/parallel.h"
#include "taxo/curves.h"

namespace saltus::taxo {

// All of a plan's curves, end to end.
struct Curves {
  std::vector<double> x;
  std::vector<double> y;
};

Curves empirical_curves(const Sample& data, const Plan& plan, Runner& runner);

// A structure to compare the data with. `marks` is 1 for each case of the taxon and 0 for the
// others, or null for a dimension.
struct Structure {
  const int* marks;
  double taxon_share;
};

struct Comparison {
  Curves mean;
  std::vector<double> sd;    // of y over the samples
  std::vector<double> rmsr;  // per curve
  // Samples x curves, column by column: each sample's first-order effect on the RMSR. The SD of a
  // column over sqrt(samples) is its Monte Carlo error.
  std::vector<double> influence;
};

// Sample s uses the same random numbers under every structure, which steadies their differences.
std::vector<Comparison> compare(const Sample& data, const Curves& empirical, const Plan& plan,
                                const std::vector<Structure>& structures, int samples,
                                Runner& runner);

}  // namespace saltus::taxo

#endif
