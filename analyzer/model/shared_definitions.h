/* What the processes of a team tell each other of their ranks' definitions. Each then unifies them
 * in the order of the ranks, and so arrives at the ids that one process would have given.
 *
 * Most ranks name only functions and sites that an earlier rank has named. Such records give no id,
 * and only the process that reads the rank's events needs them, so they are left out. */
#ifndef VT_ANALYZER_MODEL_SHARED_DEFINITIONS_H
#define VT_ANALYZER_MODEL_SHARED_DEFINITIONS_H

#include "analyzer/model/trace.h"
#include "stf/reader.h"

struct shared_definitions {
    vt_bytes bytes;
    size_t position;
};

/* All processes call it. Free bytes.items afterwards. */
struct shared_definitions shared_definitions_exchange(const struct trace *trace);

/* The next record of `rank`, or NULL after its last. Ask for the ranks in their order. */
const struct stf_shape *shared_definitions_next(struct shared_definitions *shared, uint32_t rank);

#endif
