/* A thread's profile, in bounded space. It goes into the definitions stream now and then, so that a
 * job that is killed keeps most of it, and whenever the process notes an end. */
#ifndef VT_COLLECTOR_CORE_EVENTS_STATISTICS_H
#define VT_COLLECTOR_CORE_EVENTS_STATISTICS_H

#include "stf/statistics.h"
#include "util/map.h"

struct vt_statistics_row;

/* Set `stream` and zero the rest. Only its thread adds to it. */
struct vt_statistics {
    uint32_t stream;
    struct vt_map calls, traffic;
    struct vt_statistics_row *user_code;
    uint64_t started, snapshot_after;
};

/* One call so far. Times are ticks. */
struct vt_tally {
    uint32_t function;
    uint64_t start, self;
    struct vt_statistics_row *operation; /* the traffic of its first one, or NULL */
    int64_t bytes;                       /* of that operation */
};

/* Takes any untimed record. `call` is the innermost one, or NULL. */
void vt_statistics_add_record(struct vt_statistics *statistics, struct vt_tally *call,
                              enum stf_kind kind, const int64_t *fields);

/* A `recursive` call adds nothing to the total, which the outer one covers. */
void vt_statistics_add_call(struct vt_statistics *statistics, const struct vt_tally *call,
                            uint64_t now, bool recursive);
void vt_statistics_add_user_code(struct vt_statistics *statistics, uint64_t ticks);

/* Writes what has changed in the profiles of all threads. */
void vt_statistics_write(void);

#endif
