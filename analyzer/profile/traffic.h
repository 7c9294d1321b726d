/* Sums up messages, collectives, one-sided transfers or MPI-IO. What was cancelled or failed does
 * not count. */
#ifndef VT_ANALYZER_PROFILE_TRAFFIC_H
#define VT_ANALYZER_PROFILE_TRAFFIC_H

#include "analyzer/model/selection.h"

/* What keeps rows apart, besides the parties. Fields that do not are 0. */
enum traffic_split {
    SPLIT_TYPE = 1,  /* `function` of a collective; `type` of a transfer or of IO */
    SPLIT_SCOPE = 2, /* `comm`, and `object` for a window or file */
    SPLIT_TAG = 4,
    SPLIT_SITE = 8, /* of the call that starts it */
    SPLIT_SIZE = 16
};

struct traffic_query {
    enum stf_kind kind; /* SEND, COLLECTIVE, RMA or IO */
    enum process_grouping grouping;
    unsigned split;
};

/* A message lasts from the start of its send to the end of its receive; any other operation from
 * its start to its end. */
struct traffic_row {
    struct party from, to; /* `to` for messages and transfers only */
    uint32_t function, comm, object, site;
    int32_t type;
    int64_t tag;
    int64_t smallest_size, largest_size; /* of the class: 0, 1, 2-3, 4-7, ... */

    int64_t count;
    struct extent {
        int64_t total, least, most;
    } bytes, sent, received, time; /* `bytes` is operation_payload() */
    int64_t longest_at;            /* the start of the longest; of equal ones, the first */
    double slowest, fastest;       /* bytes a second, among those that took time; else 0 */
};

typedef VT_ARRAY(struct traffic_row) traffic_rows;

/* A message is selected if either of its ranks is. Rows are ordered by their parties and size
 * class, then by falling time. The whole team calls it. The caller frees the items. */
traffic_rows traffic_compute(struct trace *trace, const struct selection *selection,
                             struct traffic_query query);

#endif
