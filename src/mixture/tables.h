#ifndef SALTUS_MIXTURE_TABLES_H
#define SALTUS_MIXTURE_TABLES_H

#include "core/pack.h"
#include "mixture/model.h"

namespace saltus::mixture {

// The laws at one x, the expected counts under them, and the derivatives that those give.
class Tables {
 public:
  explicit Tables(const Model& model);

  // False if a covariance matrix is not positive definite.
  bool set(const Vector& x);

  // Each adds to the gradient, and clears the counts that it has used.
  void use_case(int at, double* gradient);
  void use_law(int law, double* gradient);

  // Uses all counts, and the pseudo-counts. Returns the log prior.
  double use_all(Vector& gradient);

  // After that, the information that there would be if the classes were known.
  Matrix information() const;

  // The first of a wave's numbers whose variance is under its block's limits in some class, or -1.
  int collapsed() const;

  int packs;  // that the classes fill
  Vector eta;
  // These two are laid out like eta, with a pack to spare.
  Vector p;     // for a softmax, its probabilities
  Vector hits;  // expected counts of the laws of membership
  // Nodes x rows x packs: the coefficients of the features, and their expected sums.
  Packs coefficients;
  Packs sums;

  double* at(Packs& table, int node, int row, int k) const {
    return values_of(&table[(static_cast<std::size_t>(node) * model_.rows + row) * packs]) + k;
  }

 private:
  void push(int entry, double amount, double* gradient) const;
  bool invert(const Law& law, const std::vector<int>& parts, double& log_determinant) const;
  bool set_normal(const Law& law, const Case& seen, double* to) const;
  void use_normal(const Law& law, const Case& seen, const double* sums, double* gradient) const;
  double use_prior(int law, double* gradient);
  bool log_variances(int first_law, Matrix& logs) const;
  double use_variance_prior(int first_law, double* gradient);
  void add_outer(int a, int b, double weight, Matrix& information) const;

  const Model& model_;
  int nodes_;
  Vector totals_;  // by law: its expected persons
  // Scratch: the inverse of the covariances of the parts, with zeros for the others.
  mutable Matrix inverse_;
  mutable Matrix spread_;
  mutable Vector centre_;
};

}  // namespace saltus::mixture

#endif
