/* Counters by process, and their growth by function. Values are long doubles, which hold both a
 * 64-bit integer and a double exactly. */
#ifndef VT_ANALYZER_PROFILE_COUNTERS_H
#define VT_ANALYZER_PROFILE_COUNTERS_H

#include "analyzer/model/event.h"
#include "analyzer/model/selection.h"

/* Of a COUNT event. */
long double counters_value(const struct trace *trace, const struct event *event);

struct counter_row {
    struct party party;
    uint32_t counter;
    uint32_t function; /* 0 unless by function */

    /* By process. */
    int64_t samples, last_time;
    long double least, most, sum, last;

    /* Growth, of a counter that accumulates. By function, `self` leaves out the callees. */
    long double self, total;
};

typedef VT_ARRAY(struct counter_row) counter_rows;

/* The caller frees the items. Rows are ordered by party and by the counter's name, then by falling
 * `self`. Only counters that accumulate have rows by function: what one has grown by since its
 * last sample goes to the functions that are open at this one. */
counter_rows counters_compute(struct trace *trace, const struct selection *selection,
                              enum process_grouping processes, bool by_function);

#endif
