/* What a thread did, in the form in which shares read it. Steps lie one after the other in memory,
 * and hold no pointer until a share has made operations of them. */
#ifndef VT_ANALYZER_REPLAY_SHARES_STEP_H
#define VT_ANALYZER_REPLAY_SHARES_STEP_H

#include "analyzer/model/event.h"
#include "analyzer/model/operation.h"

/* The nonsense of a damaged trace is cut off here, so that sums of a few times cannot overflow. */
#define LATEST_TIME (INT64_C(1) << 61)

/* Each timed event is one step, of a kind up to STEP_OTHER, or the `edge` of one. */
enum step_kind {
    STEP_ENTER, /* an MPI call */
    STEP_LEAVE, /* `detail` is an enum item_end; a word, if any, is the MPI call around it */
    STEP_OPEN,  /* any other call, or a range; the word is the innermost of those from now on */
    STEP_CLOSE, /* the same, with `detail` as for STEP_LEAVE. For a range both have STEP_RANGE. */
    STEP_POLLS, /* the words are the record's values */
    STEP_OVERHEAD, /* likewise */
    STEP_GAP,
    STEP_OTHER,

    /* The word of these is an operation. */
    STEP_START,
    STEP_FINISH, /* before the step that ends its call, and with that one's time */
    STEP_TAKE,   /* a matched probe returns, and has taken the message of this receive */

    /* Only in batches. */
    STEP_RECORD, /* of the kind `detail`, for the matching; the words are its keys and values */
    STEP_END
};

enum {
    STEP_RANGE = 128
};

/* A STEP_START can stand for the STEP_ENTER before it too, and a STEP_FINISH for the STEP_LEAVE
 * after it, if that is an outermost MPI call that returns. Steps of those two kinds always have an
 * edge. */
enum step_edge {
    EDGE_NONE,
    EDGE_ENTER,
    EDGE_LEAVE
};

struct step {
    int64_t time;
    uint32_t function, site;
    uint32_t thread; /* a position in trace->threads */
    uint8_t kind, edge, detail, count;
    union {
        int64_t number;
        struct {
            uint32_t function, site;
        } code;
        struct shared_operation *operation;
    } words[];
};

VT_INLINE size_t step_size(const struct step *step)
{
    return sizeof *step + step->count * sizeof *step->words;
}

VT_INLINE const struct step *step_after(const struct step *step)
{
    return (const struct step *)(step->words + step->count);
}

/* Whether it ends an MPI call that is inside another. */
VT_INLINE bool step_is_inner_leave(const struct step *step)
{
    return step->kind == STEP_LEAVE && step->count > 0;
}

/* Appends a step, whose words are then still to be filled in. Field by field: to fill a struct and
 * then copy it would stall the processor. */
VT_INLINE struct step *step_add(vt_bytes *steps, const struct step *head)
{
    size_t size = step_size(head);
    struct step *step;
    if (VT_LIKELY(steps->count + size <= steps->capacity)) {
        step = (struct step *)(steps->items + steps->count);
        steps->count += size;
    } else {
        step = vt_bytes_extend(steps, size);
    }
    step->time = head->time;
    step->function = head->function;
    step->site = head->site;
    step->thread = head->thread;
    step->kind = head->kind;
    step->edge = head->edge;
    step->detail = head->detail;
    step->count = head->count;
    return step;
}

#endif
