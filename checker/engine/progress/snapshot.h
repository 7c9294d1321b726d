/* What a blocked process tells others of itself: a list of facts. */
#ifndef VT_CHECKER_ENGINE_PROGRESS_SNAPSHOT_H
#define VT_CHECKER_ENGINE_PROGRESS_SNAPSHOT_H

#include "checker/engine/progress/meeting.h"
#include "checker/engine/report/origin.h"
#include "util/array.h"
#include "util/map.h"

/* Why something that looks stuck might go on all the same. */
enum checker_doubt {
    CHECKER_DOUBT_COLLECTIVE = 1, /* it is a collective that need not synchronise */
    CHECKER_DOUBT_UNPROVEN = 2,   /* we cannot see it all: other threads, partitions */
    CHECKER_DOUBT_ACTIVE = 4      /* the program polls, or another of its threads computes */
};

enum checker_fact_kind {
    CHECKER_FACT_WAIT, /* a thread's call; `tag` is its mode, `number` its age in ms. Its needs: */
    CHECKER_NEED_NOTHING,  /* something that may come about without help */
    CHECKER_NEED_MESSAGE,  /* from `rank`, or if that is -1 from one of the members that follow */
    CHECKER_NEED_RECEIVER, /* `rank` must take message `number` of ours */
    CHECKER_NEED_PARTNER,  /* `rank` must do its part of a partitioned transfer */
    CHECKER_NEED_POST,     /* `rank` must bring the counter `identity`, if new, up to `number` */
    CHECKER_NEED_COMPLETE, /* likewise */
    CHECKER_NEED_UNLOCK,   /* `rank` must close the counter `identity`, its lock on rank `tag` */
    CHECKER_NEED_ARRIVAL,  /* as CHECKER_NEED_POST, for checker/checks/collective/constructors.c */
    CHECKER_NEED_MEETING,  /* the members that follow must enter meeting `number` at `identity`;
                              `rank` is its `needs` */
    CHECKER_FACT_MEMBERS,  /* `tag` world ranks from `rank` on */
    CHECKER_FACT_TRAFFIC,  /* `identity` headers were sent to `rank`, and `number` received */
    CHECKER_FACT_STRAY,    /* message `number` from `rank` fits no receive */
    CHECKER_FACT_RACE,     /* a receive took this message, and not a stray one from rank `number` */
    CHECKER_FACT_THREAD,   /* thread `rank`, in state `tag`, might act. `identity` and `number` hold
                              its name, and the stack of its start takes the place of a call. */
    CHECKER_FACT_COUNTER,  /* `number` meetings have been entered at `identity` */
    CHECKER_FACT_JOB       /* job `identity` has `tag` ranks from `rank` on; these come last */
};

/* Ranks are world ranks. For messages, `tag` and the communicator's `identity` are the envelope. */
struct checker_fact {
    uint8_t kind;
    uint8_t doubts;
    uint16_t origin_size; /* of a packed call, or 0 */
    uint32_t origin_offset;
    int32_t rank, tag;
    uint64_t identity, number;
};

struct checker_snapshot_head {
    uint64_t epoch; /* equal in two snapshots only if the process did nothing in between */
    uint64_t round; /* of the question that it answers */
    uint16_t doubts;
    uint16_t is_working; /* it has no facts: the process computes between its polls */
    uint32_t fact_count;
};

/* All zeros is the empty snapshot. */
struct checker_snapshot {
    struct checker_snapshot_head head;
    VT_ARRAY(struct checker_fact) facts;
    VT_ARRAY(char) origins;
    struct vt_map index;
    size_t calls_shown[CHECKER_FACT_JOB + 1];
    int first_rank; /* of its process's job */
    bool failed;    /* memory ran out: it must not be used */
};

/* Only the first few facts of a kind keep their call. Both forms of it may be NULL. */
void checker_snapshot_add(struct checker_snapshot *snapshot, struct checker_fact fact,
                          const struct checker_origin *origin);
void checker_snapshot_add_packed(struct checker_snapshot *snapshot, struct checker_fact fact,
                                 const void *origin, size_t size);

/* Adds the ranks that a message on `comm` can name, and with `both_groups` the local ones too. */
void checker_snapshot_add_members(struct checker_snapshot *snapshot,
                                  const struct checker_comm *comm, bool both_groups);

void checker_snapshot_add_meeting(struct checker_snapshot *snapshot,
                                  const struct checker_meeting *meeting, unsigned doubts,
                                  const struct checker_origin *origin);

enum {
    CHECKER_MOST_FACTS = 16384
};

/* Whether it has as many needs as one should send. */
bool checker_snapshot_is_full(const struct checker_snapshot *snapshot);

/* Ends it, in a process that knows of other jobs, with what a reader needs to renumber their ranks.
 */
void checker_snapshot_add_jobs(struct checker_snapshot *snapshot);

/* Sends it as an answer. */
void checker_snapshot_send(struct checker_snapshot *snapshot, int rank, uint64_t round);

/* Fills an empty snapshot from an answer. */
void checker_snapshot_read(struct checker_snapshot *snapshot, const void *bytes, size_t size);

/* Prepares a complete snapshot for checker_snapshot_find(). */
void checker_snapshot_index(struct checker_snapshot *snapshot);

/* The traffic with `rank` (`key` is 0), its stray number `key`, or the counter `key` (`rank` is 0).
 */
const struct checker_fact *checker_snapshot_find(const struct checker_snapshot *snapshot,
                                                 enum checker_fact_kind kind, int rank,
                                                 uint64_t key);

bool checker_snapshot_origin(const struct checker_snapshot *snapshot,
                             const struct checker_fact *fact, struct checker_origin *origin);

void checker_snapshot_clear(struct checker_snapshot *snapshot);

#endif
