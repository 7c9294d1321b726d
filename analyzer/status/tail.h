/* What the last events of each rank show: the call that it is in, and what it has left unfinished.
 * Only the ends of a long trace are read, so that the time does not grow with the run. */
#ifndef VT_ANALYZER_STATUS_TAIL_H
#define VT_ANALYZER_STATUS_TAIL_H

#include "analyzer/model/operation.h"

/* An operation that has not ended. */
struct tail_operation {
    enum stf_kind kind; /* 0 once it has ended */
    uint32_t comm;
    int32_t peer, pattern;
    int64_t tag; /* of a collective, its number; -1 for a start of a persistent one */
    int64_t flags;
    int64_t call_start;
    uint64_t number;
    size_t depth;
};

typedef VT_ARRAY(struct tail_operation) tail_operations;

enum {
    TAIL_COLLECTIVES = 16
};

/* A rank's collectives on one communicator. */
struct tail_collectives {
    int64_t count;
    struct tail_collective {
        int64_t number;
        int32_t pattern, root;
    } latest[TAIL_COLLECTIVES]; /* by their number modulo the size */
};

struct tail {
    enum tail_place {
        TAIL_UNKNOWN,
        TAIL_AFTER, /* outside MPI; the call is its last one */
        TAIL_POLLING,
        TAIL_INSIDE
    } place;
    const struct thread *thread; /* that `place` is about; or NULL */
    uint32_t function, site;
    int64_t since;      /* it has been in that place */
    int64_t last_event; /* of any thread */
    bool finalizes;     /* it is inside MPI_Finalize, perhaps in a further call */
    bool polls_eagerly; /* a good part of its time has been inside the polls */
    uint32_t waiting_threads;
    bool is_whole; /* all that the rank did has been read */

    int64_t first_progress, progress; /* when an operation first and last began or ended; or -1 */
    int64_t longest_pause;            /* between two such moments */
    int64_t largest_transfer;         /* bytes */
    uint64_t operations, earlier_operations; /* in all, and before `window` */

    tail_operations open;
    struct vt_map collectives; /* by communicator */
};

/* One for each rank. `now` is the time of the newest news; `window` is a time before it. */
struct tail *tails_read(struct trace *trace, bool whole, int64_t window, int64_t now);
void tails_free(const struct trace *trace, struct tail *tails);

#endif
