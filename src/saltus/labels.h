#ifndef SALTUS_SALTUS_LABELS_H
#define SALTUS_SALTUS_LABELS_H

#include "saltus/posterior.h"

namespace saltus::stages {

// What the classes are like around one mode, whatever their labels: features x classes. The
// features are a class's share, its proportion correct on each item group within each dimension,
// and its SDs.
struct Portrait {
  Matrix mean;
  Matrix variance;
};

// The labels of the classes at points in the coordinates. The classes after the first are
// exchangeable. With free difficulties the first is too, but for the prior. Constraints name their
// classes, and so leave none. This holds scratch space, so each task needs its own.
class Labels {
 public:
  explicit Labels(const Specification& specification);

  // An order lists, for each new class, the old one; see relabel() in classes.h.
  Ints ranked(const Eigen::Ref<const Matrix>& draws);  // by the mean over the columns
  int movable() const { return specification_.shape.classes - first_movable_; }
  bool allows(const Ints& order) const;
  Vector relabel(const Vector& x, const Ints& order);

  Matrix features(const Vector& x);

  // Pairs the classes with those of the portrait, the closest first and then by swaps, and
  // returns minus twice the log of their normal density there.
  double match(const Matrix& features, const Portrait& portrait, Ints& order) const;

  // The portrait of one point, and that of draws (columns) whose classes are matched to `rough`.
  Portrait sketch(const Vector& x);
  Portrait portray(const Matrix& draws, const Portrait& rough);

  // The largest difference of two portraits in any feature, in SDs.
  double distance(const Portrait& a, const Portrait& b) const;

 private:
  const Specification& specification_;
  Coordinates coordinates_;
  int first_movable_;
};

inline bool unchanged(const Ints& order) { return std::is_sorted(order.begin(), order.end()); }

}  // namespace saltus::stages

#endif
