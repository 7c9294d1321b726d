#include "checker/checks/collective/pending.h"

#include "checker/checks/collective/collective.h"
#include "checker/checks/p2p/p2p.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/facts/order/clock.h"
#include "util/clock.h"
#include "util/hash.h"

#include <stdlib.h>

struct pending {
    struct checker_companion companion;
    struct checker_part *part;
    struct checker_meeting meeting;
    struct checker_sync_counter
        counter; /* of a persistent operation, whose starts may come in any order */
    double waiting_since;
    bool audit_due;
    bool given_up;
};

/* How long a wait is held up for the agreement, in seconds. Its notes may pass through a rank that
 * is in a call where we cannot poll, and that call may depend on this rank. Then the wait has to
 * end without them, and the next one will be shorter. */
static _Atomic double patience = 2.0;

static bool is_ready(struct checker_companion *companion)
{
    struct pending *self = (struct pending *)companion;
    checker_collective_poll();
    if (self->part->settled || self->given_up || checker_job.unchecked)
        return true;
    double now = vt_clock_seconds();
    if (self->waiting_since == 0)
        self->waiting_since = now;
    if (now - self->waiting_since < patience)
        return false;
    patience = patience / 2;
    self->given_up = true;
    return true;
}

static void replay_wait(struct pending *self, const struct pmpi_call *call)
{
    CHECKER_LOCK_BLOCK();
    const struct checker_entrances *entrances = self->part->entrances;
    if (self->given_up && !self->part->settled)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "a nonblocking collective ended before all of its ranks could be heard");
    for (size_t i = 0; entrances && i < entrances->count; i++) {
        if (entrances->items[i].rank != checker_job.rank)
            checker_potential_meet(checker_potential_mark(false), entrances->items[i], call,
                                   &self->part->origin, self->companion.is_optional);
    }
}

static void complete(struct checker_companion *companion, const struct pmpi_call *call)
{
    struct pending *self = (struct pending *)companion;
    replay_wait(self, call);
    {
        CHECKER_LOCK_BLOCK();
        if (self->part->settled)
            checker_time_learn(self->part->agreement.note.time);
        else
            checker_clock_blind();
    }
    if (!self->audit_due)
        return;
    self->audit_due = false;
    self->part->unsure |= companion->contested;
    checker_part_sum(self->part, true);
    checker_part_audit(self->part);
}

static void start(struct checker_companion *companion)
{
    struct pending *self = (struct pending *)companion;
    self->meeting.number = ++self->counter.entered;
    if (!checker_on(CHECK_DEADLOCK_POTENTIAL) || checker_job.unchecked)
        return;
    struct checker_part *last = self->part;
    self->part = checker_part_restart(last, self->meeting);
    self->waiting_since = 0;
    self->given_up = false;
    checker_part_release(last);
}

/* Other ranks may wait for a start that this one will never make, so its last counts stay known. */
static void retire(struct checker_sync_counter *counter)
{
    enum {
        MOST_RETIRED = 64
    };
    static struct checker_sync_counter retired[MOST_RETIRED];
    static size_t count;
    CHECKER_LOCK_BLOCK();
    if (!counter->link)
        return;
    struct checker_sync_counter *copy = &retired[count++ % MOST_RETIRED];
    checker_sync_counter_close(copy);
    copy->entered = counter->entered;
    checker_sync_counter_open(copy, counter->identity);
    checker_sync_counter_close(counter);
}

static void release(struct checker_companion *companion)
{
    struct pending *self = (struct pending *)companion;
    if (self->audit_due) {
        self->part->unsure = true;
        checker_part_audit(self->part);
    }
    retire(&self->counter);
    checker_part_release(self->part);
    free(self);
}

static struct pending *new_pending(struct checker_part *part, bool persistent, bool audited)
{
    struct pending *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->part = part;
    self->meeting = part->meeting;
    self->audit_due = audited;
    self->companion = (struct checker_companion){
        persistent ? start : NULL, is_ready, complete, release, false, true};
    if (persistent) {
        self->meeting.counter = vt_hash_add(~part->meeting.counter, part->meeting.number);
        checker_sync_counter_open(&self->counter, self->meeting.counter);
    }
    CHECKER_LOCK_BLOCK();
    part->references++;
    return self;
}

void checker_pending_adopt(struct pmpi_call *call, struct checker_part *part, bool audited,
                           const struct checker_buffer *buffers, size_t buffer_count)
{
    struct pending *self =
        part ? new_pending(part, call->function->flags & PMPI_PERSISTENT, audited) : NULL;
    checker_request_adopt(call, &(struct checker_attachment){self ? &self->companion : NULL,
                                                             self ? &self->meeting : NULL, buffers,
                                                             buffer_count});
}
