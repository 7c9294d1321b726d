/* How the members of a communicator compare notes: a reduction by recursive doubling, over control
 * messages. It never blocks, needs no communicator of its own and takes both groups of an
 * intercommunicator alike. Hold the engine's lock around every function here. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_AGREEMENT_H
#define VT_CHECKER_CHECKS_COLLECTIVE_AGREEMENT_H

#include "checker/checks/potential/potential.h"
#include "checker/engine/handles/comm.h"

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
    uint64_t sizes, contents;
};

enum {
    CHECKER_MAX_STEPS = 33
};

/* The members, numbered through both groups, and this one's way through a reduction. */
struct checker_schedule {
    int size, self; /* `size` is 0 until it has been drawn */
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
    void (*reached)(struct checker_agreement *agreement);
    int step;
};

/* `reached` runs once all members have begun: inside this call, or inside a later poll. */
void checker_agreement_begin(struct checker_agreement *agreement);

void checker_agreements_start(void);

/* How many notes this process has sent, and how many agreements it waits for. */
uint64_t checker_agreements_traffic(void);
size_t checker_agreements_open(void);

/* Hands over, and forgets, the agreements that some member has never begun. */
void checker_agreements_abandon(void (*abandon)(struct checker_agreement *agreement));

#endif
