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

// The nodes stop multiplying at an SD beyond real use. Searching and sampling stop sooner in a
// class of a few persons, whose SD runs off or follows its prior, and who do not need the accuracy.
Integral::ByDimension Integral::resolved_information(const Parameters& parameters) const {
  double odds = 0;
  for (int g = 0; g < shape_.classes; ++g) {
    odds += std::exp(parameters.gamma[g * shape_.class_terms] -
                     parameters.gamma[g_ * shape_.class_terms]);
  }
  constexpr std::array<double, 3> kWidest{30, 15, 8};
  const double sd = kWidest.at(settings_.propagate ? 1 : shape_.dimensions - 1);
  const bool few = settings_.tolerance > kPrecise && cells_.persons < 20 * odds;
  const double widest = square(few ? 4 : sd);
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
