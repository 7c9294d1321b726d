/* Control messages: private, of any size, and in order between any two ranks. */
#ifndef VT_CHECKER_ENGINE_TRANSPORT_CONTROL_H
#define VT_CHECKER_ENGINE_TRANSPORT_CONTROL_H

#include "pmpi/call.h"

/* All ranks: MPI_COMM_WORLD, or one of our own in a job that began with a session. */
extern MPI_Comm checker_job_comm;

enum checker_topic {
    CHECKER_TOPIC_JOB,        /* the end of the job */
    CHECKER_TOPIC_REPORT,     /* merging reports */
    CHECKER_TOPIC_SHORTAGE,   /* out of memory; the topics after it are dropped from then on */
    CHECKER_TOPIC_COLLECTIVE, /* this one and the next: checks/collective/ */
    CHECKER_TOPIC_NOTE,
    CHECKER_TOPIC_HEADER, /* this one and the next five: checks/p2p/ */
    CHECKER_TOPIC_SIGNATURE,
    CHECKER_TOPIC_STACK,
    CHECKER_TOPIC_CHECKSUM,
    CHECKER_TOPIC_RECEIPT,
    CHECKER_TOPIC_CANCEL,
    CHECKER_TOPIC_QUESTION, /* this one and the next two: checks/deadlock/ */
    CHECKER_TOPIC_ANSWER,
    CHECKER_TOPIC_ARRIVAL,
    CHECKER_TOPIC_CLOCK, /* this one and the next: facts/order/ */
    CHECKER_TOPIC_ACCESSES,
    CHECKER_TOPIC_EPOCH, /* this one and the next two: checks/rma/ */
    CHECKER_TOPIC_REACH,
    CHECKER_TOPIC_WRITING,
    CHECKER_TOPIC_REPLAY, /* from here on: checks/potential/ */
    CHECKER_TOPIC_CYCLE,
    CHECKER_TOPIC_WILDCARD,
    CHECKER_TOPIC_LAST_WAITS,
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

/* Both are collective. */
void checker_control_open(void);
void checker_control_close(void);

/* Sends and takes control messages over `comm` too, whose members have these numbers. Both must
 * last until the second, which is collective and delivers what is on its way. It never waits: call
 * it until it returns true. A message to another job's rank that no endpoint reaches is dropped. */
struct checker_endpoint *checker_control_attach(MPI_Comm comm, const int *ranks, int size);
bool checker_control_detach(struct checker_endpoint *endpoint);

/* Both take in a frame if there is one, say whether they did, and need the lock. The first also
 * looks in MPI, if not every time, and with `takes_all` goes on as a poll. The second only looks in
 * the mailbox, and costs one load. */
bool checker_control_step(bool takes_all);
bool checker_control_glance(void);

/* The job is ending, and to make progress in MPI would do harm: frames are no longer taken from it.
 */
void checker_control_avoid_mpi(void);

#endif
