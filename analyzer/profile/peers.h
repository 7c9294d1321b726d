/* Finds the ranks that must be read to match all messages of some ranks. */
#ifndef VT_ANALYZER_PROFILE_PEERS_H
#define VT_ANALYZER_PROFILE_PEERS_H

#include "analyzer/model/trace.h"

/* The whole team calls it. Returns `ranks` and all that send to them or receive from them, for the
 * caller to free. */
bool *peers_of(struct trace *trace, const bool *ranks);

#endif
