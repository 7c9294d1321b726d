/* The progress engine. Every blocking call of the checker waits here, and so keeps answering other
 * ranks and looking for deadlocks. checker/checks/deadlock/ implements it. */
#ifndef VT_CHECKER_ENGINE_PROGRESS_PROGRESS_H
#define VT_CHECKER_ENGINE_PROGRESS_PROGRESS_H

#include "checker/engine/family.h"

/* Start it first, so that it finishes last. Its finish() delivers all control messages and then
 * closes the channel. */
extern const struct checker_family checker_progress_family;

/* Control messages: private, of any size, and in order between any two ranks. */

enum checker_topic {
    CHECKER_TOPIC_JOB,        /* the end of the job */
    CHECKER_TOPIC_REPORT,     /* merging reports */
    CHECKER_TOPIC_SHORTAGE,   /* out of memory; the topics after it are dropped from then on */
    CHECKER_TOPIC_COLLECTIVE, /* this one and the next: checker/checks/collective/ */
    CHECKER_TOPIC_NOTE,
    CHECKER_TOPIC_HEADER, /* this one and the next five: checker/checks/p2p/ */
    CHECKER_TOPIC_SIGNATURE,
    CHECKER_TOPIC_STACK,
    CHECKER_TOPIC_CHECKSUM,
    CHECKER_TOPIC_RECEIPT,
    CHECKER_TOPIC_CANCEL,
    CHECKER_TOPIC_QUESTION, /* this one and the next two: checker/checks/deadlock/ */
    CHECKER_TOPIC_ANSWER,
    CHECKER_TOPIC_ARRIVAL,
    CHECKER_TOPIC_CLOCK, /* this one and the next: checker/facts/order/ */
    CHECKER_TOPIC_ACCESSES,
    CHECKER_TOPIC_EPOCH, /* this one and the next two: checker/checks/rma/ */
    CHECKER_TOPIC_REACH,
    CHECKER_TOPIC_WRITING,
    CHECKER_TOPIC_REPLAY, /* this one and the next: checker/checks/potential/ */
    CHECKER_TOPIC_CYCLE,
    CHECKER_TOPIC_COUNT
};

/* Runs inside a poll, with the engine's lock held: it may send, but must neither wait nor emit a
 * report. `bytes` is aligned to 8 and lasts until it returns. `source` is a world rank. */
typedef void checker_listener(int source, const void *bytes, size_t size);

void checker_control_listen(enum checker_topic topic, checker_listener *listener);

/* Copies the bytes, and never blocks for more than a moment. Does nothing while the channel is
 * closed. */
void checker_control_send(int rank, enum checker_topic topic, const void *bytes, size_t size);

/* Hands the control messages that have arrived to their listeners. Never blocks. */
void checker_control_poll(void);

/* Collective over the world: returns once all that any rank sent before has been delivered. */
void checker_control_flush(void);

/* The private copy of MPI_COMM_WORLD, with MPI_ERRORS_RETURN. Control messages use tag 0; other
 * tags and collectives are free for use. */
MPI_Comm checker_control_comm(void);

/* Meetings: how the wait-for graph sees collectives. */

/* Where the same ranks meet again and again: a communicator, a persistent collective, a window. */
struct checker_sync_counter {
    uint64_t identity;        /* the same on all members */
    _Atomic uint64_t entered; /* how many meetings this rank has entered: the owner counts */
    struct checker_sync_counter *next, **link;
};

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

/* Polls until `done(context)`, which runs with no lock held. `meeting` may be NULL. Does not return
 * from a deadlock, and returns early once checker_job.unchecked is set. */
void checker_progress_wait(const struct pmpi_call *call, const struct checker_meeting *meeting,
                           bool (*done)(void *context), void *context);

#endif
