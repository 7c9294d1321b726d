/* A thread's profile, in bounded space. It goes into the definitions stream now and then, so that a
 * job that is killed keeps most of it, and whenever the process notes an end. */
#ifndef VT_COLLECTOR_FILTER_STATISTICS_H
#define VT_COLLECTOR_FILTER_STATISTICS_H

#include "stf/records.h"

#include <stdbool.h>
#include <stdint.h>

/* A NULL pointer is an empty one. Only its thread adds to it. */
struct vt_statistics;

/* One call so far. Times are ticks. */
struct vt_tally {
    uint32_t function;
    uint32_t record; /* the kind of its first SEND, COLLECTIVE or IO, or 0 */
    uint32_t comm;
    int32_t peer;
    int64_t bytes;
    uint64_t start, self;
};

/* `call` is the innermost one, or NULL. */
void vt_statistics_add_record(struct vt_statistics **statistics, struct vt_tally *call,
                              enum stf_kind kind, const int64_t *fields);

/* A `recursive` call adds nothing to the total, which the outer one covers. */
void vt_statistics_add_call(struct vt_statistics **statistics, const struct vt_tally *call,
                            uint64_t now, bool recursive);
void vt_statistics_add_user_code(struct vt_statistics **statistics, uint64_t ticks);

/* Writes what has changed in the profiles of all threads. */
void vt_statistics_write(void);

#endif
