#ifndef SALTUS_CORE_RANK_H
#define SALTUS_CORE_RANK_H

#include <functional>
#include <vector>

#include "core/parallel.h"

// Matrices that may lack full rank. Pivoting finds what is flat, and can stop for an interrupt
// between steps, which a library's eigenvalues cannot.
namespace saltus {

struct Span {
  std::vector<int> pivots;  // columns that span the others
  Matrix null;              // columns x directions that the matrix takes to 0
  Matrix rest;              // what the columns leave unexplained of `targets`
};

// Gram-Schmidt with pivoting. A column counts while more than the share `tolerance` of its length
// is left. `poll` is called at each step.
Span column_span(Matrix x, Matrix targets, double tolerance,
                 const std::function<void()>& poll = {});

// The inverse of an information matrix is root root', with the flat directions held still.
struct Inverse {
  Matrix root;  // coordinates x directions
  // Coordinates x directions with less information than `least`, each as long as an SD would be if
  // it had that much.
  Matrix flat;
  double log_volume = 0;  // log |det(root, flat)|
};

Inverse invert_information(const Matrix& information, double least, Runner& runner);

}  // namespace saltus

#endif
