/* Meetings: how the wait-for graph sees collectives. */
#ifndef VT_CHECKER_ENGINE_PROGRESS_MEETING_H
#define VT_CHECKER_ENGINE_PROGRESS_MEETING_H

#include "checker/engine/handles/comm.h"

/* Where the same ranks meet again and again: a communicator, a persistent collective, a window. */
struct checker_sync_counter {
    uint64_t identity;        /* the same on all members */
    _Atomic uint64_t entered; /* how many meetings this rank has entered: the owner counts */
    struct checker_sync_counter *next, **link;
};

/* Those that are open. Hold the engine's lock. */
extern struct checker_sync_counter *checker_sync_counters;

/* Open it as soon as it exists: nobody is taken to wait for a rank that has not. The struct must
 * stay in place until it is closed. */
void checker_sync_counter_open(struct checker_sync_counter *counter, uint64_t identity);
void checker_sync_counter_close(struct checker_sync_counter *counter);

/* Whom the operation itself cannot do without. To wait for others is only a potential deadlock. */
enum {
    CHECKER_NEEDS_ALL = -1,   /* a barrier, an allreduce, the root of a gather, MPI_Finalize */
    CHECKER_NEEDS_NOBODY = -2 /* the root of a broadcast, MPI_Comm_free */
};

/* A wait that cannot end before all members, of both groups, have entered the same meeting. */
struct checker_meeting {
    struct checker_comm *comm; /* its members; NULL if there is nothing to say about the wait */
    uint64_t counter;          /* the counter's identity */
    uint64_t number;           /* `entered`, once this meeting has been counted */
    int needs;                 /* one of the above, or a world rank: the root of a broadcast */
};

#endif
