/* A trace, with all that is worked out once in order to answer the page's questions quickly. */
#ifndef VT_VIEWER_MODEL_H
#define VT_VIEWER_MODEL_H

#include "analyzer/iterations/main_loop.h"
#include "analyzer/waits/waits.h"
#include "viewer/excerpt.h"
#include "viewer/pyramid.h"

struct model {
    struct trace *trace;
    struct selection whole; /* all of it, and what its steps are */
    bool has_usage;
    struct states states;
    struct pyramid pyramid;

    /* Only for a report. Its sweeps use states of their own, until model_gather(). */
    struct excerpt *excerpt;
    struct states own_states;

    /* These are for readers only after model_await(). */
    struct link_file file;
    struct links operations, waits, path;
    char *summary;            /* of the whole trace, as JSON */
    struct waits whole_waits; /* only its rows */
    struct main_loop loop;

    /* Private. */
    char *cache_path, *provisional_path;
    bool complete;
    pthread_mutex_t lock;
    pthread_cond_t completed;
};

/* Reads the trace's cache, or else indexes the trace. That is enough to draw the threads. */
struct model *model_open(struct trace *trace, const char *step_region, bool with_cache);

/* The same for a report of that selection, with so many bins for each thread. The whole team calls
 * it, and then all else that reads the trace. Only process 0 gets the whole model. */
struct model *model_open_for_report(struct trace *trace, const struct selection *selection,
                                    int64_t bins);

/* The states for a sweep_plan. */
static inline struct states *model_sweep_states(struct model *model)
{
    return model->excerpt != NULL ? &model->own_states : &model->states;
}

/* After the sweeps of a pass, with a sketch for each thread. Returns whether this process has them
 * all. It has the strips of its own threads only. */
bool model_gather(struct model *model, struct sketch *sketches);

/* Replays the trace and writes the cache, unless there was one. Others may use the model meanwhile.
 */
void model_complete(struct model *model);

/* Returns once the model is complete. */
void model_await(struct model *model);

/* For a process that ends while model_complete() runs: removes the unfinished cache. */
void model_abandon(const struct model *model);

void model_close(struct model *model);

#endif
