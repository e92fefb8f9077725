#ifndef SALTUS_STRUCTURES_FORMS_H
#define SALTUS_STRUCTURES_FORMS_H

#include "structures/nodes.h"

namespace saltus::structures {

enum class Shape {
  kSkewed,   // one or two traits; its own parameters are their skews and then their correlation
  kLocated,  // classes on one line: the class logits, then the places between the ends, -0.5 and
             // 0.5
  kMixture,  // a normal trait inside each class: the class logits, then the free SDs
};

// How a parameter vector gives a NodeModel. The vector holds the intercepts, the free loadings by
// item, and then the shape's own parameters. In a mixture the first coordinate is the trait and the
// others mark classes 2, 3, ..., so their loadings shift each item in that class. In the other
// shapes, if no loading is free, the vector ends with a scale for each trait.
struct Form {
  Shape shape;
  int size;      // traits or classes
  Matrix fixed;  // coordinates x items: a loading's value, or NaN where it is free
  double step;   // between the nodes of a standard normal trait
};

// Minus the log-likelihood with a weak ridge, which keeps estimates finite.
class FormObjective {
 public:
  FormObjective(const Form& form, const Answers& answers, bool simd);

  double operator()(const Vector& x, Vector& gradient);

  // After a call.
  const NodeModel& model() const { return model_; }
  const Vector& by_person() const { return likelihood_.by_person(); }

 private:
  void place_nodes(const double* own, Eigen::Index count);
  void place_skewed(const double* own);
  void place_classes(const double* own, Eigen::Index count);

  const Form& form_;
  NodeLikelihood likelihood_;
  Eigen::Index intercepts_;
  Matrix normals_;  // nodes x traits, with their log weights
  Vector normal_log_weights_;
  NodeModel model_;
  NodeModel slopes_;
};

}  // namespace saltus::structures

#endif
