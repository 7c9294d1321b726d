/* The wait-for graph, from the operations that each rank has left unfinished. */
#ifndef VT_ANALYZER_STATUS_NEEDS_H
#define VT_ANALYZER_STATUS_NEEDS_H

#include "analyzer/status/status.h"

/* Sets the needs of the ranks that wait. Those that have done so since before `long_ago` get their
 * messages counted, to tell which have been sent, if the tails are whole. */
void needs_find(struct trace *trace, struct status *status, int64_t long_ago);

#endif
