/* The portion of a trace that a replay reads: some of the ranks, each thread after its lead-in. It
 * tells which partners and members lie outside, so that the rest matches as in the whole trace. */
#ifndef VT_ANALYZER_REPLAY_PORTION_H
#define VT_ANALYZER_REPLAY_PORTION_H

#include "analyzer/model/operation.h"
#include "analyzer/replay/lead_in.h"

/* A rank has passed so many collectives of a sequence in its lead-in. */
struct passed_collectives {
    uint64_t sequence, count;
    uint32_t rank;
};

struct portion {
    const struct trace *trace;
    bool *ranks;     /* that are read; NULL for all */
    bool is_partial; /* else it is the whole trace */

    /* Private. */
    struct lead_in *lead_ins; /* of this process's threads, or NULL */
    struct vt_map widows;  /* by channel and kind: the first so many have their partners outside */
    struct vt_map numbers; /* by sequence and rank: 1 + the first */
    VT_ARRAY(struct passed_collectives) passed; /* by sequence and count */
    uint32_t *unread_members;                   /* by communicator, or NULL */
};

/* The whole team calls it. All that `ranks` do from `start` on is in the portion; NULL stands for
 * all ranks. */
struct portion portion_find(struct trace *trace, const bool *ranks, int64_t start);
void portion_release(struct portion *portion);

/* For a cursor that has not moved yet. Returns the lead-in that it skips, or NULL. */
const struct lead_in *portion_narrow(const struct portion *portion, struct cursor *cursor);

/* Returns the first of the next `count` numbers of a sequence. The replay keeps `numbers`, which
 * has 1 + the next number of each. */
uint64_t portion_take_numbers(const struct portion *portion, struct vt_map *numbers, uint64_t key,
                              uint64_t count);

/* Events of the rank are missing here, and with them most likely the receives that were due. */
void portion_note_gap(struct vt_map *numbers, uint32_t rank);

/* Whether a message's other end is outside. Call it once for each send and receive that has a
 * channel, in their order. */
bool portion_lacks_partner(const struct portion *portion, struct vt_map *numbers,
                           const struct operation *operation);

/* How many members the portion has of that collective. */
uint32_t portion_members(const struct portion *portion, uint32_t comm, uint64_t sequence,
                         uint64_t number);

#endif
