#ifndef SALTUS_MIRT_GRAM_H
#define SALTUS_MIRT_GRAM_H

#include "core/linalg.h"
#include "core/parallel.h"

namespace saltus::mirt {

// X'X. Unlike crossprod() it is threaded, interruptible, uses AVX2 and computes one triangle.
Matrix gram(const Matrix& x, Runner& runner);

// L^-1 X, where LL' = covariance; empty if that is not positive definite. Also threaded and
// interruptible, for matrices with thousands of rows.
Matrix whiten(const Matrix& covariance, const Matrix& x, Runner& runner);

}  // namespace saltus::mirt

#endif
