/* A trace, with all that is worked out once in order to answer the page's questions quickly. */
#ifndef VT_VIEWER_MODEL_H
#define VT_VIEWER_MODEL_H

#include "viewer/links.h"
#include "viewer/pyramid.h"

struct model {
    struct trace *trace;
    struct states states;
    struct pyramid pyramid;

    /* These are for readers only after model_await(). */
    struct link_file file;
    struct links operations, waits, path;
    char *summary; /* of the whole trace, as JSON */

    /* Private. */
    char *cache_path, *provisional_path;
    bool complete;
    pthread_mutex_t lock;
    pthread_cond_t completed;
};

/* Reads the trace's cache, or else indexes the trace. That is enough to draw the threads. */
struct model *model_open(struct trace *trace, bool with_cache);

/* Replays the trace and writes the cache, unless there was one. Others may use the model meanwhile.
 */
void model_complete(struct model *model);

/* Returns once the model is complete. */
void model_await(struct model *model);

/* For a process that ends while model_complete() runs: removes the unfinished cache. */
void model_abandon(const struct model *model);

void model_close(struct model *model);

#endif
