/* What `veritrace diverge` finds in the traces of a page. */
#ifndef VT_VIEWER_DIVERGENCES_H
#define VT_VIEWER_DIVERGENCES_H

#include "analyzer/model/trace.h"

/* Whether divergences_find() has anything to do. `ignored` ends with NULL. */
bool divergences_wanted(struct trace *const *traces, size_t count, const char *const *ignored);

/* Compares the first two traces, and searches each of them for NaNs. This process must be able to
 * read all their threads, and nobody else may use them meanwhile. Returns an array of Divergence
 * (viewer/web/types.js) as JSON, for the caller to free. */
char *divergences_find(struct trace *const *traces, size_t count, const char *const *ignored);

#endif
