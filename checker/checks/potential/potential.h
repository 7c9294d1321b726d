/* GLOBAL:DEADLOCK:POTENTIAL for sends that MPI has buffered. No send is held up.
 *
 * Each thread lists the waits that it has finished, and replays them behind the real run as if MPI
 * buffered nothing. A mark is a place in that list. The replay passes a wait once the replay of the
 * partner has reached the mark at which the partner began its side:
 *
 *   sender                                   receiver
 *   header: mark of the send          ->     its wait for the receive needs that mark
 *   its wait for the send needs that  <-     receipt: mark of the receive
 *
 * Receipts, and how far a replay has got, are the news that travels with headers and with the notes
 * of collectives. A replay that falls behind asks for news. Replays that stop in a cycle are a
 * potential deadlock: one of its sends is reported and passed.
 *
 * Timing decides when a cycle is found, and never whether. The caller holds the engine's lock,
 * unless a function says otherwise. All do nothing if the check is off, or with a NULL dependency.
 */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_POTENTIAL_H
#define VT_CHECKER_CHECKS_POTENTIAL_POTENTIAL_H

#include "checker/engine/envelope.h"
#include "checker/engine/report/origin.h"

typedef uint64_t checker_mark; /* 0 is no place, and is never waited for */

/* What one operation needs from another process in order to complete. */
struct checker_dependency;

enum checker_dependency_kind {
    CHECKER_ON_BUFFERING, /* a send that MPI may buffer */
    CHECKER_ON_RECEIVER,  /* one that it may not */
    CHECKER_ON_MESSAGE,
    CHECKER_ON_PROBED_MESSAGE,
    CHECKER_ON_MATCHED_MESSAGE, /* whose sender waits until checker_potential_accept() */
    CHECKER_ON_MEMBER,          /* of a collective */
    /* The rest are events, which have no header. */
    CHECKER_ON_POST,
    CHECKER_ON_COMPLETION,
    CHECKER_ON_PARTITIONS,         /* all are ready */
    CHECKER_ON_PARTITIONED_RECEIVE /* it is started; MPI may buffer the send */
};

/* The calling thread's mark for an operation that it begins. `blocks` promises that the thread's
 * next wait is for that operation. */
checker_mark checker_potential_mark(bool blocks);

/* Message `number` has left for a world rank. Both give the caller a reference. */
struct checker_dependency *checker_potential_send(enum checker_dependency_kind kind, int rank,
                                                  uint64_t number, struct checker_envelope envelope,
                                                  int64_t bytes);
struct checker_dependency *checker_potential_receive(enum checker_dependency_kind kind,
                                                     struct checker_envelope asked, bool blocks);

/* The receive or probe has got message `number` of a world rank. With the mark 0 the pairing is in
 * doubt, and neither side depends on the other. */
void checker_potential_match(struct checker_dependency *receive, int rank, uint64_t number,
                             struct checker_envelope envelope, checker_mark mark);

/* The calling thread begins to receive the message of a matched probe. */
void checker_potential_accept(struct checker_dependency *probe);

/* It will get no message. */
void checker_potential_cancel(struct checker_dependency *receive);

/* An event is something that one process does and another waits for. Both give it the same `key`,
 * which no other event has. The first function says that the calling thread does it now, for a
 * world rank. The second gives the caller a reference, before or after that. */
void checker_potential_announce(int rank, uint64_t key);
struct checker_dependency *checker_potential_expect(enum checker_dependency_kind kind, int rank,
                                                    uint64_t key, int tag);

/* The calling thread has seen the operation complete, in `call`. `origin` began it. Either may be
 * NULL if it is the same as the other. An optional wait is one that the program could have left
 * without that operation, such as a test. */
void checker_potential_waited(struct checker_dependency *dependency, const struct pmpi_call *call,
                              const struct checker_origin *origin, bool is_optional);

/* Whether no later wait for it could stop the replay. */
bool checker_potential_is_met(const struct checker_dependency *dependency);

void checker_potential_release(struct checker_dependency *dependency);

/* A member of a collective, and where it entered that. */
struct checker_entrance {
    checker_mark mark;
    int64_t rank; /* in the world */
};

/* Whether this process's replay has yet to reach its mark. */
bool checker_potential_is_ahead(checker_mark own);

/* The thread that had the mark `own` has waited for the member. Returns the thread's next mark.
 * The rest is as for checker_potential_waited(). */
checker_mark checker_potential_meet(checker_mark own, struct checker_entrance member,
                                    const struct pmpi_call *call,
                                    const struct checker_origin *origin, bool is_optional);

enum {
    CHECKER_MOST_NEWS = 264 /* bytes */
};

/* Writes the news for a world rank, which must then be sent. Returns their size, a multiple of 8.
 */
size_t checker_potential_write_news(int rank, void *news);
void checker_potential_read_news(int rank, const void *news, size_t size);

/* Whenever this is set, the dispatcher calls the function at the end of a call, with no lock held.
 * It waits for a replay that is far behind, which bounds the memory. */
extern _Atomic bool checker_potential_is_due;
void checker_potential_keep_up(void);

void checker_potential_start(void);

/* The calling thread is about to end the job, which it may do from a signal handler. Waits a little
 * for all replays to catch up, and for their reports. Hold no lock. */
void checker_potential_examine_last_waits(bool may_call_mpi);

/* Replays all that is left, once every receive has been paired. Collective. Hold no lock. */
void checker_potential_finish(void);

#endif
