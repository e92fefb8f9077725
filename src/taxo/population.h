#ifndef SALTUS_TAXO_POPULATION_H
#define SALTUS_TAXO_POPULATION_H

#include <array>
#include <vector>

#include "core/rng.h"
#include "taxo/sample.h"

namespace saltus::taxo {

// An infinite population with the marginals of some cases and, as nearly as a common factor model
// allows, their correlations: the limit of Ruscio and Kaczetow's generator. A member is a vector
// of correlated normals z, each replaced by its column's value at the quantile Phi(z).
class Group {
 public:
  Group() = default;
  Group(const Sample& data, const std::vector<int>& members);

  // Fills the cases `rows` of a sample shaped like the data.
  void draw(Rng& rng, Block rows, bool simd, Sample& sample) const;

 private:
  int size_ = 0;
  std::vector<double> values_;  // sorted, indicator by indicator
  std::vector<int> levels_;     // of those values
  std::vector<double> root_;    // of the normals' correlation matrix
};

// A dimensional population is a complement alone.
struct Population {
  static constexpr int kComplement = 0;
  static constexpr int kTaxon = 1;
  std::array<Group, 2> groups;
  double taxon_share = 0;

  // Overwrites a sample shaped like the data, taxon members first, and returns their number.
  int draw(Rng& rng, bool simd, Sample& sample) const;
};

// The cases whose mark is `side`. Without marks, all cases are in the complement.
std::vector<int> members_of(const int* marks, int cases, int side);

}  // namespace saltus::taxo

#endif
