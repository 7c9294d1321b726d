/* The MPIX calls after which ranks or threads work together in ways that the checker cannot see. */
#ifndef VT_CHECKER_EXTENSIONS_H
#define VT_CHECKER_EXTENSIONS_H

#include "checker/engine/family.h"

extern const struct checker_family checker_extensions_family;

#endif
