#include "checker/checks/collective/agreement.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/job.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/order/clock.h"
#include "pmpi/comms.h"
#include "util/map.h"

#include <stdlib.h>

/* The members beyond the greatest power of two hand their notes to another, and get the result. */
enum {
    HAND_IN = 62,
    RESULT = 63
};

struct message {
    uint64_t address; /* the agreement's key plus the step's label */
    struct checker_note note;
    checker_mark mark;
    int32_t source;
    uint16_t entrance_count, news_size;
    uint64_t tail[]; /* the clock if clocks run, the entrances, the news */
};

static struct vt_map expected; /* agreements, by the address of the message that they wait for */
static struct vt_map early;    /* messages that nobody waits for yet */
static struct message *outgoing;
static struct checker_pool plain_messages;
static uint64_t traffic;

static int world_rank_of(const struct checker_schedule *schedule, const struct checker_comm *comm,
                         int member)
{
    int peer = member - schedule->first_peer;
    return peer >= 0 && peer < schedule->peers
               ? checker_comm_world_rank(comm, peer)
               : checker_comm_local_world_rank(comm, member - (schedule->self - comm->rank));
}

static void add_step(struct checker_schedule *schedule, const struct checker_comm *comm, int target,
                     int label, bool receives)
{
    schedule->steps[schedule->step_count++] =
        (struct checker_step){target < 0 ? -1 : world_rank_of(schedule, comm, target),
                              (uint8_t)label, receives, target >= 0 && target < schedule->self};
}

void checker_schedule_make(struct checker_schedule *schedule, const struct checker_comm *comm)
{
    bool second = comm->inter && comm->tracked->side == 1;
    *schedule = (struct checker_schedule){.size = comm->size + (comm->inter ? comm->peers : 0),
                                          .self = comm->rank + (second ? comm->peers : 0),
                                          .first_peer = comm->inter && !second ? comm->size : 0,
                                          .peers = comm->peers};
    schedule->leader = world_rank_of(schedule, comm, 0);
    int self = schedule->self;
    int rounds = 31 - __builtin_clz((unsigned)schedule->size);
    int core = 1 << rounds;
    if (self >= core) {
        add_step(schedule, comm, self - core, HAND_IN, false);
        add_step(schedule, comm, -1, RESULT, true);
        return;
    }
    bool stands_in = self < schedule->size - core;
    if (stands_in)
        add_step(schedule, comm, -1, HAND_IN, true);
    for (int round = 0; round < rounds; round++)
        add_step(schedule, comm, self ^ (1 << round), round, true);
    if (stands_in)
        add_step(schedule, comm, self + core, RESULT, false);
}

static struct checker_entrance *entrances_of(const struct message *message)
{
    return (struct checker_entrance *)((char *)message->tail + checker_clock_bytes);
}

static void add_entrances(struct checker_entrances *entrances, const struct message *message)
{
    size_t count = message->entrance_count;
    if (count > CHECKER_MOST_ENTRANCES - entrances->count) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "a nonblocking collective had more than 64 members to follow");
        count = CHECKER_MOST_ENTRANCES - entrances->count;
    }
    memcpy(entrances->items + entrances->count, entrances_of(message),
           count * sizeof *entrances->items);
    entrances->count += count;
}

/* Both sides of a step come to the same note. */
static void absorb(struct checker_agreement *agreement, const struct message *message)
{
    struct checker_note *note = &agreement->note;
    const struct checker_note *other = &message->note;
    if (agreement->clock)
        checker_clock_merge(agreement->clock, message->tail);
    const struct checker_step *step = &agreement->schedule->steps[agreement->step];
    bool is_result = step->label == RESULT;
    if (agreement->mark != 0)
        agreement->mark = checker_potential_meet(
            agreement->mark, (struct checker_entrance){message->mark, message->source}, NULL,
            agreement->origin, false);
    if (agreement->entrances && is_result)
        agreement->entrances->count = 0;
    if (agreement->entrances)
        add_entrances(agreement->entrances, message);
    if (is_result) {
        *note = *other;
        return;
    }
    for (int i = 0; i < CHECKER_VIEW_COUNT; i++) {
        uint32_t own = note->views[i];
        uint32_t theirs = other->views[i];
        if (own != 0 && theirs != 0 && own != theirs)
            note->flags |= CHECKER_NOTE_DIFFERS;
        if (own == 0 || (theirs != 0 && step->is_from_below))
            note->views[i] = theirs;
    }
    note->flags |= other->flags;
    note->sizes += other->sizes;
    note->contents += other->contents;
}

/* Members that disagree on the operation may disagree on the clock too, so all messages have one.
 */
static void send_message(int rank, uint64_t address, const struct checker_agreement *agreement)
{
    outgoing->address = address;
    outgoing->note = agreement->note;
    if (agreement->clock)
        memcpy(outgoing->tail, agreement->clock, checker_clock_bytes);
    else if (checker_clock_bytes > 0)
        memset(outgoing->tail, 0, checker_clock_bytes);
    outgoing->mark = agreement->mark;
    outgoing->source = checker_job.rank;
    outgoing->entrance_count = agreement->entrances ? (uint16_t)agreement->entrances->count : 0;
    char *end = (char *)entrances_of(outgoing);
    if (agreement->entrances)
        end = mempcpy(end, agreement->entrances->items,
                      outgoing->entrance_count * sizeof(struct checker_entrance));
    outgoing->news_size = (uint16_t)checker_potential_write_news(rank, end);
    checker_control_send(rank, CHECKER_TOPIC_NOTE, outgoing,
                         (size_t)(end - (char *)outgoing) + outgoing->news_size);
    traffic++;
}

/* The news of a message is read at once, and not kept. */
static bool is_plain(const struct message *message)
{
    return checker_clock_bytes == 0 && message->entrance_count == 0;
}

static struct message *keep_message(const struct message *message, size_t size)
{
    if (!is_plain(message))
        return memcpy(checker_insist(size), message, size);
    struct message *copy = checker_pool_take(&plain_messages, sizeof *copy);
    *copy = *message;
    return copy;
}

static void drop_message(struct message *message)
{
    if (is_plain(message))
        checker_pool_give(&plain_messages, message);
    else
        free(message);
}

static void advance(struct checker_agreement *agreement)
{
    for (; agreement->step < agreement->schedule->step_count; agreement->step++) {
        const struct checker_step *step = &agreement->schedule->steps[agreement->step];
        uint64_t address = agreement->key + step->label;
        if (step->target >= 0)
            send_message(step->target, address, agreement);
        if (!step->receives)
            continue;
        struct message *arrived = early.count ? vt_map_remove(&early, address) : NULL;
        if (!arrived) {
            checker_insist_put(&expected, address, agreement);
            return;
        }
        absorb(agreement, arrived);
        drop_message(arrived);
    }
    agreement->reached(agreement);
}

void checker_agreement_begin(struct checker_agreement *agreement)
{
    agreement->step = 0;
    advance(agreement);
}

static void hear_message(int source, const void *bytes, size_t size)
{
    const struct message *message = bytes;
    checker_potential_read_news(source, (const char *)bytes + size - message->news_size,
                                message->news_size);
    struct checker_agreement *agreement = vt_map_remove(&expected, message->address);
    if (agreement) {
        absorb(agreement, message);
        agreement->step++;
        advance(agreement);
        return;
    }
    checker_insist_put(&early, message->address, keep_message(message, size));
}

void checker_agreements_start(void)
{
    outgoing = checker_insist(sizeof *outgoing + checker_clock_bytes +
                              sizeof(struct checker_entrances) + CHECKER_MOST_NEWS);
    checker_control_listen(CHECKER_TOPIC_NOTE, hear_message);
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
    for (size_t i = 0; i < early.capacity; i++) {
        if (early.entries[i].pointer)
            drop_message(early.entries[i].pointer);
    }
    vt_map_clear(&expected);
    vt_map_clear(&early);
}
