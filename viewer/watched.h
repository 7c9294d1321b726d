/* The traces of a server. A job may still be writing them, and a rerun may replace them; they are
 * then opened again, while requests that are under way keep the earlier opening. */
#ifndef VT_VIEWER_WATCHED_H
#define VT_VIEWER_WATCHED_H

#include "viewer/traces.h"

struct opening {
    struct traces traces;
    int64_t generation;

    /* Private. */
    VT_ARRAY(struct file_stamp) stamps;
    size_t users;
    double opened_at;
};

struct watched {
    size_t count;
    const char *step_region;
    const char *const *ignored; /* as for divergences_find() */
    bool with_cache;
    struct trace *(*open)(const void *context, size_t position); /* NULL after printing why */
    const void *context;

    struct opening *current; /* private */
};

/* First these two, in this order. The replay gets a thread of its own. */
bool watched_open(struct watched *watched);
void watched_start_replay(struct watched *watched);

/* Opens the traces again if any has changed, or its job still runs. If that fails, the earlier
 * opening stays. */
void watched_refresh(struct watched *watched);

struct opening *watched_hold(struct watched *watched);
void watched_let_go(struct opening *opening);

/* For a process that ends during a replay. */
void watched_abandon(struct watched *watched);

/* A sentence for the caller to free, or NULL if the files are as they were. Unless `*replaced` is
 * set, what was opened can still be read. */
char *opening_describe_change(const struct opening *opening, bool *replaced);

#endif
