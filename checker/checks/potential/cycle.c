#include "checker/checks/potential/cycle.h"

#include "checker/checks/potential/alternatives.h"
#include "checker/checks/potential/last_waits.h"
#include "checker/checks/potential/wildcards.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "util/hash.h"

enum {
    HASTY_SEARCHES = 16
};

/* Its wildcards follow it, and then its stops. */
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
    bool has_optional_wait;
    uint32_t wildcard_count;
};

static struct vt_map unreceived; /* the cycles that wait for a receipt, by the send's stack */
static struct checker_text outgoing;

/* The leader's send should be one that MPI has really buffered, so the shortest goes first. One
 * that may never be received goes before all, since only its own process will learn of that. Ahead
 * of both is one that is only tested, since the others may be in a real cycle as well. */
static uint64_t precedence_of(const struct checker_replay *replay)
{
    enum {
        LONGEST = (1 << 24) - 1
    };
    const struct checker_dependency *first = replay->first;
    uint64_t value = LONGEST + 3;
    if (checker_dependency_can_be_passed(first))
        value = 0;
    else if (checker_dependency_is_buffering(first) && first->needs == CHECKER_MARK_UNKNOWN)
        value = 1;
    else if (checker_dependency_is_buffering(first))
        value = 2 + (uint64_t)(first->bytes < LONGEST ? first->bytes : LONGEST);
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

static const struct checker_wildcard *wildcards_of(const struct search *search)
{
    return (const struct checker_wildcard *)(search + 1);
}

/* `size` is that of the whole message. */
static struct checker_cycle cycle_of(const struct search *search, size_t size)
{
    const char *stops = (const char *)(wildcards_of(search) + search->wildcard_count);
    return (struct checker_cycle){stops, size - (size_t)(stops - (const char *)search),
                                  search->length};
}

/* Adds the replay's stop to those so far, and sends the search to the replay that it waits for. */
static void pass_on(struct search search, const struct checker_wildcard *wildcards,
                    struct checker_cycle so_far, const struct checker_replay *replay)
{
    const struct checker_dependency *first = replay->first;
    if (first->needs == CHECKER_MARK_UNKNOWN && (!first->partner || !search.is_pressing)) {
        checker_replay_wants_pairing |= !first->partner;
        return;
    }
    size_t earlier_wildcards = search.wildcard_count;
    bool is_wildcard = first->envelope.source == CHECKER_ANY;
    if (is_wildcard) {
        checker_alternatives_keep(first->envelope);
        search.wildcard_count++;
        search.is_doubtful |=
            checker_alternatives_were_sent(first->envelope, first->source, first->number);
    }
    search.has_optional_wait |= first->is_optional;
    search.length++;
    search.places = vt_hash_add(
        search.places, checker_dependency_stack(first) ? checker_dependency_stack(first)->hash : 0);
    search.needs = first->needs;
    search.number = first->number;
    search.envelope = first->envelope;
    search.kind = first->kind;
    outgoing.size = 0;
    checker_text_append(&outgoing, &search, sizeof search);
    checker_text_append(&outgoing, wildcards, earlier_wildcards * sizeof *wildcards);
    if (is_wildcard) {
        struct checker_wildcard own = {checker_job.rank, first->source, first->envelope,
                                       first->number};
        checker_text_append(&outgoing, &own, sizeof own);
    }
    checker_text_append(&outgoing, so_far.stops, so_far.size);
    if (search.length <= CHECKER_MOST_STOPS_SHOWN && !search.is_doubtful &&
        !search.has_optional_wait)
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
                            .is_doubtful = !checker_dependency_is_buffering(replay->first)};
    pass_on(search, NULL, (struct checker_cycle){0}, replay);
}

void checker_cycle_search(struct checker_replay *replay)
{
    if (replay->first)
        lead(replay, checker_replay_lag(replay) >= CHECKER_PRESSING_LAG / 2, false);
}

/* A rank that is stopping may have sent its findings off already. */
static void report_send(const struct checker_dependency *send, struct checker_cycle cycle)
{
    checker_replay_exempt(send);
    if (checker_job.failing)
        checker_last_waits_hand_over(cycle);
    else
        checker_report_on_unlock(checker_cycle_report(cycle));
}

/* A message that is never received is another fault, which another check names. */
static void report_once_received(struct checker_dependency *send, struct checker_cycle cycle)
{
    uint64_t key = (uintptr_t)checker_dependency_stack(send);
    if (!vt_map_find(&unreceived, key)) {
        struct checker_cycle *copy = checker_insist(sizeof *copy + cycle.size);
        *copy = cycle;
        copy->stops = memcpy(copy + 1, cycle.stops, cycle.size);
        checker_insist_put(&unreceived, key, copy);
    }
    send->is_in_cycle = true;
    send->references++;
}

bool checker_cycle_is_confirmed(const struct checker_dependency *send)
{
    return send->needs != 0 && send->needs != CHECKER_MARK_UNKNOWN &&
           checker_mark_thread(send->needs) == 0;
}

void checker_cycle_confirm(const struct checker_dependency *send)
{
    if (!checker_cycle_is_confirmed(send))
        return;
    struct checker_cycle *cycle =
        vt_map_remove(&unreceived, (uintptr_t)checker_dependency_stack(send));
    if (cycle)
        report_send(send, *cycle);
    free(cycle);
}

static void report_or_keep(struct checker_dependency *send, const struct search *search,
                           struct checker_cycle cycle)
{
    if (search->wildcard_count > 0)
        checker_wildcards_keep(search->places, send, wildcards_of(search), search->wildcard_count,
                               cycle);
    else if (send->needs == CHECKER_MARK_UNKNOWN)
        report_once_received(send, cycle);
    else
        report_send(send, cycle);
}

static void conclude(struct checker_replay *replay, const struct search *search, size_t size,
                     bool is_doubtful)
{
    if (!is_doubtful && search->has_optional_wait)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL),
                          "a cycle of waits led through a test or a wait for any of several "
                          "requests, where the program might have gone on");
    else if (!is_doubtful)
        report_or_keep(replay->first, search, cycle_of(search, size));
    if (checker_dependency_can_be_passed(replay->first))
        checker_replay_exempt(replay->first);
    replay->hasty_searches = HASTY_SEARCHES;
    checker_replay_skip(replay);
}

/* The replay that the search's last wait is for, if that has stopped short of it. A message that no
 * posted receive fits can only be taken by one that is begun later. */
static struct checker_replay *stopped_replay(const struct search *search)
{
    if (search->needs != CHECKER_MARK_UNKNOWN) {
        struct checker_replay *replay = &checker_replays[checker_mark_thread(search->needs)];
        return checker_potential_is_ahead(search->needs) ? replay : NULL;
    }
    if (search->kind > CHECKER_ON_MEMBER)
        return NULL;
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
    if (search->kind >= CHECKER_ON_MEMBER)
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
    struct checker_replay *replay = stopped_replay(arrived);
    if (!replay)
        return;
    struct search search = *arrived;
    search.is_doubtful |= has_alternative(arrived, replay);
    /* A leader that only waits for the cycle would be passed round it for ever. */
    int longest = checker_job.size + (checker_job.threaded ? CHECKER_MOST_REPLAYS : 0);
    if (search.leader == checker_job.rank && search.leader_mark == checker_replay_reached(replay))
        conclude(replay, arrived, size, search.is_doubtful);
    else if (search.is_pressing && checker_dependency_can_be_passed(replay->first))
        checker_replay_skip(replay);
    else if (precedence_of(replay) < search.precedence)
        lead(replay, search.is_pressing, search.has_restarted);
    else if (search.length <= longest)
        pass_on(search, wildcards_of(arrived), cycle_of(arrived, size), replay);
    else if (!search.has_restarted)
        lead(replay, search.is_pressing, true);
}

void checker_cycle_start(void)
{
    checker_control_listen(CHECKER_TOPIC_CYCLE, on_search);
}
