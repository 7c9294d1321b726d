/* LOCAL:EXIT:SIGNAL */
#ifndef VT_CHECKER_JOB_SIGNALS_H
#define VT_CHECKER_JOB_SIGNALS_H

#include "checker/family.h"

extern const struct checker_family checker_signals_family;

#endif
