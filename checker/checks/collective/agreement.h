/* How the members of a communicator compare notes and come to one decision. With six members:
 *
 *   NOTE, hand-in     4 -> 0, 5 -> 1      the members beyond the greatest power of two
 *   NOTE, round 0     0 <-> 1, 2 <-> 3    each side adds the other's note to its own
 *   NOTE, round 1     0 <-> 2, 1 <-> 3
 *   NOTE, result      0 -> 4, 1 -> 5
 *   only if the note of all shows a mismatch:
 *   COLLECTIVE        all -> 0            each member's arguments
 *   COLLECTIVE        0 -> all            the decision
 *
 * The invariants:
 *
 * 1. Both sides of a round come to the same note, so in the end all members have one note.
 * 2. Whether there is a mismatch follows from that note alone, so member 0 gets the arguments of
 *    all members or of none.
 * 3. An agreement is settled once on each member, with the same decision, and not before all
 *    members have begun it.
 * 4. A key and a step name one message to this process. It is either expected or early.
 *
 * It never blocks, needs no communicator of its own and takes both groups of an intercommunicator
 * alike. Any number can be open at once. Hold the engine's lock around every function here. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_AGREEMENT_H
#define VT_CHECKER_CHECKS_COLLECTIVE_AGREEMENT_H

#include "checker/checks/potential/potential.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/pool.h"
#include "checker/engine/text.h"
#include "checker/facts/order/logical_time.h"

/* What must be the same on all members that have a view of it. 0 is no view. */
enum checker_view {
    CHECKER_VIEW_OPERATION,
    CHECKER_VIEW_ROOT,
    CHECKER_VIEW_ROOT_GROUP,
    CHECKER_VIEW_REDUCTION,
    CHECKER_VIEW_SHAPE, /* of a new topology */
    CHECKER_VIEW_COUNT
};

enum checker_note_flag {
    CHECKER_NOTE_DIFFERS = 1,  /* views differ */
    CHECKER_NOTE_FAULT = 2,    /* an argument is invalid */
    CHECKER_NOTE_HAS_ROOT = 4, /* a member takes itself for the root */
    CHECKER_NOTE_UNTYPED = 8,  /* `contents` means nothing */
    CHECKER_NOTE_UNSIZED = 16  /* nor does `sizes` */
};

/* One member's note, and in the end that of all. Its views are then those of member 0, or where
 * that has none of another member, so the exchange is also their broadcast. The last two fields are
 * sums of what is sent less what is expected, so they come to 0 if all is well. */
struct checker_note {
    uint32_t views[CHECKER_VIEW_COUNT];
    uint32_t flags;
    checker_time time;
    uint64_t sizes, contents;
};

enum {
    CHECKER_MAX_STEPS = 33
};

/* The members, numbered through both groups, and this one's way through a reduction. */
struct checker_schedule {
    int size, self; /* `size` is 0 until it has been made */
    int first_peer, peers;
    int leader; /* the world rank of member 0 */
    int step_count;
    struct checker_step {
        int target; /* a world rank, or -1 */
        uint8_t label;
        bool receives;
        bool is_from_below; /* the note that it receives is that of lower members */
    } steps[CHECKER_MAX_STEPS];
};

/* The program must not have freed `comm`. */
void checker_schedule_make(struct checker_schedule *schedule, const struct checker_comm *comm);

enum {
    CHECKER_MOST_ENTRANCES = 64
};

/* The members whose replays had not reached a nonblocking collective when they began it. */
struct checker_entrances {
    size_t count;
    struct checker_entrance items[CHECKER_MOST_ENTRANCES];
};

struct checker_agreement {
    const struct checker_schedule *schedule;
    uint64_t key; /* the same on all members, and in no other agreement */
    struct checker_note note;
    uint64_t *clock; /* or NULL; one member's, and in the end that of all */
    /* For the replay. A member that blocks in `origin` waits for each note, at its `mark`, and so
     * for all members. One that does not collects `entrances`, for a later wait. */
    checker_mark mark; /* or 0 */
    const struct checker_origin *origin;
    struct checker_entrances *entrances; /* or NULL */
    unsigned differences; /* a bit for each of this member's views that is not member 0's */
    uint32_t own_views[CHECKER_VIEW_COUNT];
    int step;
};

/* The arguments of all members of one agreement, as member 0 has got them. */
struct checker_mismatch {
    uint64_t key;
    int heard, size;
    struct checker_mismatch *next;
    struct checker_mismatch_member {
        int source; /* its world rank */
        char *arguments;
        size_t size;
    } members[];
};

/* One process's state. Set the first three members, and zero the rest. The two functions run inside
 * checker_agreement_begin(), or inside a later poll. */
struct checker_agreements {
    int rank;
    void (*describe)(struct checker_agreement *agreement, struct checker_text *arguments);
    void (*settled)(struct checker_agreement *agreement, int decision); /* 0 without a mismatch */

    struct vt_map expected;   /* agreements, by the address of the note that they wait for */
    struct vt_map early;      /* notes that nobody waits for yet, by address */
    struct vt_map undecided;  /* agreements that wait for a decision, by key */
    struct vt_map incomplete; /* mismatches that lack arguments, by key */
    struct checker_mismatch *_Atomic complete; /* the oldest; test it without the lock too */
    uint64_t traffic;                          /* messages sent */
    uint64_t decisions;                        /* heard */
    struct checker_note_message *outgoing;
    struct checker_pool plain_messages;
};

void checker_agreement_begin(struct checker_agreements *self, struct checker_agreement *agreement);

/* For the messages of CHECKER_TOPIC_NOTE and of CHECKER_TOPIC_COLLECTIVE. */
void checker_agreements_hear_note(struct checker_agreements *self, int source, const void *bytes,
                                  size_t size);
void checker_agreements_hear_mismatch(struct checker_agreements *self, int source,
                                      const void *bytes, size_t size);

/* The oldest complete mismatch, or NULL. Pass it to the second function, which frees it. */
struct checker_mismatch *checker_agreements_take_mismatch(struct checker_agreements *self);
void checker_agreements_decide(struct checker_agreements *self, struct checker_mismatch *mismatch,
                               int decision);

/* Hands over, and forgets, the agreements that some member has never begun. */
void checker_agreements_abandon(struct checker_agreements *self,
                                void (*abandon)(struct checker_agreement *agreement));

#endif
