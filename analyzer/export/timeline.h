/* Lays a thread's events out as other tools draw them: on rows, where everything nests.
 *
 * Calls go on the thread's own row, and so do ranges whose lane never crosses anything. Other
 * ranges take further rows. Runs of polls become calls. A record that only describes the one before
 * it becomes details of that one. Kinds without a form of their own become instants. */
#ifndef VT_ANALYZER_EXPORT_TIMELINE_H
#define VT_ANALYZER_EXPORT_TIMELINE_H

#include "analyzer/export/fields.h"
#include "analyzer/model/cursor.h"

struct row {
    const struct thread *thread;
    uint32_t number; /* 0 for the thread's own */
    void *user;      /* starts as NULL */

    /* Private. */
    size_t depth;
};

enum timeline_event_type {
    TIMELINE_BEGIN,
    TIMELINE_END,
    TIMELINE_INSTANT
};

struct timeline_event {
    enum timeline_event_type type;
    struct row *row;
    int64_t time;
    const char *kind;        /* of an instant: the record's name */
    uint32_t function, site; /* 0 if an instant has none */
    int64_t launch;          /* links GPU work with its launch, or 0 */
    VT_ARRAY(struct detail) details;
};

struct timeline_sink {
    void *context;
    void (*draw)(void *context, const struct timeline_event *drawn);
};

/* A run of more than `most_polls` polls becomes one call, with their number as a detail. */
struct timeline *timeline_open(struct trace *trace, int64_t most_polls, struct timeline_sink sink);

/* Draws an event, perhaps later. Returns false for those that it leaves to the caller: operations,
 * their ends and bookkeeping, COUNT and OVERHEAD. */
bool timeline_feed(struct timeline *timeline, const struct thread *thread,
                   const struct event *event);

/* Adds an event's fields to the call that has just begun, or else draws them as an instant. */
void timeline_describe(struct timeline *timeline, const struct thread *thread,
                       const struct event *event);

/* Draws what is held back of a thread, whose next event is at `time`. Returns its own row. */
struct row *timeline_flush(struct timeline *timeline, const struct thread *thread, int64_t time);

/* For the caller to free. */
char *timeline_row_name(const struct row *row);

void timeline_close(struct timeline *timeline);

#endif
