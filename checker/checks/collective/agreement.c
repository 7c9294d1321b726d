#include "checker/checks/collective/agreement.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/order/clock.h"
#include "pmpi/comms.h"

#include <assert.h>
#include <stdlib.h>

/* The members beyond the greatest power of two hand their notes to another, and get the result. */
enum {
    HAND_IN = 62,
    RESULT = 63
};

struct checker_note_message {
    uint64_t address; /* the agreement's key plus the step's label */
    struct checker_note note;
    checker_mark mark;
    int32_t source;
    uint16_t entrance_count, news_size;
    uint64_t tail[]; /* the clock if clocks run, the entrances, the news */
};

/* A member's arguments follow it. */
struct mismatch_message {
    uint64_t key;
    int32_t member, members; /* 0 members in a decision */
    int64_t decision;
};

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

static struct checker_entrance *entrances_of(const struct checker_note_message *message)
{
    return (struct checker_entrance *)((char *)message->tail + checker_clock_bytes);
}

static void add_entrances(struct checker_entrances *entrances,
                          const struct checker_note_message *message)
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
static void absorb(struct checker_agreement *agreement, const struct checker_note_message *message)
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
    bool are_equal = memcmp(note->views, other->views, sizeof note->views) == 0;
    for (int i = 0; i < CHECKER_VIEW_COUNT && VT_UNLIKELY(!are_equal); i++) {
        uint32_t own = note->views[i];
        uint32_t theirs = other->views[i];
        if (own != 0 && theirs != 0 && own != theirs)
            note->flags |= CHECKER_NOTE_DIFFERS;
        if (own == 0 || (theirs != 0 && step->is_from_below))
            note->views[i] = theirs;
    }
    note->flags |= other->flags;
    note->time = checker_time_merge(note->time, other->time);
    note->sizes += other->sizes;
    note->contents += other->contents;
}

/* Members that disagree on the operation may disagree on the clock too, so all messages have one.
 */
static void send_message(struct checker_agreements *self, int rank, uint64_t address,
                         const struct checker_agreement *agreement)
{
    struct checker_note_message *outgoing = self->outgoing;
    outgoing->address = address;
    outgoing->note = agreement->note;
    if (agreement->clock)
        memcpy(outgoing->tail, agreement->clock, checker_clock_bytes);
    else if (checker_clock_bytes > 0)
        memset(outgoing->tail, 0, checker_clock_bytes);
    outgoing->mark = agreement->mark;
    outgoing->source = self->rank;
    outgoing->entrance_count = agreement->entrances ? (uint16_t)agreement->entrances->count : 0;
    char *end = (char *)entrances_of(outgoing);
    if (agreement->entrances)
        end = mempcpy(end, agreement->entrances->items,
                      outgoing->entrance_count * sizeof(struct checker_entrance));
    outgoing->news_size = (uint16_t)checker_potential_write_news(rank, end);
    checker_control_send(rank, CHECKER_TOPIC_NOTE, outgoing,
                         (size_t)(end - (char *)outgoing) + outgoing->news_size);
    self->traffic++;
}

/* The news of a message is read at once, and not kept. */
static bool is_plain(const struct checker_note_message *message)
{
    return checker_clock_bytes == 0 && message->entrance_count == 0;
}

static struct checker_note_message *keep_message(struct checker_agreements *self,
                                                 const struct checker_note_message *message,
                                                 size_t size)
{
    if (!is_plain(message))
        return memcpy(checker_insist(size), message, size);
    struct checker_note_message *copy = checker_pool_take(&self->plain_messages, sizeof *copy);
    *copy = *message;
    return copy;
}

static void drop_message(struct checker_agreements *self, struct checker_note_message *message)
{
    if (is_plain(message))
        checker_pool_give(&self->plain_messages, message);
    else
        free(message);
}

static bool shows_mismatch(const struct checker_note *note)
{
    return note->flags & (CHECKER_NOTE_DIFFERS | CHECKER_NOTE_FAULT) ||
           (note->views[CHECKER_VIEW_ROOT_GROUP] != 0 && !(note->flags & CHECKER_NOTE_HAS_ROOT)) ||
           (note->sizes != 0 && !(note->flags & CHECKER_NOTE_UNSIZED)) ||
           (note->contents != 0 && !(note->flags & CHECKER_NOTE_UNTYPED));
}

static VT_COLD void send_arguments(struct checker_agreements *self,
                                   struct checker_agreement *agreement)
{
    const struct checker_schedule *schedule = agreement->schedule;
    struct mismatch_message head = {agreement->key, schedule->self, schedule->size, 0};
    struct checker_text text = {0};
    checker_text_append(&text, &head, sizeof head);
    self->describe(agreement, &text);
    assert(!vt_map_find(&self->undecided, head.key));
    checker_insist_put(&self->undecided, head.key, agreement);
    checker_control_send(schedule->leader, CHECKER_TOPIC_COLLECTIVE, text.data, text.size);
    checker_text_free(&text);
    self->traffic++;
}

/* Each member compares its own views with member 0's. One that differs has also set the flag that
 * tells all others. */
static void conclude(struct checker_agreements *self, struct checker_agreement *agreement)
{
    agreement->differences = 0;
    bool are_equal =
        memcmp(agreement->own_views, agreement->note.views, sizeof agreement->own_views) == 0;
    for (int i = 0; i < CHECKER_VIEW_COUNT && VT_UNLIKELY(!are_equal); i++) {
        if (agreement->own_views[i] != agreement->note.views[i] && agreement->own_views[i] != 0)
            agreement->differences |= 1U << i;
    }
    assert(agreement->differences == 0 || agreement->note.flags & CHECKER_NOTE_DIFFERS);
    if (VT_UNLIKELY(agreement->differences != 0 || shows_mismatch(&agreement->note)))
        send_arguments(self, agreement);
    else
        self->settled(agreement, 0);
}

static void advance(struct checker_agreements *self, struct checker_agreement *agreement)
{
    for (; agreement->step < agreement->schedule->step_count; agreement->step++) {
        const struct checker_step *step = &agreement->schedule->steps[agreement->step];
        uint64_t address = agreement->key + step->label;
        if (step->target >= 0)
            send_message(self, step->target, address, agreement);
        if (!step->receives)
            continue;
        struct checker_note_message *arrived =
            self->early.count ? vt_map_remove(&self->early, address) : NULL;
        if (!arrived) {
            assert(!vt_map_find(&self->expected, address));
            checker_insist_put(&self->expected, address, agreement);
            return;
        }
        absorb(agreement, arrived);
        drop_message(self, arrived);
    }
    conclude(self, agreement);
}

void checker_agreement_begin(struct checker_agreements *self, struct checker_agreement *agreement)
{
    if (VT_UNLIKELY(!self->outgoing))
        self->outgoing = checker_insist(sizeof *self->outgoing + checker_clock_bytes +
                                        sizeof(struct checker_entrances) + CHECKER_MOST_NEWS);
    memcpy(agreement->own_views, agreement->note.views, sizeof agreement->own_views);
    agreement->step = 0;
    advance(self, agreement);
}

void checker_agreements_hear_note(struct checker_agreements *self, int source, const void *bytes,
                                  size_t size)
{
    const struct checker_note_message *message = bytes;
    checker_potential_read_news(source, (const char *)bytes + size - message->news_size,
                                message->news_size);
    struct checker_agreement *agreement = vt_map_remove(&self->expected, message->address);
    if (agreement) {
        absorb(agreement, message);
        agreement->step++;
        advance(self, agreement);
        return;
    }
    assert(!vt_map_find(&self->early, message->address));
    checker_insist_put(&self->early, message->address, keep_message(self, message, size));
}

static void hear_arguments(struct checker_agreements *self, int source,
                           const struct mismatch_message *head, size_t size)
{
    struct checker_mismatch *mismatch = vt_map_get(&self->incomplete, head->key);
    if (!mismatch) {
        mismatch =
            checker_insist(sizeof *mismatch + (size_t)head->members * sizeof *mismatch->members);
        *mismatch = (struct checker_mismatch){.key = head->key, .size = head->members};
        checker_insist_put(&self->incomplete, head->key, mismatch);
    }
    assert(head->members == mismatch->size && head->member < mismatch->size);
    size -= sizeof *head;
    mismatch->members[head->member] = (struct checker_mismatch_member){
        source, memcpy(checker_insist(size + 1), head + 1, size), size};
    if (++mismatch->heard < mismatch->size)
        return;
    vt_map_remove(&self->incomplete, head->key);
    struct checker_mismatch *last = self->complete;
    while (last && last->next)
        last = last->next;
    if (last)
        last->next = mismatch;
    else
        self->complete = mismatch;
}

void checker_agreements_hear_mismatch(struct checker_agreements *self, int source,
                                      const void *bytes, size_t size)
{
    const struct mismatch_message *head = bytes;
    if (head->members > 0) {
        hear_arguments(self, source, head, size);
        return;
    }
    struct checker_agreement *agreement = vt_map_remove(&self->undecided, head->key);
    assert(agreement);
    self->decisions++;
    self->settled(agreement, (int)head->decision);
}

struct checker_mismatch *checker_agreements_take_mismatch(struct checker_agreements *self)
{
    struct checker_mismatch *mismatch = self->complete;
    if (mismatch)
        self->complete = mismatch->next;
    return mismatch;
}

void checker_agreements_decide(struct checker_agreements *self, struct checker_mismatch *mismatch,
                               int decision)
{
    struct mismatch_message head = {.key = mismatch->key, .decision = decision};
    for (int i = 0; i < mismatch->size; i++) {
        checker_control_send(mismatch->members[i].source, CHECKER_TOPIC_COLLECTIVE, &head,
                             sizeof head);
        free(mismatch->members[i].arguments);
    }
    free(mismatch);
    self->traffic++;
}

void checker_agreements_abandon(struct checker_agreements *self,
                                void (*abandon)(struct checker_agreement *agreement))
{
    for (size_t i = 0; i < self->expected.capacity; i++) {
        if (self->expected.entries[i].pointer)
            abandon(self->expected.entries[i].pointer);
    }
    for (size_t i = 0; i < self->early.capacity; i++) {
        if (self->early.entries[i].pointer)
            drop_message(self, self->early.entries[i].pointer);
    }
    vt_map_clear(&self->expected);
    vt_map_clear(&self->early);
}
