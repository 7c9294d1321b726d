/* Puts a knot into words. */
#include "checker/checks/deadlock/wait_graph.h"

#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/other_jobs.h"
#include "checker/facts/threads/threads.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_IN_DETAIL = 8, /* ranks; more are grouped by their calls */
    MOST_NEEDS_SHOWN = 4,
    MOST_NEAR_MISSES = 4,
    MOST_STEPS_SHOWN = 12,
    PHRASE = 256
};

/* The ranks of the knot, in rising order. */
struct knot {
    const struct checker_wait_graph *waits;
    VT_ARRAY(struct checker_graph_rank) members;
};

static int by_rank(const void *left, const void *right)
{
    return ((const struct checker_graph_rank *)left)->rank -
           ((const struct checker_graph_rank *)right)->rank;
}

static void gather_knot(struct knot *knot)
{
    for (size_t i = 0; i < knot->waits->members.count; i++) {
        struct checker_graph_rank member = knot->waits->members.items[i];
        if (member.snapshot && checker_wait_graph_in_knot(knot->waits, member.node))
            (void)VT_ARRAY_PUSH(&knot->members, member);
    }
    if (knot->members.count > 0)
        qsort(knot->members.items, knot->members.count, sizeof *knot->members.items, by_rank);
}

static const struct checker_graph_rank *find_rank(const struct knot *knot, int rank)
{
    struct checker_graph_rank key = {.rank = rank};
    return bsearch(&key, knot->members.items, knot->members.count, sizeof key, by_rank);
}

/* A rank of the knot that `node` waits for, if possible not `self`. `owners` has ranks by node. */
static int next_rank(const struct checker_graph *graph, const struct vt_map *owners, uint32_t node,
                     int self)
{
    int next = -1;
    for (uint32_t edge = graph->nodes.items[node].first_edge[0]; edge != 0;
         edge = graph->edges.items[edge - 1].next[0]) {
        uint32_t target = graph->edges.items[edge - 1].node[0];
        if (!graph->nodes.items[target].in_knot)
            continue;
        int rank = (int)vt_map_get_number(owners, target) - 1;
        rank = rank >= 0 ? rank : next_rank(graph, owners, target, self);
        if (next < 0 || rank != self)
            next = rank;
    }
    return next;
}

/* Walks from the lowest rank until one comes up again. */
static void add_cycle(struct checker_report *report, const struct knot *knot)
{
    struct vt_map owners = {0};
    struct vt_map next = {0}; /* by rank; both hold ranks plus 1 */
    bool sound = true;
    for (size_t i = 0; i < knot->members.count; i++)
        sound &= vt_map_put_number(&owners, knot->members.items[i].node,
                                   (uint64_t)knot->members.items[i].rank + 1);
    int start = knot->members.items[0].rank;
    while (sound && !vt_map_find(&next, (uint64_t)start)) {
        int rank = next_rank(&knot->waits->graph, &owners, find_rank(knot, start)->node, start);
        sound = rank >= 0 && vt_map_put_number(&next, (uint64_t)start, (uint64_t)rank + 1);
        start = rank;
    }
    char text[PHRASE] = "";
    int length = 0;
    for (int steps = 0, rank = start; sound && (steps == 0 || rank != start); steps++) {
        if (steps < MOST_STEPS_SHOWN)
            length += snprintf(text + length, sizeof text - (size_t)length, "%d -> ", rank);
        else if (steps == MOST_STEPS_SHOWN)
            length += snprintf(text + length, sizeof text - (size_t)length, "... -> ");
        rank = (int)vt_map_get_number(&next, (uint64_t)rank) - 1;
    }
    if (sound)
        checker_report_text(report, "Cycle of waiting ranks: %s%d", text, start);
    vt_map_clear(&owners);
    vt_map_clear(&next);
}

static const char *tag_phrase(int tag, char text[PHRASE])
{
    snprintf(text, PHRASE, tag < 0 ? "any tag" : "tag %d", tag);
    return text;
}

static const char *need_phrase(const struct checker_fact *need, char text[PHRASE])
{
    char tag[PHRASE];
    if (need->kind == CHECKER_NEED_RECEIVER)
        snprintf(text, PHRASE, "rank %d to receive tag %d", need->rank, need->tag);
    else if (need->kind == CHECKER_NEED_PARTNER)
        snprintf(text, PHRASE, "rank %d to go on with a partitioned transfer", need->rank);
    else if (need->kind == CHECKER_NEED_POST || need->kind == CHECKER_NEED_COMPLETE)
        snprintf(text, PHRASE, "rank %d to call MPI_Win_%s", need->rank,
                 need->kind == CHECKER_NEED_POST ? "post" : "complete");
    else if (need->kind == CHECKER_NEED_ARRIVAL)
        snprintf(text, PHRASE, "rank %d to join in making the communicator", need->rank);
    else if (need->kind == CHECKER_NEED_UNLOCK)
        snprintf(text, PHRASE, "rank %d to unlock the window", need->rank);
    else if (need->kind == CHECKER_NEED_MESSAGE && need->rank >= 0)
        snprintf(text, PHRASE, "rank %d to send %.32s", need->rank, tag_phrase(need->tag, tag));
    else if (need->kind == CHECKER_NEED_MESSAGE)
        snprintf(text, PHRASE, "any rank to send %.32s", tag_phrase(need->tag, tag));
    else
        snprintf(text, PHRASE, "the other members to join a collective");
    return text;
}

/* The next of the wait's needs, after fact `index`, that is in the knot; or 0. */
static size_t next_need(const struct knot *knot, const struct checker_graph_rank *member,
                        size_t index)
{
    const struct checker_snapshot *snapshot = member->snapshot;
    for (index++; index < snapshot->facts.count; index++) {
        unsigned kind = snapshot->facts.items[index].kind;
        if (kind == CHECKER_FACT_WAIT || kind > CHECKER_FACT_MEMBERS)
            break;
        if (checker_wait_graph_in_knot(knot->waits, member->first_node + index))
            return index;
    }
    return 0;
}

static void add_wait(struct checker_report *report, const struct knot *knot,
                     const struct checker_graph_rank *member, size_t index)
{
    const struct checker_fact *facts = member->snapshot->facts.items;
    const char *verb = facts[index].doubts & CHECKER_DOUBT_ACTIVE ? "polls" : "waits";
    size_t need = next_need(knot, member, index);
    struct checker_origin origin;
    char phrase[PHRASE];
    if (need == 0 || !checker_snapshot_origin(member->snapshot, &facts[index], &origin))
        return;
    if (knot->members.count > MOST_IN_DETAIL) {
        checker_report_member(report, &origin, "Waiting at:");
        return;
    }
    checker_report_origin(report, &origin, "Rank %d %s for %s, at:", member->rank, verb,
                          need_phrase(&facts[need], phrase));
    for (int shown = 0; need != 0 && shown < MOST_NEEDS_SHOWN; shown++) {
        if (checker_snapshot_origin(member->snapshot, &facts[need], &origin))
            checker_report_origin(report, &origin, "Its request for %s was made at:",
                                  need_phrase(&facts[need], phrase));
        need = next_need(knot, member, need);
    }
}

static void add_thread(struct checker_report *report, const struct checker_graph_rank *member,
                       const struct checker_fact *thread)
{
    static const char *const states[] = {
        [CHECKER_THREAD_RUNNING] = "it is running",
        [CHECKER_THREAD_TIMED] = "it sleeps, or waits with a time limit",
        [CHECKER_THREAD_IN_KERNEL] = "it waits for input, a signal or another process",
        [CHECKER_THREAD_WAKEABLE] = "the signal of a timer or a child may end its wait",
        [CHECKER_THREAD_UNKNOWN] = "its state cannot be read"};
    const uint64_t name[] = {thread->identity, thread->number, 0};
    checker_report_text(report, "On rank %d, thread %d (%s) might still act: %s.", member->rank,
                        thread->rank, (const char *)name, states[thread->tag]);
    if (thread->origin_size > 0)
        checker_report_stack(
            report,
            checker_stack_unpack(member->snapshot->origins.items + thread->origin_offset,
                                 thread->origin_size),
            "That thread runs:");
}

/* Says what stands between the knot and a proof. */
static void add_doubts(struct checker_report *report, const struct knot *knot)
{
    int shown = 0;
    for (size_t i = 0; i < knot->members.count; i++) {
        const struct checker_graph_rank *member = &knot->members.items[i];
        for (size_t j = 0; j < member->snapshot->facts.count && shown < MOST_IN_DETAIL; j++) {
            const struct checker_fact *fact = &member->snapshot->facts.items[j];
            if (fact->kind == CHECKER_FACT_THREAD) {
                add_thread(report, member, fact);
                shown++;
            } else if (fact->doubts & CHECKER_DOUBT_UNPROVEN &&
                       checker_wait_graph_in_knot(knot->waits, member->first_node + j)) {
                checker_report_text(
                    report, "MPI may yet complete the transfer between ranks %d and %d by itself.",
                    member->rank, fact->rank);
                shown++;
            }
        }
    }
}

/* Reports a stray message that differs from what `need` waits for in one point only. */
static bool add_near_miss(struct checker_report *report, const struct checker_graph_rank *member,
                          const struct checker_fact *need, const struct checker_fact *stray)
{
    bool tag_fits = need->tag < 0 || need->tag == stray->tag;
    bool rank_fits = need->rank < 0 || need->rank == stray->rank;
    bool comm_fits = need->identity == stray->identity;
    if (tag_fits + rank_fits + comm_fits != 2)
        return false;
    if (!tag_fits)
        checker_report_text(report, "Near miss: rank %d sent tag %d; rank %d waits for tag %d.",
                            stray->rank, stray->tag, member->rank, need->tag);
    else if (!rank_fits)
        checker_report_text(report, "Near miss: rank %d sent tag %d; rank %d waits for rank %d.",
                            stray->rank, stray->tag, member->rank, need->rank);
    else
        checker_report_text(
            report, "Near miss: rank %d sent tag %d; rank %d waits on another communicator.",
            stray->rank, stray->tag, member->rank);
    struct checker_origin origin;
    if (checker_snapshot_origin(member->snapshot, stray, &origin))
        checker_report_origin(report, &origin, "That message was sent at:");
    return true;
}

static int add_near_misses(struct checker_report *report, const struct knot *knot,
                           const struct checker_graph_rank *member)
{
    const struct checker_fact *facts = member->snapshot->facts.items;
    size_t end = checker_wait_graph_needs_end(member->snapshot);
    for (size_t need = 0; need < end; need++) {
        if (facts[need].kind != CHECKER_NEED_MESSAGE ||
            !checker_wait_graph_in_knot(knot->waits, member->first_node + need))
            continue;
        for (size_t stray = end; stray < member->snapshot->facts.count; stray++) {
            if (facts[stray].kind == CHECKER_FACT_STRAY &&
                add_near_miss(report, member, &facts[need], &facts[stray]))
                return 1;
        }
    }
    return 0;
}

/* Warns of a receive from any source that has taken what `need` waits for. */
static bool blame_race(const struct checker_graph_rank *member, const struct checker_fact *need)
{
    const struct checker_snapshot *snapshot = member->snapshot;
    for (size_t i = 0; i < snapshot->facts.count; i++) {
        const struct checker_fact *race = &snapshot->facts.items[i];
        struct checker_origin origin;
        if (race->kind != CHECKER_FACT_RACE || race->identity != need->identity ||
            (need->rank >= 0 && need->rank != race->rank) ||
            (need->tag >= 0 && need->tag != race->tag) ||
            !checker_snapshot_origin(snapshot, race, &origin))
            continue;
        struct checker_report *report = checker_report_new(CHECK_MSG_RACE);
        checker_report_text(report,
                            "A receive from any source took tag %d from rank %d, and a later one "
                            "now waits in vain for such\na message. It could have taken one from "
                            "rank %d, which is left over.",
                            race->tag, race->rank, (int)race->number);
        checker_report_origin(report, &origin, "The receive from any source is at:");
        checker_report_on_unlock(report);
        return true;
    }
    return false;
}

static void blame_races(const struct knot *knot)
{
    for (size_t i = 0; i < knot->members.count; i++) {
        const struct checker_graph_rank *member = &knot->members.items[i];
        size_t end = checker_wait_graph_needs_end(member->snapshot);
        for (size_t need = 0; need < end; need++) {
            if (member->snapshot->facts.items[need].kind == CHECKER_NEED_MESSAGE &&
                checker_wait_graph_in_knot(knot->waits, member->first_node + need) &&
                blame_race(member, &member->snapshot->facts.items[need]))
                return;
        }
    }
}

static void name_other_jobs(struct checker_report *report, const struct checker_wait_graph *waits)
{
    for (size_t i = 0; i < checker_other_jobs.count; i++) {
        const struct checker_other_job *job = &checker_other_jobs.items[i];
        int rank = job->first;
        while (rank < job->first + job->size && !vt_map_find(&waits->numbers, (uint64_t)rank))
            rank++;
        if (rank < job->first + job->size)
            checker_report_text(report, "Rank %d + n stands for rank n of a connected job.",
                                job->first);
    }
}

static struct checker_report *open_report(unsigned doubts)
{
    struct checker_report *report = NULL;
    if (doubts & CHECKER_DOUBT_ACTIVE) {
        report = checker_report_new(CHECK_DEADLOCK_NO_PROGRESS);
        checker_report_text(report,
                            "These ranks have waited for one another, with no message, for %g s "
                            "(DEADLOCK-WARNING).\nThat is no proof of a deadlock, so the run goes "
                            "on. %s would end it.",
                            checker_options.deadlock_warning,
                            doubts & CHECKER_DOUBT_UNPROVEN ? "Setting DEADLOCK-TIMEOUT"
                                                            : "CHECK-MAX-REPORTS 1");
    } else if (doubts & CHECKER_DOUBT_COLLECTIVE) {
        /* The checks of the collective cannot let it run, so the job must end under some name. */
        report = checker_report_new(checker_on(CHECK_DEADLOCK_POTENTIAL) ? CHECK_DEADLOCK_POTENTIAL
                                                                         : CHECK_DEADLOCK_HARD);
        checker_report_set_severity(report, CHECKER_FATAL);
        checker_report_text(report, "These ranks deadlock if a collective synchronises them, which "
                                    "it may, and under the checker does.");
    } else if (doubts & CHECKER_DOUBT_UNPROVEN) {
        report = checker_report_new(CHECK_DEADLOCK_HARD);
        checker_report_text(report,
                            "These ranks have waited for one another for %g s (DEADLOCK-TIMEOUT).\n"
                            "That is no proof, as not all of their threads or requests can be "
                            "followed.",
                            checker_options.deadlock_timeout);
    } else {
        report = checker_report_new(CHECK_DEADLOCK_HARD);
        checker_report_text(report, "These ranks wait for one another, and none can go on.");
    }
    return report;
}

static struct checker_report *describe_knot(const struct checker_wait_graph *waits)
{
    struct checker_report *report = open_report(checker_wait_graph_doubts(waits));
    struct knot knot = {.waits = waits};
    gather_knot(&knot);
    if (knot.members.count == 0)
        return report;
    if (checker_on(CHECK_MSG_RACE) && !(checker_wait_graph_doubts(waits) & CHECKER_DOUBT_ACTIVE))
        blame_races(&knot);
    name_other_jobs(report, waits);
    add_cycle(report, &knot);
    const struct checker_graph_rank *end = knot.members.items + knot.members.count;
    for (const struct checker_graph_rank *member = knot.members.items; member < end; member++) {
        for (size_t i = 0; i < member->snapshot->facts.count; i++) {
            if (member->snapshot->facts.items[i].kind == CHECKER_FACT_WAIT)
                add_wait(report, &knot, member, i);
        }
    }
    int misses = 0;
    for (const struct checker_graph_rank *member = knot.members.items;
         member < end && misses < MOST_NEAR_MISSES; member++)
        misses += add_near_misses(report, &knot, member);
    add_doubts(report, &knot);
    free(knot.members.items);
    return report;
}

struct checker_report *checker_report_unfollowed(const struct checker_origin *origin)
{
    struct checker_report *report = checker_report_new(CHECK_DEADLOCK_NO_PROGRESS);
    checker_report_text(report,
                        "A call has waited for more than %g s (DEADLOCK-WARNING). No deadlock can "
                        "be shown:\nthe checker cannot see whom it waits for.",
                        checker_options.deadlock_warning);
    checker_report_origin(report, origin, "The wait is at:");
    return report;
}

static struct checker_report *describe_stall(struct checker_wait_graph *waits)
{
    const struct checker_graph_rank *absent = waits->members.items;
    const struct checker_graph_rank *end = absent + waits->members.count;
    const struct checker_snapshot *own = absent->snapshot;
    while (absent < end && absent->snapshot)
        absent++;
    struct checker_origin origin;
    if (!own || !checker_snapshot_origin(own, own->facts.items, &origin))
        return NULL;
    if (absent == end) /* the rank at the end of the chain warns */
        return checker_wait_graph_hinges_on_others(waits) ? NULL
                                                          : checker_report_unfollowed(&origin);
    struct checker_report *report = checker_report_new(CHECK_DEADLOCK_NO_PROGRESS);
    checker_report_text(report,
                        "A call has waited for more than %g s (DEADLOCK-WARNING). No deadlock can "
                        "be shown:\nrank %d is working, or is in a call that the checker cannot "
                        "follow.",
                        checker_options.deadlock_warning, absent->rank);
    name_other_jobs(report, waits);
    checker_report_origin(report, &origin, "The wait is at:");
    return report;
}

void checker_wait_graph_report(const struct checker_wait_graph *waits)
{
    checker_report_on_unlock(describe_knot(waits));
}

void checker_wait_graph_report_stall(struct checker_wait_graph *waits)
{
    checker_report_on_unlock(describe_stall(waits));
}
