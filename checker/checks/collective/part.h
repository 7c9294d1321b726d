/* One member's part in one collective call: an agreement on what the members are doing, and on
 * whether the operation may run. After an operation that only moves data a second agreement, the
 * audit, compares checksums in the same way; nobody waits for that one. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_PART_H
#define VT_CHECKER_CHECKS_COLLECTIVE_PART_H

#include "checker/checks/collective/agreement.h"
#include "checker/checks/collective/blocks.h"
#include "checker/engine/progress/meeting.h"

struct checker_collectives {
    struct checker_sync_counter counter;
    struct checker_schedule schedule;
    uint64_t source_weights, target_weights; /* summed over the peers */
    bool last_was_idup;
};

/* What a member tells the leader beside its call and its blocks. */
struct checker_part_state {
    struct checker_note note;
    unsigned differences; /* a bit for each of its views that is not member 0's */
    int root;             /* as the program gave it */
    int fault;            /* an error class, or MPI_SUCCESS */
    bool tolerant;        /* the program handles that error itself, or it has been reported */
    bool started;         /* the operation is under way, whatever the decision */
    bool audit;
};

struct checker_part {
    struct checker_agreement agreement;
    struct checker_comm *comm;
    struct checker_meeting meeting;
    struct checker_part_state state;
    struct checker_origin origin;
    struct checker_blocks blocks;
    const struct checker_fault *fault;   /* its own copy, or NULL */
    const char *terms;                   /* or NULL: see struct checker_object_call */
    uint64_t *clock;                     /* or NULL */
    struct checker_entrances *entrances; /* of a nonblocking operation, or NULL */
    bool learns;                         /* the operation tells this member of the others */
    bool joins_all;                      /* and all ranks of the job of one another */
    _Atomic bool settled;
    int decision; /* once settled: MPI_SUCCESS, or the error class with which the call fails */
    bool unsure;  /* the checksums prove nothing */
    bool holds_types;
    bool audit_due; /* as soon as it is settled */
    int references;
};

/* Makes the communicator's schedule, unless that has been done. The program must not have freed it.
 */
void checker_collectives_prepare(struct checker_comm *comm);

/* A part with no blocks, and one reference. */
struct checker_part *checker_part_new(struct checker_comm *comm, const struct pmpi_call *call);
void checker_part_release(struct checker_part *part);

void checker_part_set_fault(struct checker_part *part, const struct checker_fault *fault);

/* Keeps the datatypes of the blocks, for a part that outlasts its call. */
void checker_part_hold_types(struct checker_part *part);

/* Enters the communicator's next meeting. `settled` is set now or in a later poll. */
void checker_part_enter(struct checker_part *part, const struct pmpi_call *call);

/* A part, with one reference, in one start of the persistent operation that `made` began. It has
 * nothing to compare, and only lists where the members entered. */
struct checker_part *checker_part_restart(const struct checker_part *made,
                                          struct checker_meeting meeting);

/* Sums the outgoing or the incoming blocks for the audit. */
void checker_part_sum(struct checker_part *part, bool incoming);

/* Begins the audit. All members must, or none. */
void checker_part_audit(struct checker_part *part);

/* This process's. The second is its `settled`. */
extern struct checker_agreements checker_agreements;
void checker_part_settle(struct checker_agreement *agreement, int decision);

#endif
