/* One-sided communication: LOCAL:RMA:EPOCH, GLOBAL:RMA:OUT_OF_BOUNDS and GLOBAL:RMA:RACE, and what
 * the checks of memory, collectives and deadlocks need of windows. */
#ifndef VT_CHECKER_CHECKS_RMA_RMA_H
#define VT_CHECKER_CHECKS_RMA_RMA_H

#include "checker/engine/family.h"

extern const struct checker_family checker_rma_family;

#endif
