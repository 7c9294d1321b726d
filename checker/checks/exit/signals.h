/* LOCAL:EXIT:SIGNAL */
#ifndef VT_CHECKER_CHECKS_EXIT_SIGNALS_H
#define VT_CHECKER_CHECKS_EXIT_SIGNALS_H

#include "checker/engine/family.h"

extern const struct checker_family checker_signals_family;

#endif
