/* Counters: named values that change over time. Everything here is thread-safe and keeps errno.
 * Call vt_collector_start() first. */
#ifndef VT_COLLECTOR_CORE_EVENTS_COUNTERS_H
#define VT_COLLECTOR_CORE_EVENTS_COUNTERS_H

#include "collector/core/events/record.h"

enum {
    VT_COUNTER_VALUE_SIZE = 8
};

/* How a value is handed in. */
enum vt_counter_format {
    VT_COUNTER_INT64,
    VT_COUNTER_DOUBLE,
    VT_COUNTER_WORDS /* an integer as two 32-bit words, the high one first */
};

/* Any text but `name` may be NULL. */
struct vt_counter {
    const char *class_name, *name, *unit;
    enum vt_counter_format format;
    enum stf_counter_display display;
    enum stf_counter_validity validity;
    enum stf_counter_target target;
    const char *scope; /* the name of the group, or the path of the NVTX scope */
};

/* Returns an id from 1 up, the same for the same description; 0 if there are too many. A counter
 * that a COUNTER rule switches off gets an id too, and its values are dropped. */
int vt_counter_define(const struct vt_counter *counter);

/* Records `count` values, each of VT_COUNTER_VALUE_SIZE bytes and of any alignment, at one time.
 * False, with nothing recorded, if an id is unknown. With `thread` NULL it only checks the ids. */
bool vt_counters_record(struct vt_thread *thread, int count, const int *ids, const void *values);

/* A recorder for values that belong to no thread of the program, such as those of a periodic task.
 * Its users take turns. NULL without memory, or if recording has stopped. */
struct vt_thread *vt_counters_new_track(const char *name);

/* Fills `ids` and `values` as for vt_counters_record(), and returns their number. */
typedef int vt_counter_callback(int *ids, void *values, void *custom);

/* From now on `callback` gives up to `most` values whenever the calling thread, whose recorder is
 * `thread`, samples. NULL ends that. False without memory. */
bool vt_counters_set_callback(struct vt_thread *thread, vt_counter_callback *callback, void *custom,
                              int most);

/* The counters of a source that every thread reads for itself. Both concern the calling thread. */
struct vt_thread_counters {
    void (*sample)(struct vt_thread *thread);
    void (*end_thread)(void); /* after its last sample */
};

/* For the `prepare` of one source. */
void vt_counters_add_to_threads(const struct vt_thread_counters *counters);

/* Samples the calling thread's counters now: its callback's and those that COUNTER asks for. */
void vt_counters_sample(struct vt_thread *thread);

/* For the calling thread, as it gets its recorder and gives it up. */
void vt_counters_begin_thread(struct vt_thread *thread);
void vt_counters_end_thread(struct vt_thread *thread);

/* Whether the COUNTER pattern has matched in a call of the next function. */
bool vt_counter_rule_has_matched(const char *pattern);

/* What the last COUNTER rule says that matches the name or "class:name". */
bool vt_counter_is_wanted(const char *class_name, const char *name, bool fallback);

#endif
