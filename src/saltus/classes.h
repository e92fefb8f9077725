#ifndef SALTUS_SALTUS_CLASSES_H
#define SALTUS_SALTUS_CLASSES_H

#include "core/linalg.h"
#include "model/adjacent.h"
#include "saltus/model.h"

// What each class can do, and the order that this gives the classes.
namespace saltus::stages {

// Fills the probabilities of an item's scores at `level`, which is slope * trait + tau, and returns
// their mean.
double answer_curve(const Item& item, const Parameters& parameters, double level, ByCategory& p);

// Classes x sets: the expected share of the points, at the mean of any trait covariates. `sets` is
// items x sets, of 0 and 1.
Matrix expected_shares(const Shape& shape, const Parameters& parameters, const Matrix& sets);

// Much the same for each item group within each dimension, and far quicker.
Matrix rough_shares(const Shape& shape, const Parameters& parameters);

// By class, the expected points on the item groups after the first, as exactly as their order
// needs.
Vector later_points(const Shape& shape, const Parameters& parameters);

// For each place in `ranks`, the class that has that rank by those `points`. The classes are in
// order if this gives 0, 1, 2 and so on.
Ints class_order(const Vector& points, const Ints& ranks);

// The parameters at which class g is what class order[g] was. The difficulties take up the mean
// and the taus of the new first class, so the likelihood is the same if they are free.
Parameters relabel(const Shape& shape, const Parameters& parameters, const Ints& order);

}  // namespace saltus::stages

#endif
