/* Finds where a NaN or an infinity began. */
#ifndef VT_ANALYZER_DIVERGE_NOT_FINITE_H
#define VT_ANALYZER_DIVERGE_NOT_FINITE_H

#include "analyzer/diverge/divergence.h"

/* As divergence_compare(). The sentinels that it passes over are named in a note. */
bool not_finite_find(struct trace *trace, const char *const *ignored, struct divergence *result,
                     char **error);

#endif
