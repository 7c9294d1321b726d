#include "checker/checks/potential/cycle.h"

#include "checker/checks/potential/alternatives.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "util/hash.h"

enum {
    NOBODY = -1,
    HASTY_SEARCHES = 16
};

/* A receive from any source at which a replay of the cycle has stopped. The cycle is a deadlock
 * only if no other source ever sends a message that fits, which is known in MPI_Finalize. */
struct wildcard {
    int rank; /* or NOBODY */
    int source;
    struct checker_envelope asked;
    uint64_t order;
};

/* The stops follow it. */
struct search {
    int leader;
    int length;
    checker_mark leader_mark;
    uint64_t precedence; /* the leader's; the lowest goes first */
    uint64_t places;     /* a hash of the stops' stacks */

    /* The wait that leads to the next replay. */
    checker_mark needs;
    uint64_t number;
    struct checker_envelope envelope;
    uint8_t kind;

    bool is_pressing;
    bool has_restarted;
    bool is_doubtful; /* the program might have gone another way */
    bool is_whole;    /* it has come round, and goes to the rank of its wildcard to be kept */
    bool has_more_wildcards; /* than the one that can be followed */
    struct wildcard wildcard;
};

struct kept_search {
    size_t size;
    struct search search;
};

static struct vt_map unreceived; /* the reports that wait for a receipt, by the send's stack */
static struct vt_map undecided;  /* kept searches with a wildcard, by places */
static struct checker_text outgoing;

static const struct checker_stack *stack_of(const struct checker_dependency *dependency)
{
    return dependency->has_request ? dependency->origin.stack : dependency->wait.stack;
}

/* The leader's send should be one that MPI has really buffered, so the shortest goes first. One
 * that may never be received goes before all, since only its own process will learn of that. */
static uint64_t precedence_of(const struct checker_replay *replay)
{
    enum {
        LONGEST = (1 << 24) - 1
    };
    const struct checker_dependency *first = replay->first;
    uint64_t value = LONGEST + 2;
    if (first->kind == CHECKER_ON_BUFFERING && first->needs == CHECKER_MARK_UNKNOWN)
        value = 0;
    else if (first->kind == CHECKER_ON_BUFFERING)
        value = 1 + (uint64_t)(first->bytes < LONGEST ? first->bytes : LONGEST);
    value = value << 31 | (uint64_t)checker_job.rank;
    return value * CHECKER_MOST_REPLAYS + (uint64_t)(replay - checker_replays);
}

static void add_stop(const struct checker_dependency *first)
{
    char wait[CHECKER_ORIGIN_MAX_PACKED], request[CHECKER_ORIGIN_MAX_PACKED];
    struct checker_stop stop = {
        checker_job.rank,
        first->rank,
        first->envelope,
        (uint16_t)checker_origin_pack(&first->wait, wait),
        first->has_request ? (uint16_t)checker_origin_pack(&first->origin, request) : 0,
        first->kind};
    checker_text_append(&outgoing, &stop, sizeof stop);
    checker_text_append(&outgoing, wait, stop.wait_size);
    checker_text_append(&outgoing, request, stop.request_size);
}

static void weigh_own_wait(struct search *search, const struct checker_dependency *first)
{
    search->is_doubtful |= first->is_optional;
    if (first->envelope.source != CHECKER_ANY)
        return;
    checker_alternatives_keep(first->envelope);
    search->has_more_wildcards |= search->wildcard.rank != NOBODY;
    search->is_doubtful |=
        checker_alternatives_were_sent(first->envelope, first->source, first->number);
    search->wildcard =
        (struct wildcard){checker_job.rank, first->source, first->envelope, first->number};
}

/* Adds the replay's stop, and sends the search to the replay that it waits for. */
static void pass_on(struct search search, const void *stops, size_t size,
                    const struct checker_replay *replay)
{
    const struct checker_dependency *first = replay->first;
    if (first->needs == CHECKER_MARK_UNKNOWN && (!first->partner || !search.is_pressing)) {
        checker_replay_wants_pairing |= !first->partner;
        return;
    }
    weigh_own_wait(&search, first);
    search.length++;
    search.places = vt_hash_add(search.places, stack_of(first) ? stack_of(first)->hash : 0);
    search.needs = first->needs;
    search.number = first->number;
    search.envelope = first->envelope;
    search.kind = first->kind;
    outgoing.size = 0;
    checker_text_append(&outgoing, &search, sizeof search);
    checker_text_append(&outgoing, stops, size);
    if (search.length <= CHECKER_MOST_STOPS_SHOWN && !search.is_doubtful)
        add_stop(first);
    if (!outgoing.failed)
        checker_control_send(first->rank, CHECKER_TOPIC_CYCLE, outgoing.data, outgoing.size);
}

static void lead(const struct checker_replay *replay, bool is_pressing, bool has_restarted)
{
    struct search search = {.leader = checker_job.rank,
                            .leader_mark = checker_replay_reached(replay),
                            .precedence = precedence_of(replay),
                            .is_pressing = is_pressing,
                            .has_restarted = has_restarted,
                            .is_doubtful = replay->first->kind != CHECKER_ON_BUFFERING,
                            .wildcard.rank = NOBODY};
    pass_on(search, NULL, 0, replay);
}

void checker_cycle_search(struct checker_replay *replay)
{
    if (replay->first)
        lead(replay, checker_replay_lag(replay) >= CHECKER_PRESSING_LAG / 2, false);
}

static struct checker_report *report_of(const struct search *search, size_t size)
{
    return checker_cycle_report(search + 1, size - sizeof *search, search->length);
}

static void report_send(const struct checker_dependency *send, struct checker_report *report)
{
    checker_replay_exempt(stack_of(send));
    if (checker_job.failing)
        checker_report_drop(report);
    else
        checker_report_on_unlock(report);
}

/* A message that is never received is another fault, which another check names. */
static void report_once_received(struct checker_dependency *send, const struct search *search,
                                 size_t size)
{
    uint64_t key = (uintptr_t)stack_of(send);
    struct checker_report *report = vt_map_get(&unreceived, key);
    if (!report && (report = report_of(search, size)) && !vt_map_put(&unreceived, key, report))
        checker_report_drop(report);
    send->is_in_cycle = true;
    send->references++;
}

/* A receive in another thread than the one that had stopped does not close the cycle. */
void checker_cycle_confirm(const struct checker_dependency *send)
{
    if (send->needs == 0 || checker_mark_thread(send->needs) != 0)
        return;
    struct checker_report *report = vt_map_remove(&unreceived, (uintptr_t)stack_of(send));
    if (report)
        report_send(send, report);
}

static void hand_to_wildcard(const struct search *search, size_t size)
{
    outgoing.size = 0;
    checker_text_append(&outgoing, search, size);
    if (outgoing.failed)
        return;
    ((struct search *)outgoing.data)->is_whole = true;
    checker_control_send(search->wildcard.rank, CHECKER_TOPIC_CYCLE, outgoing.data, outgoing.size);
}

static void conclude(struct checker_replay *replay, const struct search *search, size_t size,
                     bool is_doubtful)
{
    struct checker_dependency *send = replay->first;
    bool is_received = send->needs != CHECKER_MARK_UNKNOWN;
    if (!is_doubtful && search->has_more_wildcards)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "a cycle of waits led through several receives from any source");
    else if (!is_doubtful && search->wildcard.rank != NOBODY && is_received)
        hand_to_wildcard(search, size);
    else if (!is_doubtful && search->wildcard.rank == NOBODY && is_received)
        report_send(send, report_of(search, size));
    else if (!is_doubtful && search->wildcard.rank == NOBODY)
        report_once_received(send, search, size);
    replay->hasty_searches = HASTY_SEARCHES;
    checker_replay_skip(replay);
}

/* Of the cycles through the same places, the latest has the fewest messages after it. */
static void keep(const struct search *search, size_t size)
{
    struct kept_search *kept = checker_insist(offsetof(struct kept_search, search) + size);
    kept->size = size;
    memcpy(&kept->search, search, size);
    free(vt_map_get(&undecided, search->places));
    checker_insist_put(&undecided, search->places, kept);
}

/* The replay that the search's last wait is for, if that has stopped short of it. A message that no
 * posted receive fits can only be taken by one that is begun later. */
static struct checker_replay *stopped_replay(const struct search *search)
{
    if (search->needs != CHECKER_MARK_UNKNOWN) {
        struct checker_replay *replay = &checker_replays[checker_mark_thread(search->needs)];
        return checker_potential_is_ahead(search->needs) ? replay : NULL;
    }
    if (!checker_traffic.is_stray(search->envelope, search->number)) {
        checker_replay_wants_pairing = true;
        return NULL;
    }
    return checker_replay_count == 1 && checker_replays->first ? checker_replays : NULL;
}

/* Whether another operation of this process could end the search's last wait. */
static bool has_alternative(const struct search *search, const struct checker_replay *replay)
{
    bool is_for_receiver = search->kind <= CHECKER_ON_RECEIVER;
    if (search->kind == CHECKER_ON_MEMBER)
        return false;
    if (checker_job.threaded && (checker_alternatives_share(search->envelope, !is_for_receiver) ||
                                 (search->needs == CHECKER_MARK_UNKNOWN && search->length > 1)))
        return true;
    return is_for_receiver && checker_alternatives_could_take(replay, search->envelope);
}

static void on_search(int source, const void *bytes, size_t size)
{
    (void)source;
    const struct search *arrived = bytes;
    if (arrived->is_whole) {
        keep(arrived, size);
        return;
    }
    struct checker_replay *replay = stopped_replay(arrived);
    if (!replay)
        return;
    struct search search = *arrived;
    search.is_doubtful |= has_alternative(arrived, replay);
    /* A leader that only waits for the cycle would be passed round it for ever. */
    int longest = checker_job.size + (checker_job.threaded ? CHECKER_MOST_REPLAYS : 0);
    if (search.leader == checker_job.rank && search.leader_mark == checker_replay_reached(replay))
        conclude(replay, arrived, size, search.is_doubtful);
    else if (precedence_of(replay) < search.precedence)
        lead(replay, search.is_pressing, search.has_restarted);
    else if (search.length <= longest)
        pass_on(search, arrived + 1, size - sizeof search, replay);
    else if (!search.has_restarted)
        lead(replay, search.is_pressing, true);
}

void checker_cycle_finish(void)
{
    for (size_t i = 0; i < undecided.capacity; i++) {
        struct kept_search *kept = undecided.entries[i].pointer;
        const struct wildcard *wildcard = kept ? &kept->search.wildcard : NULL;
        if (kept &&
            !checker_alternatives_were_sent(wildcard->asked, wildcard->source, wildcard->order) &&
            !checker_traffic.has_unpaired(wildcard->asked))
            checker_report_on_unlock(report_of(&kept->search, kept->size));
        free(kept);
    }
    vt_map_clear(&undecided);
}

void checker_cycle_start(void)
{
    checker_control_listen(CHECKER_TOPIC_CYCLE, on_search);
}
