#include "saltus/integral.h"

#include <algorithm>

#include "core/special.h"

namespace saltus::stages {

Integral::Integral(const Shape& shape, const Cells& cells, int g, const Integration& settings)
    : shape_(shape), cells_(cells), g_(g), settings_(settings), rules_(settings.tolerance) {
  curves_.reserve(shape.dimensions);
  for (int k = 0; k < shape.dimensions; ++k) {
    curves_.emplace_back(shape, cells.dimensions[k], g, k, settings);
  }
}

double Integral::variance(const Parameters& parameters, int k) const {
  double sum = 0;
  for (int d = 0; d <= k; ++d) sum += square(factor_row(parameters, k)[d]);
  return sum;
}

// The nodes stop multiplying at an SD beyond real use. Only a nearly empty class, whose SD follows
// its prior, goes further, and its few persons do not need the accuracy.
Integral::ByDimension Integral::resolved_information(const Parameters& parameters) const {
  const bool product = shape_.dimensions > 1 && !settings_.propagate;
  const double widest = square(product ? 4 : 10);
  ByDimension information{};
  for (int k = 0; k < shape_.dimensions; ++k) {
    information[k] =
        curves_[k].information(parameters) * std::min(1.0, widest / variance(parameters, k));
  }
  return information;
}

void Integral::add_log_scales(Pack* log_integrals) const {
  double* logs = values_of(log_integrals);
  for (int k = 0; k < shape_.dimensions; ++k) {
    if (!curves_[k].scaled()) continue;
    const Ints& unit_of = cells_.dimensions[k].unit_of;
    for (int j = 0; j < cells_.joint_count; ++j) logs[j] += curves_[k].log_scale(unit_of[j]);
  }
}

}  // namespace saltus::stages
