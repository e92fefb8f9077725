#ifndef SALTUS_MIRT_LAYOUT_H
#define SALTUS_MIRT_LAYOUT_H

#include "mirt/items.h"

// The grid integrates this model, into which groups, means and correlations have been folded (see
// population.h). A person with covariates v and w is in class c with a probability proportional to
// exp(g_c'w). There the traits are independent normal variables z, of mean M_c v and variance 1.
// The items of the class see x = z, or a bend of it (see bend.h), and the items of a testlet also
// see a standard normal variable of their own.
namespace saltus::mirt {

// Where each parameter of a class is. Classes follow one another in one vector, `raw`.
struct Layout {
  Layout(const std::vector<Item>& all, int count)
      : items(static_cast<int>(all.size())),
        rows(all.back().row + all.back().rows()),
        intercepts(all.back().end()),
        traits(count),
        axes(count + (std::any_of(all.begin(), all.end(),
                                  [](const Item& item) { return item.testlet >= 0; })
                          ? 1
                          : 0)) {}

  int items;
  int rows;
  int intercepts;
  int traits;
  int axes;  // the traits, and one more for testlets if there are any
  bool bent = false;
  bool symmetric = false;  // the kind of bend
  int shifts = 0;          // the length of v
  int logits = 0;          // the length of w, which is 0 for one class
  int classes = 1;

  int slope(int row, int axis) const { return row * axes + axis; }
  int intercept(int c) const { return rows * axes + c; }
  // Each item has its own copy of the bends, so that no parameter belongs to two items.
  int bend(int item, int k) const { return intercept(intercepts) + item * traits + k; }
  int of_items() const { return intercept(intercepts) + (bent ? items * traits : 0); }
  int shift(int k, int v) const { return of_items() + v * traits + k; }
  int logit(int w) const { return shift(0, shifts) + w; }
  int per_class() const { return logit(logits); }
  int size() const { return classes * per_class(); }

  // Whether persons have priors of their own, and how many traits that shifts.
  bool tilted() const { return shifts + logits > 0; }
  int shifted() const { return shifts > 0 ? traits : 0; }
};

}  // namespace saltus::mirt

#endif
