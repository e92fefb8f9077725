#ifndef SALTUS_STRUCTURES_SEARCH_H
#define SALTUS_STRUCTURES_SEARCH_H

#include <vector>

#include "core/parallel.h"
#include "structures/forms.h"

namespace saltus::structures {

struct Search {
  Form form;
  Answers answers;
  Matrix starts;  // one to a column
};

struct Minimum {
  Vector x;
  double value = 0;
  bool converged = false;
};

// The lowest minimum of each search. All starts of all searches share the threads.
std::vector<Minimum> minimise(const std::vector<Search>& searches, Runner& runner);

}  // namespace saltus::structures

#endif
