#include "taxo/mixture.h"

#include "core/special.h"

namespace saltus::taxo {

Vector taxon_log_odds(const Vector& score, Vector taxon, const Vector& weights) {
  const double prior = logit(taxon.dot(weights) / weights.sum());
  const auto mean_of = [&](const Vector& members) {
    const Vector own = weights.cwiseProduct(members).array() + 1e-12;
    return own.dot(score) / own.sum();
  };
  Vector line = Vector::Zero(2);
  for (int step = 0; step < 500; ++step) {
    const double high = mean_of(taxon);
    const double low = mean_of(1 - taxon.array());
    const Vector squares = taxon.array() * (score.array() - high).square() +
                           (1 - taxon.array()) * (score.array() - low).square();
    const double slope = (high - low) / std::max(squares.dot(weights) / weights.sum(), 1e-6);
    const Vector before = line;
    line << prior - slope * (high + low) / 2, slope;
    if ((line - before).cwiseAbs().maxCoeff() < 1e-7) break;
    taxon = score.unaryExpr([&](double x) { return logistic(line[0] + slope * x); });
  }
  return line;
}

}  // namespace saltus::taxo
