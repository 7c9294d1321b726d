#include "checker/checks/deadlock/inquiry.h"

#include "checker/checks/deadlock/wait_graph.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/transport/control.h"

#include <stdlib.h>

/* In seconds. */
#define SHORTEST_PAUSE 0.02 /* between two rounds */
#define LONGEST_PAUSE 0.25
#define ANSWER_LIFETIME 0.5 /* once the next question is out */
#define STALL_GRACE 2.0     /* lets a knot be found before a mere long wait is reported */

enum {
    /* An inquiry that has heard from so many ranks stops growing if one of them takes precedence.
     * Otherwise every rank that waits for a slow one would question all the others. */
    CROWD = 32
};

/* A rank that we have asked. It has at most one open question. */
struct asked_rank {
    bool asked;
    double asked_at;
    bool has_answered;
    double worked_at;     /* when it last said that it computes between its polls, or 0 */
    uint64_t first_round; /* the one in which we first heard of its present epoch */
    struct checker_snapshot snapshot;
};

struct question {
    int rank;
    uint64_t round;
};

static VT_ARRAY(struct question) questions;
static struct vt_map asked_ranks;
static uint64_t this_round;

static struct inquiry {
    uint64_t activity;
    double now, next_round, pause;
    bool has_news;
    bool has_warned, has_reported;
    struct asked_rank self;
} inquiry;

static void on_question(int source, const void *bytes, size_t size)
{
    (void)size;
    (void)VT_ARRAY_PUSH(&questions, (struct question){source, *(const uint64_t *)bytes});
}

static void store_answer(struct asked_rank *asked_rank, struct checker_snapshot *snapshot)
{
    if (!asked_rank->has_answered || asked_rank->snapshot.head.epoch != snapshot->head.epoch)
        asked_rank->first_round = this_round;
    checker_snapshot_clear(&asked_rank->snapshot);
    asked_rank->snapshot = *snapshot;
    asked_rank->has_answered = !snapshot->failed && snapshot->facts.count > 0;
    asked_rank->asked = false;
}

static void on_answer(int source, const void *bytes, size_t size)
{
    struct asked_rank *asked_rank = vt_map_get(&asked_ranks, (uint64_t)source);
    if (!asked_rank)
        return;
    struct checker_snapshot snapshot = {0};
    checker_snapshot_read(&snapshot, bytes, size);
    if (snapshot.head.is_working)
        asked_rank->worked_at = inquiry.now;
    else
        inquiry.has_news = true;
    store_answer(asked_rank, &snapshot);
}

void checker_inquiry_start(void)
{
    checker_control_listen(CHECKER_TOPIC_QUESTION, on_question);
    checker_control_listen(CHECKER_TOPIC_ANSWER, on_answer);
}

static struct asked_rank *asked_rank_of(int rank)
{
    return rank == checker_job.rank ? &inquiry.self : vt_map_get(&asked_ranks, (uint64_t)rank);
}

static const struct checker_snapshot *snapshot_of(int rank)
{
    const struct asked_rank *asked_rank = asked_rank_of(rank);
    if (!asked_rank || !asked_rank->has_answered ||
        (asked_rank->asked && inquiry.now - asked_rank->asked_at > ANSWER_LIFETIME))
        return NULL;
    return &asked_rank->snapshot;
}

static bool ask(int rank)
{
    struct asked_rank *asked_rank = asked_rank_of(rank);
    if (!asked_rank) {
        asked_rank = calloc(1, sizeof *asked_rank);
        if (!asked_rank || !vt_map_put(&asked_ranks, (uint64_t)rank, asked_rank)) {
            free(asked_rank);
            return false;
        }
    }
    if (asked_rank->asked)
        return false;
    asked_rank->asked = true;
    asked_rank->asked_at = inquiry.now;
    checker_control_send(rank, CHECKER_TOPIC_QUESTION, &this_round, sizeof this_round);
    return true;
}

static void forget(struct asked_rank *asked_rank)
{
    checker_snapshot_clear(&asked_rank->snapshot);
    asked_rank->has_answered = false;
}

static void begin(uint64_t activity)
{
    for (size_t i = 0; i < asked_ranks.capacity; i++) {
        if (asked_ranks.entries[i].pointer)
            forget(asked_ranks.entries[i].pointer);
    }
    forget(&inquiry.self);
    inquiry = (struct inquiry){.activity = activity, .pause = SHORTEST_PAUSE};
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

/* Whether we go first among the blocked ranks of the wait-for graph, or only among those of its
 * knot. */
static bool go_first(const struct checker_wait_graph *waits, const struct checker_wait_graph *knot)
{
    uint64_t own = precedence(&waits->members.items[0]);
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct checker_graph_rank *member = &waits->members.items[i];
        if (counts(member, knot) && precedence(member) < own)
            return false;
    }
    return true;
}

/* Asks ranks that have not answered, and with `again` the others too. The number of new questions
 * grows with that of the answers, and with time. */
static void ask_around(const struct checker_wait_graph *waits, double waited, bool again)
{
    size_t answers = 0;
    for (size_t i = 1; i < waits->members.count; i++)
        answers += waits->members.items[i].snapshot != NULL;
    bool yields =
        answers >= CROWD && !go_first(waits, NULL) &&
        (checker_options.deadlock_timeout <= 0 || waited < checker_options.deadlock_timeout);
    size_t room = yields ? 0 : CROWD + answers + (again ? (size_t)(waited * 1e3) : 0);
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct checker_graph_rank *member = &waits->members.items[i];
        if (member->snapshot && again)
            ask(member->rank);
        else if (!member->snapshot && room > 0)
            room -= ask(member->rank);
    }
}

/* Whether each rank of the knot was seen in its epoch both before and after some round began. */
static bool is_confirmed(const struct checker_wait_graph *waits)
{
    uint64_t latest_first = 0;
    uint64_t earliest_last = UINT64_MAX;
    for (size_t i = 0; i < waits->members.count; i++) {
        if (!counts(&waits->members.items[i], waits))
            continue;
        const struct asked_rank *asked_rank = asked_rank_of(waits->members.items[i].rank);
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
    uint32_t self = waits->members.items[0].node;
    for (size_t i = 0; i < VT_COUNT_OF(attempts); i++) {
        checker_graph_solve(&waits->graph, attempts[i]);
        if (waits->graph.nodes.items[self].stuck)
            return checker_graph_knot(&waits->graph, self);
    }
    return false;
}

/* A wait for a rank that is seen to make progress is no cause for a warning. */
static bool awaits_work(const struct checker_wait_graph *waits)
{
    for (size_t i = 1; i < waits->members.count; i++) {
        const struct asked_rank *asked_rank = asked_rank_of(waits->members.items[i].rank);
        if (asked_rank && asked_rank->worked_at > 0 &&
            inquiry.now - asked_rank->worked_at < checker_options.deadlock_warning + STALL_GRACE)
            return true;
    }
    return false;
}

static void conclude(const struct checker_blocked_process *self, struct checker_wait_graph *waits)
{
    if (!find_knot(waits)) {
        bool is_victim = waits->graph.nodes.items[waits->members.items[0].node].stuck;
        double limit = checker_options.deadlock_warning;
        inquiry.has_warned |= is_victim;
        if (!inquiry.has_warned && limit > 0 && self->waited > limit + STALL_GRACE &&
            !(inquiry.self.snapshot.facts.items[0].doubts & CHECKER_DOUBT_ACTIVE) &&
            !awaits_work(waits)) {
            inquiry.has_warned = true;
            checker_report_on_unlock(checker_wait_graph_report_stall(waits));
        }
        return;
    }
    bool is_warning = checker_wait_graph_doubts(waits) & CHECKER_DOUBT_ACTIVE;
    bool *has_reported = is_warning ? &inquiry.has_warned : &inquiry.has_reported;
    if (*has_reported || !is_confirmed(waits))
        return;
    if (!go_first(waits, waits)) {
        inquiry.has_warned |= is_warning;
        return;
    }
    *has_reported = true;
    checker_report_on_unlock(checker_wait_graph_report(waits));
}

static void look_at_self(const struct checker_blocked_process *self)
{
    struct checker_snapshot snapshot = {0};
    self->describe(&snapshot);
    snapshot.head.round = this_round;
    checker_snapshot_index(&snapshot);
    store_answer(&inquiry.self, &snapshot);
    for (size_t i = 0; inquiry.self.has_answered && i < questions.count; i++)
        checker_snapshot_send(&inquiry.self.snapshot, questions.items[i].rank,
                              questions.items[i].round);
    if (inquiry.self.has_answered)
        questions.count = 0;
}

void checker_inquiry_tell_of_work(void)
{
    struct checker_snapshot working = {.head.is_working = true};
    for (size_t i = 0; i < questions.count; i++)
        checker_snapshot_send(&working, questions.items[i].rank, questions.items[i].round);
    questions.count = 0;
}

void checker_inquiry_advance(const struct checker_blocked_process *self, double now)
{
    if (inquiry.activity != self->activity || inquiry.pause == 0)
        begin(self->activity);
    inquiry.now = now;
    bool is_new_round = now >= inquiry.next_round;
    if (is_new_round) {
        this_round++;
        inquiry.next_round = now + inquiry.pause;
        inquiry.pause = inquiry.pause * 1.25 < LONGEST_PAUSE ? inquiry.pause * 1.25 : LONGEST_PAUSE;
    }
    if (is_new_round || questions.count > 0)
        look_at_self(self);
    if (!(is_new_round || inquiry.has_news) || !inquiry.self.has_answered)
        return;
    inquiry.has_news = false;
    struct checker_wait_graph waits = {.snapshot_of = snapshot_of};
    if (checker_wait_graph_draw(&waits, checker_job.rank)) {
        conclude(self, &waits);
        ask_around(&waits, self->waited, is_new_round);
    }
    checker_wait_graph_clear(&waits);
}
