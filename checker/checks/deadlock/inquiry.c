#include "checker/checks/deadlock/inquiry.h"

#include "checker/engine/options.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"

#include <assert.h>
#include <stdlib.h>

/* In seconds. */
#define SHORTEST_PAUSE 0.02 /* between two rounds */
#define LONGEST_PAUSE 0.25
#define ANSWER_LIFETIME 0.5     /* once the next question is out */
#define STALL_GRACE 2.0         /* lets a knot be found before a mere long wait is reported */
#define PATIENCE_WITH_JOBS 10.0 /* one of them may not reach all ranks of the knot */
/* Once the jobs agree on a knot, their last messages get time to arrive. The rank that takes
 * precedence may not reach all of them, so the rest follow later. */
#define DELAY_IF_FIRST 0.5
#define DELAY_IF_NOT_FIRST 2.5
#define QUESTION_LIFETIME 5.0 /* to another job, whose connection may have been closed */

enum {
    /* An inquiry that has heard from so many ranks stops growing if one of them takes precedence.
     * Otherwise every rank that waits for a slow one would question all the others. */
    CROWD = 32,
    NO_ROUND = 0
};

void checker_inquiry_hear_question(struct checker_inquiry *self, int source, const void *bytes)
{
    struct checker_question question = {source, *(const uint64_t *)bytes};
    if (question.round == NO_ROUND) {
        vt_map_put_number(&self->search.convinced_jobs, (uint64_t)self->job_of(source), 1);
        self->search.has_news = true;
        return;
    }
    while (!VT_ARRAY_PUSH(&self->questions, question))
        checker_await_memory();
}

static void store_answer(struct checker_inquiry *self, struct checker_asked_rank *asked_rank,
                         struct checker_snapshot *snapshot)
{
    if (!asked_rank->has_answered || asked_rank->snapshot.head.epoch != snapshot->head.epoch)
        asked_rank->first_round = self->round;
    assert(snapshot->failed || snapshot->facts.count == 0 ||
           snapshot->facts.items[0].kind == CHECKER_FACT_WAIT);
    checker_snapshot_clear(&asked_rank->snapshot);
    asked_rank->snapshot = *snapshot;
    asked_rank->has_answered = !snapshot->failed && snapshot->facts.count > 0;
    asked_rank->asked = false;
}

void checker_inquiry_hear_answer(struct checker_inquiry *self, int source, const void *bytes,
                                 size_t size)
{
    struct checker_asked_rank *asked_rank = vt_map_get(&self->asked_ranks, (uint64_t)source);
    if (!asked_rank)
        return;
    struct checker_snapshot snapshot = {0};
    checker_snapshot_read(&snapshot, bytes, size);
    assert(snapshot.head.round <= self->round);
    if (snapshot.head.is_working)
        asked_rank->worked_at = self->search.now;
    else
        self->search.has_news = true;
    store_answer(self, asked_rank, &snapshot);
}

static struct checker_asked_rank *asked_rank_of(struct checker_inquiry *self, int rank)
{
    return rank == self->rank ? &self->own : vt_map_get(&self->asked_ranks, (uint64_t)rank);
}

static const struct checker_snapshot *snapshot_of(void *inquiry, int rank)
{
    struct checker_inquiry *self = inquiry;
    const struct checker_asked_rank *asked_rank = asked_rank_of(self, rank);
    double now = self->search.confirmed_at > 0 ? self->search.confirmed_at : self->search.now;
    if (!asked_rank || !asked_rank->has_answered ||
        (asked_rank->asked && now - asked_rank->asked_at > ANSWER_LIFETIME))
        return NULL;
    return &asked_rank->snapshot;
}

static bool ask(struct checker_inquiry *self, int rank)
{
    struct checker_asked_rank *asked_rank = asked_rank_of(self, rank);
    if (!asked_rank) {
        asked_rank = calloc(1, sizeof *asked_rank);
        if (!asked_rank || !vt_map_put(&self->asked_ranks, (uint64_t)rank, asked_rank)) {
            free(asked_rank);
            return false;
        }
    }
    assert(rank != self->rank);
    if (asked_rank->asked &&
        (rank < self->size || self->search.now - asked_rank->asked_at < QUESTION_LIFETIME))
        return false;
    asked_rank->asked = true;
    asked_rank->asked_at = self->search.now;
    checker_control_send(rank, CHECKER_TOPIC_QUESTION, &self->round, sizeof self->round);
    return true;
}

static void forget(struct checker_asked_rank *asked_rank)
{
    checker_snapshot_clear(&asked_rank->snapshot);
    asked_rank->has_answered = false;
}

static void begin(struct checker_inquiry *self, uint64_t activity)
{
    for (size_t i = 0; i < self->asked_ranks.capacity; i++) {
        if (self->asked_ranks.entries[i].pointer)
            forget(self->asked_ranks.entries[i].pointer);
    }
    forget(&self->own);
    vt_map_clear(&self->search.convinced_jobs);
    self->search = (struct checker_search){.activity = activity, .pause = SHORTEST_PAUSE};
}

/* The lowest goes first. Reversed bits put a rank with a low value near any place in a ring. */
static uint64_t precedence(const struct checker_graph_rank *member)
{
    uint64_t value = 0;
    for (int bit = 0; bit < 31; bit++)
        value = value << 1 | ((unsigned)member->rank >> bit & 1);
    return value;
}

static bool counts(const struct checker_graph_rank *member, const struct checker_wait_graph *knot)
{
    return member->snapshot && (!knot || checker_wait_graph_in_knot(knot, member->node));
}

/* Whether we go first among this job's blocked ranks of the wait-for graph, or only among those of
 * its knot. */
static bool go_first(const struct checker_inquiry *self, const struct checker_wait_graph *waits,
                     const struct checker_wait_graph *knot)
{
    uint64_t own = precedence(&waits->members.items[0]);
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct checker_graph_rank *member = &waits->members.items[i];
        if (counts(member, knot) && member->rank < self->size && precedence(member) < own)
            return false;
    }
    return true;
}

/* Asks ranks that have not answered, and with `again` the others too. The number of new questions
 * grows with that of the answers, and with time. */
static void ask_around(struct checker_inquiry *self, const struct checker_wait_graph *waits,
                       double waited, bool again)
{
    size_t answers = 0;
    for (size_t i = 1; i < waits->members.count; i++)
        answers += waits->members.items[i].snapshot != NULL;
    bool yields =
        answers >= CROWD && !go_first(self, waits, NULL) &&
        (checker_options.deadlock_timeout <= 0 || waited < checker_options.deadlock_timeout);
    size_t room = yields ? 0 : CROWD + answers + (again ? (size_t)(waited * 1e3) : 0);
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct checker_graph_rank *member = &waits->members.items[i];
        if (member->snapshot && again)
            ask(self, member->rank);
        else if (!member->snapshot && room > 0)
            room -= ask(self, member->rank);
    }
}

/* Whether each rank of the knot was seen in its epoch both before and after some round began. */
static bool is_confirmed(struct checker_inquiry *self, const struct checker_wait_graph *waits)
{
    uint64_t latest_first = 0;
    uint64_t earliest_last = UINT64_MAX;
    for (size_t i = 0; i < waits->members.count; i++) {
        if (!counts(&waits->members.items[i], waits))
            continue;
        const struct checker_asked_rank *asked_rank =
            asked_rank_of(self, waits->members.items[i].rank);
        if (asked_rank->first_round > latest_first)
            latest_first = asked_rank->first_round;
        if (asked_rank->snapshot.head.round < earliest_last)
            earliest_last = asked_rank->snapshot.head.round;
    }
    return latest_first < earliest_last;
}

/* Marks the knot that we are in, with as few doubts dismissed as make us stuck. */
static bool find_knot(struct checker_wait_graph *waits)
{
    enum {
        TIMED_OUT = CHECKER_DOUBT_UNPROVEN,
        POTENTIAL = CHECKER_DOUBT_COLLECTIVE
    };
    static const unsigned attempts[] = {0, POTENTIAL, TIMED_OUT | CHECKER_DOUBT_COLLECTIVE,
                                        TIMED_OUT | CHECKER_DOUBT_COLLECTIVE |
                                            CHECKER_DOUBT_ACTIVE};
    uint32_t own = waits->members.items[0].node;
    for (size_t i = 0; i < VT_COUNT_OF(attempts); i++) {
        checker_graph_solve(&waits->graph, attempts[i]);
        if (waits->graph.nodes.items[own].stuck)
            return checker_graph_knot(&waits->graph, own);
    }
    return false;
}

/* A wait for a rank that is seen to make progress is no cause for a warning. */
static bool awaits_work(struct checker_inquiry *self, const struct checker_wait_graph *waits)
{
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct checker_asked_rank *asked_rank =
            asked_rank_of(self, waits->members.items[i].rank);
        if (asked_rank && asked_rank->worked_at > 0 &&
            self->search.now - asked_rank->worked_at <
                checker_options.deadlock_warning + STALL_GRACE)
            return true;
    }
    return false;
}

/* Tells the knot's ranks in other jobs that we have confirmed it, if we have not done so. Returns
 * whether there are any. */
static bool agree_with_other_jobs(struct checker_inquiry *self,
                                  const struct checker_wait_graph *waits)
{
    struct checker_search *search = &self->search;
    bool has_told = search->confirmed_at > 0, all_are_convinced = true;
    for (size_t i = 1; i < waits->members.count; i++) {
        int rank = waits->members.items[i].rank;
        if (!counts(&waits->members.items[i], waits) || rank < self->size)
            continue;
        if (!has_told) {
            checker_control_send(rank, CHECKER_TOPIC_QUESTION, &(uint64_t){NO_ROUND},
                                 sizeof(uint64_t));
            search->confirmed_at = search->now;
        }
        if (!vt_map_find(&search->convinced_jobs, (uint64_t)self->job_of(rank)))
            all_are_convinced = false;
    }
    if (search->confirmed_at > 0 && search->agreed_at == 0 &&
        (all_are_convinced || search->now - search->confirmed_at > PATIENCE_WITH_JOBS))
        search->agreed_at = search->now;
    return search->confirmed_at > 0;
}

static bool is_our_turn(struct checker_inquiry *self, const struct checker_wait_graph *waits)
{
    bool is_first = go_first(self, waits, waits);
    if (!agree_with_other_jobs(self, waits))
        return is_first;
    return self->search.agreed_at > 0 && self->search.now - self->search.agreed_at >=
                                             (is_first ? DELAY_IF_FIRST : DELAY_IF_NOT_FIRST);
}

static void conclude(struct checker_inquiry *self, const struct checker_blocked_process *process,
                     struct checker_wait_graph *waits)
{
    bool is_in_knot = find_knot(waits);
    bool is_warning = is_in_knot && checker_wait_graph_doubts(waits) & CHECKER_DOUBT_ACTIVE;
    bool is_sure = is_in_knot && is_confirmed(self, waits);
    if (!is_sure || is_warning) /* a knot without a proof may loosen */
        self->search.confirmed_at = self->search.agreed_at = 0;
    if (!is_in_knot) {
        bool is_victim = waits->graph.nodes.items[waits->members.items[0].node].stuck;
        double limit = checker_options.deadlock_warning;
        self->search.has_warned |= is_victim;
        if (!self->search.has_warned && limit > 0 && process->waited > limit + STALL_GRACE &&
            !(self->own.snapshot.facts.items[0].doubts & CHECKER_DOUBT_ACTIVE) &&
            !awaits_work(self, waits)) {
            self->search.has_warned = true;
            self->report_stall(waits);
        }
        return;
    }
    bool *has_reported = is_warning ? &self->search.has_warned : &self->search.has_reported;
    if (*has_reported || !is_sure)
        return;
    if (!(is_warning ? go_first(self, waits, waits) : is_our_turn(self, waits))) {
        self->search.has_warned |= is_warning;
        return;
    }
    assert(checker_wait_graph_in_knot(waits, waits->members.items[0].node));
    *has_reported = true;
    self->report_knot(waits);
}

static void look_at_self(struct checker_inquiry *self,
                         const struct checker_blocked_process *process)
{
    struct checker_snapshot snapshot = {0};
    process->describe(&snapshot);
    snapshot.head.round = self->round;
    checker_snapshot_index(&snapshot);
    store_answer(self, &self->own, &snapshot);
    for (size_t i = 0; self->own.has_answered && i < self->questions.count; i++) {
        struct checker_question question = self->questions.items[i];
        if (question.rank < self->size || self->search.agreed_at == 0)
            checker_snapshot_send(&self->own.snapshot, question.rank, question.round);
    }
    if (self->own.has_answered)
        self->questions.count = 0;
}

void checker_inquiry_tell_of_work(struct checker_inquiry *self)
{
    struct checker_snapshot working = {.head.is_working = true};
    for (size_t i = 0; i < self->questions.count; i++)
        checker_snapshot_send(&working, self->questions.items[i].rank,
                              self->questions.items[i].round);
    self->questions.count = 0;
}

void checker_inquiry_advance(struct checker_inquiry *self,
                             const struct checker_blocked_process *process, double now)
{
    if (self->search.activity != process->activity || self->search.pause == 0)
        begin(self, process->activity);
    self->search.now = now;
    bool is_new_round = now >= self->search.next_round;
    if (is_new_round) {
        self->round++;
        self->search.next_round = now + self->search.pause;
        self->search.pause =
            self->search.pause * 1.25 < LONGEST_PAUSE ? self->search.pause * 1.25 : LONGEST_PAUSE;
    }
    if (is_new_round || self->questions.count > 0)
        look_at_self(self, process);
    if (!(is_new_round || self->search.has_news) || !self->own.has_answered)
        return;
    self->search.has_news = false;
    struct checker_wait_graph waits = {.snapshot_of = snapshot_of, .context = self};
    if (checker_wait_graph_draw(&waits, self->rank)) {
        conclude(self, process, &waits);
        if (self->search.confirmed_at == 0)
            ask_around(self, &waits, process->waited, is_new_round);
    }
    checker_wait_graph_clear(&waits);
}
