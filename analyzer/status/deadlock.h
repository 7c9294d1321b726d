/* Proves a deadlock from the wait-for graph. */
#ifndef VT_ANALYZER_STATUS_DEADLOCK_H
#define VT_ANALYZER_STATUS_DEADLOCK_H

#include "analyzer/status/status.h"

/* Looks for ranks that wait only for each other, and sets `cycle` if there are any. Returns whether
 * that is proved, and sets their `is_deadlocked`; else sets `doubt`. */
bool deadlock_find(struct status *status);

#endif
