/* Stands between collector/core/events/record.h and a thread's stream once anything is to be left
 * out or counted. Until then it costs nothing: it lives on the path that a full block takes.
 * Callers record as always, and need not know whether it is there. */
#ifndef VT_COLLECTOR_CORE_EVENTS_FILTER_H
#define VT_COLLECTOR_CORE_EVENTS_FILTER_H

#include "config/rules.h"
#include "stf/records.h"

#include <stdbool.h>
#include <stdint.h>

struct vt_thread;

/* From now on every thread gets a filter at its next record. */
void vt_filter_start(void);

/* Whether it has done so in this process by now. */
bool vt_filter_leaves_out_events(void);

/* Leaves `thread` without one if there is no memory. */
void vt_filter_attach(struct vt_thread *thread);

/* Empties the calling thread's stream, if none of it has been flushed. For a process that learns
 * only with its rank that it should not record. */
void vt_filter_take_back(void);

/* Notes in the calling thread's stream that it has been paused or resumed. */
void vt_filter_follow_state(void);

/* As a thread ends: puts what it has open into the statistics. `thread` may be NULL. */
void vt_filter_settle(struct vt_thread *thread);

/* The rest is for threads that have a filter. They mirror the functions of
 * collector/core/events/record.h. */
void vt_filter_enter(struct vt_thread *thread, uint32_t function, const void *caller,
                     struct vt_levels levels, uint64_t ticks);
void vt_filter_push(struct vt_thread *thread, uint32_t function, const void *caller, uint32_t lane,
                    uint32_t colour);
void vt_filter_record(struct vt_thread *thread, enum stf_kind kind, uint64_t ticks,
                      const int64_t *fields);

/* Returns whether the poll is recorded, and then its site. */
bool vt_filter_poll_begin(struct vt_thread *thread, uint32_t function, const void *caller,
                          struct vt_levels levels, uint32_t *site);
void vt_filter_poll_end(struct vt_thread *thread);

#endif
