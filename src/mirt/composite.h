#ifndef SALTUS_MIRT_COMPOSITE_H
#define SALTUS_MIRT_COMPOSITE_H

#include <deque>
#include <functional>

#include "core/search.h"
#include "mirt/population.h"
#include "mirt/sample.h"

// Estimation of the models of population.h.
namespace saltus::mirt {

// A model with its data: a sample for each group, or one for all classes. Results by pattern list
// the samples' patterns one after another.
struct Composite {
  Population population;
  double pseudo;     // see grid.h
  bool rough;        // whether the log-likelihood need only be good enough to rank models
  double tolerance;  // for the log-likelihood, if it is sampled
  std::deque<Data> data;
  std::deque<Sample> samples;

  // The part of the folded parameters that belongs to sample g.
  template <typename V>
  auto part(V& raw, std::size_t g) const {
    return raw.segment(g * population.layout.size(), population.layout.size());
  }
  // Sampling is the quicker from three traits on, but serves groups of plain items alone.
  bool on_grid() const {
    const Layout& layout = population.layout;
    return population.traits < 3 || layout.tilted() || layout.bent ||
           std::any_of(population.items.begin(), population.items.end(),
                       [](const Item& item) { return item.kind >= Kind::kNominal; });
  }
  int n_patterns() const {
    int count = 0;
    for (const Data& own : data) count += own.n_patterns();
    return count;
  }
};

// start(i) gives the values of the i-th start, and is called on the main thread.
Peaks find_peaks(const Composite& model, const std::function<Matrix(int)>& start, SearchPlan plan,
                 Runner& runner);

// Each pattern's log-likelihood, and the integration `error` of their weighted sum. With
// `posteriors`, also each pattern's class probabilities, and its traits' means and mean squares.
struct Patterns {
  Vector log_likelihood;
  double error = 0;
  Matrix posteriors;
};
Patterns describe_patterns(const Composite& model, const Matrix& values, bool posteriors,
                           Runner& runner);

// Minus the Hessian of the penalised log-likelihood.
Matrix observed_information(const Composite& model, const Vector& x, Runner& runner);

// Patterns x coordinates: the gradient of each pattern's log-likelihood.
Matrix pattern_scores(const Composite& model, const Vector& x, Runner& runner);

// Adds to `to`, patterns x coordinates, the scores that group g's patterns have in its folded
// parameters, one pattern to a column.
void carry_scores(const Composite& model, const Population::Folded& folded, const Vector& x, int g,
                  const Matrix& scores, Eigen::Ref<Matrix> to);

// The same, and one climb, for models that are not on_grid(). They have groups at most.
namespace sampled {
Peak climb(const Composite& model, const Vector& start, Runner& runner);
Patterns describe_patterns(const Composite& model, const Matrix& values, bool posteriors,
                           Runner& runner);
Matrix observed_information(const Composite& model, const Vector& x, Runner& runner);
Matrix pattern_scores(const Composite& model, const Vector& x, Runner& runner);
}  // namespace sampled

}  // namespace saltus::mirt

#endif
