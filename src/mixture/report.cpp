#include "mixture/report.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/special.h"

namespace saltus::mixture {
namespace {

std::vector<Law> used_laws(const Model& model, const std::vector<Reading>& readings) {
  std::vector<bool> used(model.size + model.offset.size());
  for (const Reading& reading : readings) {
    for (const int at : reading.at) used.at(at) = true;
  }
  std::vector<Law> laws;
  std::copy_if(model.laws.begin(), model.laws.end(), std::back_inserter(laws), [&](const Law& law) {
    const auto first = used.begin() + model.size + law.first;
    return std::find(first, first + law.entries(), true) != first + law.entries();
  });
  return laws;
}

double read(const Reading& reading, const Vector& source) {
  double sum = 0;
  for (std::size_t i = 0; i < reading.at.size(); ++i)
    sum += reading.weights[i] * source[reading.at[i]];
  if (reading.link == Link::kLogit) return logit(sum);
  return reading.link == Link::kLog ? std::log(sum) : sum;
}

}  // namespace

Report make_report(const Model& model, std::vector<Reading> readings) {
  std::vector<Law> laws = used_laws(model, readings);
  return [&model, laws = std::move(laws), readings = std::move(readings)](const Vector& x) {
    Vector source(model.size + model.offset.size());
    source.head(model.size) = x;
    double* p = source.data() + model.size;
    for (const Law& law : laws) {
      for (int at = law.first; at < law.first + law.entries(); ++at) p[at] = model.eta(at, x);
      if (law.type == Type::kSoftmax) softmax(p + law.first, law.size);
      if (law.type == Type::kPoisson) p[law.first] = std::exp(p[law.first]);
    }
    Vector values(readings.size());
    for (Eigen::Index v = 0; v < values.size(); ++v) values[v] = read(readings[v], source);
    return values;
  };
}

}  // namespace saltus::mixture
