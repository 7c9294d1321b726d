/* The part of a trace that an analysis looks at, and how it groups processes. */
#ifndef VT_ANALYZER_MODEL_SELECTION_H
#define VT_ANALYZER_MODEL_SELECTION_H

#include "analyzer/model/filter.h"
#include "analyzer/model/operation.h"

#include <sys/param.h>

/* Time counts as far as it lies in the interval. A call, message or other operation counts if it
 * starts there. */
struct selection {
    int64_t start, end;          /* `end` is outside */
    const bool *ranks;           /* by rank; NULL for all */
    const struct filter *filter; /* or NULL */
    const char *step_region; /* whose instances are the steps; NULL for those of the main loop */
};

#define SELECTION_ALL ((struct selection){.start = 0, .end = INT64_MAX})

/* These read what a user types. The caller frees `*error`, which goes on from the name of the flag
 * or field: "takes a time such as ...". */
bool selection_parse_time(const char *text, int64_t *time, char **error);
/* "0-3,8" or the name of a group. Returns a flag for each rank, for the caller to free. */
bool *selection_parse_ranks(const struct trace *trace, const char *list, char **error);

static inline int64_t selection_clamp(const struct selection *selection, int64_t time)
{
    return MIN(MAX(time, selection->start), selection->end);
}

static inline bool selection_has_time(const struct selection *selection, int64_t time)
{
    return time >= selection->start && time < selection->end;
}

/* The part of `amount`, spread over `span` from `start` on, that lies in the interval. */
static inline int64_t selection_share(const struct selection *selection, int64_t amount,
                                      int64_t start, int64_t span)
{
    int64_t inside = selection_clamp(selection, start + span) - selection_clamp(selection, start);
    if (inside == span)
        return span > 0 || selection_has_time(selection, start) ? amount : 0;
    return time_scale(amount, (double)inside / (double)span);
}

static inline bool selection_has_rank(const struct selection *selection, int64_t rank)
{
    return selection->ranks == NULL || (rank >= 0 && selection->ranks[rank]);
}

/* These two ask the filter alone. */
bool selection_shows_call(const struct selection *selection, const struct trace *trace,
                          uint32_t rank, uint32_t function, int64_t start);
bool selection_shows_operation(const struct selection *selection, const struct trace *trace,
                               const struct operation *operation);

enum process_grouping {
    BY_JOB,
    BY_NODE,
    BY_RANK,
    BY_THREAD
};

/* A group of processes or threads, named by its first member. */
struct party {
    int32_t rank;
    uint32_t thread;
};

static inline struct party selection_party(const struct trace *trace,
                                           enum process_grouping grouping, int32_t rank,
                                           uint32_t thread)
{
    if (grouping == BY_JOB)
        return (struct party){0};
    if (grouping == BY_NODE && rank >= 0)
        rank = (int32_t)trace->processes.items[rank].node;
    return (struct party){rank, grouping == BY_THREAD ? thread : 0};
}

/* Equal for equal parties, and ordered as they are. */
static inline int64_t selection_party_key(struct party party)
{
    return (int64_t)party.rank * ((int64_t)1 << 32) + party.thread;
}

#endif
