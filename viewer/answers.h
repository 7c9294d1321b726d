/* What the page can ask about a trace. Each answer is one JSON value, put under `key`;
 * viewer/web/types.js describes them. All are thread-safe. */
#ifndef VT_VIEWER_ANSWERS_H
#define VT_VIEWER_ANSWERS_H

#include "analyzer/profile/profile.h"
#include "analyzer/summary/compare.h"
#include "analyzer/summary/summary.h"
#include "util/json.h"
#include "viewer/traces.h"

/* Threads that are drawn as one. */
struct band {
    char level;     /* 'j' for the job, 'n' for a node, 'r' for a rank, 't' for a thread */
    uint32_t first; /* the node's lowest rank, the rank, or a position in trace->threads */
};

struct question {
    const struct traces *traces;
    struct model *model;
    struct model *other; /* the trace to compare it with, or NULL */
    struct selection selection;
    const struct selection *selections; /* the same, for each of the traces */
    const struct filter *tag;           /* marks what passes; or NULL */

    VT_ARRAY(struct band) bands;
    int64_t bins;
    size_t most_spans; /* of one band */
    bool with_pieces;  /* beside spans: how their time is charged, for the page to add up */
    size_t most_links;
    size_t most_rows;      /* of a table */
    uint64_t most_records; /* of a trace that is worth reading again for exact steps */
    bool thorough;         /* read every link, however long that takes */

    enum function_grouping functions;
    enum compared compared;
    bool with_waiting;   /* of a call tree */
    bool is_weak;        /* of scaling */
    bool only_user_code; /* of samples */
    const char *field, *text;
    int64_t thread, function, site, counter;
    int64_t context; /* lines of source on either side */
};

typedef void answer(struct vt_json *json, const char *key, const struct question *question);

answer answer_meta;       /* names, threads and the checker's reports */
answer answer_scene;      /* the bands, in bins or as spans */
answer answer_links;      /* messages, collectives and the critical path */
answer answer_links_from; /* the messages and collectives that `thread` starts in the interval */
answer answer_waits;      /* those of `thread`, or of all if that is -1 */
answer answer_check;      /* whether `text` is right for `field`, and what it stands for */
answer answer_counter;    /* the curves of `counter` */
answer answer_summary;    /* as `veritrace summary` */
answer answer_profile;    /* as `veritrace functions` */
answer answer_traffic;    /* as `veritrace messages` and `collectives` */
answer answer_samples;    /* as `veritrace samples` */
answer answer_compare;    /* as `veritrace compare` */
answer answer_scaling;    /* the same with more than two traces */
answer answer_iterations; /* as `veritrace iterations`, and for each rank */
answer answer_steps;      /* where the steps begin and end; needs no pass */
answer answer_machine;    /* the ranks' CPUs and memory */
answer answer_event;      /* the call of `function` on `thread` that starts with the interval */
answer answer_find;       /* the first call in the interval whose name holds `text` */
answer answer_source;     /* the lines around `site` */

void summary_put(struct vt_json *json, const char *key, struct model *model,
                 const struct selection *selection, const struct summary *summary);

/* The lines around one line of a file that the trace names. */
void source_put(struct vt_json *json, const char *key, const char *path, int64_t wanted,
                int64_t context);

/* The trace's notes, as an array. */
void notes_put(struct vt_json *json, struct trace *trace);

static inline bool selection_is_all(const struct selection *selection, const struct trace *trace)
{
    return selection->start <= 0 && selection->end > trace->duration && selection->ranks == NULL &&
           selection->filter == NULL;
}

/* Where drawing stops: at the end of the interval or of the trace. */
static inline int64_t question_end(const struct question *question)
{
    return MAX(MIN(question->selection.end, question->model->trace->duration + 1),
               question->selection.start + 1);
}

#endif
