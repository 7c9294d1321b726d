#include "checker/collective/agreement.h"

#include "checker/order/clock.h"
#include "checker/pool.h"
#include "checker/progress.h"
#include "pmpi/comms.h"
#include "util/map.h"

#include <stdlib.h>

/* The members beyond the greatest power of two hand their notes to another, and get the result. */
enum {
    HAND_IN = 62,
    RESULT = 63
};

struct letter {
    uint64_t address; /* the agreement's key plus the step's label */
    struct checker_note note;
    uint64_t clock[]; /* if clocks run */
};

static struct vt_map expected; /* agreements, by the address of the letter that they wait for */
static struct vt_map early;    /* letters that nobody waits for yet */
static struct letter *outgoing;
static uint64_t traffic;

static int world_rank_of(const struct checker_circle *circle, const struct checker_comm *comm,
                         int member)
{
    int peer = member - circle->first_peer;
    return peer >= 0 && peer < circle->peers
               ? checker_comm_world_rank(comm, peer)
               : checker_comm_local_world_rank(comm, member - (circle->self - comm->rank));
}

static void add_step(struct checker_circle *circle, const struct checker_comm *comm, int target,
                     int label, bool receives)
{
    circle->steps[circle->step_count++] = (struct checker_step){
        target < 0 ? -1 : world_rank_of(circle, comm, target), (uint8_t)label, receives};
}

void checker_circle_draw(struct checker_circle *circle, const struct checker_comm *comm)
{
    bool second = comm->inter && comm->tracked->side == 1;
    *circle = (struct checker_circle){.size = comm->size + (comm->inter ? comm->peers : 0),
                                      .self = comm->rank + (second ? comm->peers : 0),
                                      .first_peer = comm->inter && !second ? comm->size : 0,
                                      .peers = comm->peers};
    circle->judge = world_rank_of(circle, comm, 0);
    int self = circle->self;
    int rounds = 31 - __builtin_clz((unsigned)circle->size);
    int core = 1 << rounds;
    if (self >= core) {
        add_step(circle, comm, self - core, HAND_IN, false);
        add_step(circle, comm, -1, RESULT, true);
        return;
    }
    bool stands_in = self < circle->size - core;
    if (stands_in)
        add_step(circle, comm, -1, HAND_IN, true);
    for (int round = 0; round < rounds; round++)
        add_step(circle, comm, self ^ (1 << round), round, true);
    if (stands_in)
        add_step(circle, comm, self + core, RESULT, false);
}

/* Commutative, so that all members end with the same note. */
static void absorb(struct checker_agreement *agreement, const struct letter *letter)
{
    struct checker_note *note = &agreement->note;
    const struct checker_note *other = &letter->note;
    if (agreement->clock)
        checker_clock_merge(agreement->clock, letter->clock);
    if (agreement->circle->steps[agreement->step].label == RESULT) {
        *note = *other;
        return;
    }
    for (int i = 0; i < CHECKER_VIEW_COUNT; i++) {
        uint32_t own = note->views[i];
        uint32_t theirs = other->views[i];
        if (own != 0 && theirs != 0 && own != theirs)
            note->flags |= CHECKER_NOTE_DISCORD;
        note->views[i] = own > theirs ? own : theirs;
    }
    note->flags |= other->flags;
    note->sizes += other->sizes;
    note->contents += other->contents;
}

/* Members that disagree on the operation may disagree on the clock too, so all letters have one. */
static void send_letter(int rank, uint64_t address, const struct checker_agreement *agreement)
{
    outgoing->address = address;
    outgoing->note = agreement->note;
    if (agreement->clock)
        memcpy(outgoing->clock, agreement->clock, checker_clock_bytes);
    else if (checker_clock_bytes > 0)
        memset(outgoing->clock, 0, checker_clock_bytes);
    checker_control_send(rank, CHECKER_TOPIC_NOTE, outgoing,
                         sizeof *outgoing + checker_clock_bytes);
    traffic++;
}

static void advance(struct checker_agreement *agreement)
{
    for (; agreement->step < agreement->circle->step_count; agreement->step++) {
        const struct checker_step *step = &agreement->circle->steps[agreement->step];
        uint64_t address = agreement->key + step->label;
        if (step->target >= 0)
            send_letter(step->target, address, agreement);
        if (!step->receives)
            continue;
        struct letter *arrived = early.count ? vt_map_remove(&early, address) : NULL;
        if (!arrived) {
            /* The other members count on this one, so a shortage of memory is waited out. */
            while (!vt_map_put(&expected, address, agreement))
                continue;
            return;
        }
        absorb(agreement, arrived);
        free(arrived);
    }
    agreement->reached(agreement);
}

void checker_agreement_begin(struct checker_agreement *agreement)
{
    agreement->step = 0;
    advance(agreement);
}

static void hear_letter(int source, const void *bytes, size_t size)
{
    (void)source;
    const struct letter *letter = bytes;
    struct checker_agreement *agreement = vt_map_remove(&expected, letter->address);
    if (agreement) {
        absorb(agreement, letter);
        agreement->step++;
        advance(agreement);
        return;
    }
    checker_insist_put(&early, letter->address, memcpy(checker_insist(size), letter, size));
}

void checker_agreements_start(void)
{
    outgoing = checker_insist(sizeof *outgoing + checker_clock_bytes);
    checker_control_listen(CHECKER_TOPIC_NOTE, hear_letter);
}

uint64_t checker_agreements_traffic(void)
{
    return traffic;
}

size_t checker_agreements_open(void)
{
    return expected.count;
}

void checker_agreements_abandon(void (*abandon)(struct checker_agreement *agreement))
{
    for (size_t i = 0; i < expected.capacity; i++) {
        if (expected.entries[i].pointer)
            abandon(expected.entries[i].pointer);
    }
    for (size_t i = 0; i < early.capacity; i++)
        free(early.entries[i].pointer);
    vt_map_clear(&expected);
    vt_map_clear(&early);
}
