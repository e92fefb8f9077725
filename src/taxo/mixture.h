#ifndef SALTUS_TAXO_MIXTURE_H
#define SALTUS_TAXO_MIXTURE_H

#include "core/linalg.h"

namespace saltus::taxo {

// The intercept and slope of the taxon's log odds in a mixture of two normals with one variance, by
// EM from the 0/1 groups in `taxon`, whose base rate stays.
Vector taxon_log_odds(const Vector& score, Vector taxon, const Vector& weights);

}  // namespace saltus::taxo

#endif
