#ifndef SALTUS_MIRT_POPULATION_H
#define SALTUS_MIRT_POPULATION_H

#include <vector>

#include "mirt/layout.h"
#include "mirt/penalties.h"

// Composite models. A cell is a group or a class, and in it the traits are
//
//   theta = mean + delta v + diag(sd) L x,
//
// for covariates v, a root L of the correlations, and independent standardised x. An item of
// testlet t also sees the sum of its slopes times a normal variable of SD s_t.
//
// A cell's values are, in order: the slopes (row by row), the intercepts, mean, sd, the
// correlations (the lower triangle by rows), the bends of x, s, delta (covariate by covariate),
// the class logit's coefficients, and in some models a shift of a'theta for each item. Each is
// held, or is a function of one coordinate. Values that are equal share their coordinate.
namespace saltus::mirt {

enum class Link : std::uint8_t { kLinear, kGuess, kCorrelation, kSize };

struct Population {
  std::vector<Item> items;
  int traits;
  int testlets;
  Layout layout;    // of what is folded; it has no traits if the cells are points
  Vector centre;    // of the covariates, from which the grid measures them
  IntMatrix index;  // values x cells: the coordinate, or -1
  Matrix held;
  std::vector<Link> links;  // by coordinate, like `units`
  Vector units;             // what a step of a linear coordinate is worth, or a sine's size
  Penalties penalties;
  std::vector<std::vector<int>> angles;  // see use_angles()

  int size() const { return static_cast<int>(links.size()); }
  int cells() const { return static_cast<int>(index.cols()); }

  Matrix values(const Vector& x) const;
  Vector rates(const Vector& x) const;  // of each coordinate's value, but for `angles`
  Vector pack(const Matrix& values) const;

  // For the search. The coordinates of a matrix of free correlations become the angles of its
  // partial correlations (Pinheiro and Bates, 1996). Every point is then valid, and an optimiser
  // can move along the singular matrices, which would otherwise stop it.
  void use_angles();

  // Whether some cell has free correlations and is close to singular.
  bool near_singular(const Vector& x) const;
  Vector shrink_correlations(const Vector& x, double share) const;

  // theta = mean + root x, where x has the mean `shifts` times the centred covariates.
  struct Traits {
    Vector mean;
    Matrix root;
    Matrix shifts;
    bool valid;
  };
  Traits traits_of(const double* cell) const;
  double bend_of(const double* cell, int k) const { return cell[first_bend() + k]; }

  // The parameters of layout.h, cell by cell, and their derivatives in the coordinates' values.
  struct Entry {
    int raw, coordinate;
    double slope;
  };
  struct Folded {
    Vector raw;
    std::vector<Entry> entries;
    bool valid = true;
  };
  Folded fold(const Matrix& values) const;

  // The derivatives of the folded parameters in the coordinates x themselves.
  std::vector<Entry> chain(const Folded& folded, const Vector& x) const;

  // Takes a gradient in `raw` to the coordinates x.
  Vector pull_back(const Folded& folded, const Vector& x, const Vector& gradient) const;

  // Returns the penalty, and subtracts its derivatives from `gradient`.
  double penalise(const Vector& raw, Vector& gradient) const;

 private:
  int first_intercept() const { return layout.rows * traits; }
  int first_mean() const { return first_intercept() + layout.intercepts; }
  int first_correlation() const { return first_mean() + 2 * traits; }
  int correlations() const { return traits * (traits - 1) / 2; }
  int first_bend() const { return first_correlation() + correlations(); }
  int first_testlet() const { return first_bend() + traits; }
  int first_delta() const { return first_testlet() + testlets; }
  int first_logit() const { return first_delta() + traits * layout.shifts; }

  Matrix correlations_of(const double* cell) const;
  void fold_item(int j, int cell, const double* values, const Traits& own, Folded& folded) const;
  void fold_traits(int cell, const double* values, Folded& folded) const;
  void place_traits(const double* values, const Traits& own, double* raw) const;
};

}  // namespace saltus::mirt

#endif
