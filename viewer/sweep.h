/* One pass over a thread's events, which turns them into what the timelines draw. Time is charged
 * by analyzer/profile/charge.h, whose accounts are the states. */
#ifndef VT_VIEWER_SWEEP_H
#define VT_VIEWER_SWEEP_H

#include "analyzer/model/cursor.h"
#include "analyzer/model/filter.h"
#include "viewer/curve.h"
#include "viewer/states.h"
#include "viewer/strip.h"

enum span_form {
    SPAN_CALL,       /* or range */
    SPAN_UNFINISHED, /* it never returned */
    SPAN_LOST,       /* its end is lost */
    SPAN_CONTINUES,  /* beyond the grid */
    SPAN_ASIDE,      /* failed polls or overhead, which take `busy` of its time */
    SPAN_MARK,
    SPAN_GAP /* events are lost, or recording was paused; it has no state */
};

static inline enum span_form span_form_of(enum item_end end)
{
    return end == ITEM_RETURNED ? SPAN_CALL : end == ITEM_LOST ? SPAN_LOST : SPAN_UNFINISHED;
}

struct span {
    int64_t start, end;
    int64_t calls, busy;
    uint32_t state, function, site;
    uint8_t level; /* spans of one level do not overlap */
    uint8_t form;
};

/* A report of the checker. `check` and `text` are positions in trace->labels. */
struct alarm {
    int64_t time;
    uint32_t check, severity, text, site;
};

/* A state got `time` of this stretch. That is all of it, except among failed polls. */
struct piece {
    int64_t start, end, time;
    uint32_t state;
};

struct sweep_plan {
    struct states *states;
    const struct filter *filter;
    struct grid grid;
    size_t most_spans;
    bool with_pieces; /* where there are spans */
};

struct sketch {
    struct strip strip;
    bool has_spans;                /* false if there are more than `most_spans` */
    VT_ARRAY(struct span) spans;   /* by start */
    VT_ARRAY(struct piece) pieces; /* likewise */
    bool has_user_code;
    uint32_t levels;
    struct span unfinished; /* the call that it entered last and never left; else `function` is 0 */
    VT_ARRAY(struct curve) curves;
    VT_ARRAY(struct alarm) alarms; /* the first few */
};

struct sketch sweep_run(struct cursor *cursor, const struct sweep_plan *plan);
void sketch_release(struct sketch *sketch);

#endif
