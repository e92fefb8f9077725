#ifndef SALTUS_SALTUS_CORRECTION_H
#define SALTUS_SALTUS_CORRECTION_H

#include "saltus/estimate.h"

// Importance sampling corrects what expectation propagation (EP) has found.
namespace saltus::stages {

// Moves the best of the `modes` of EP's likelihood to that of the sampled one, and sets the
// log-likelihood there, with its error.
void correct_modes(const Problem& problem, Modes& modes, Runner& runner);

// EP's `hessian` where EP is nearly right about the estimate `x`, and otherwise the sampled one.
Matrix corrected_hessian(const Problem& problem, const Vector& x, Matrix hessian, Runner& runner);

// The mean, over the columns of `x`, of the sampled log posterior's gradient less EP's.
Vector gradient_correction(const Problem& problem, const Matrix& x, Runner& runner);

// By cell: the mean over some of the `draws` of the sampled log-likelihood less EP's.
Vector cell_corrections(const Problem& problem, const std::vector<Parameters>& draws,
                        Runner& runner);

}  // namespace saltus::stages

#endif
