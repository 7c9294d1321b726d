/* A set of ranks is deadlocked if, at one instant,
 *  - each is inside a blocking call, and has no other thread that could call MPI;
 *  - each has an operation whose partner has not done its part, as the counts of messages and
 *    collectives show;
 *  - every operation that could end such a call needs a rank of the set;
 *  - and they have all been in MPI for long enough to finish any transfer that was under way. */
#include "analyzer/status/deadlock.h"

#include "util/must.h"

enum {
    SLOWEST_NS_PER_BYTE = 100
};

static bool is_blocked_by(const struct status_need *need, const bool *set)
{
    size_t inside = 0;
    for (size_t i = 0; i < need->ranks.count; i++)
        inside += set[need->ranks.items[i]];
    return inside > 0 && (need->needs_all || inside == need->ranks.count);
}

static bool stays_unmet(const struct status_need *need, const bool *set, bool strictly)
{
    return strictly ? !need->is_open && is_blocked_by(need, set)
                    : need->ranks.count == 0 || is_blocked_by(need, set);
}

/* Takes out of the set each rank that one outside of it could release. Returns how many stay.
 * The sweeps go up and down in turn, so that two of them release a whole chain of neighbours. */
static size_t close_set(const struct status *status, bool *set, bool strictly)
{
    size_t count = status->trace->processes.count;
    bool *is_blocked = must_allocate(status->needs.count, sizeof *is_blocked);
    size_t left = count + 1;
    for (size_t before = 0, sweep = 0; left > 0 && left != before; sweep++) {
        for (size_t i = 0; i < status->needs.count; i++)
            is_blocked[i] = stays_unmet(&status->needs.items[i], set, strictly);
        before = left;
        left = 0;
        for (size_t step = 0; step < count; step++) {
            size_t rank = sweep % 2 == 0 ? step : count - 1 - step;
            const id_list *needs = &status->ranks[rank].needs;
            bool has_reason = false;
            for (size_t i = 0; set[rank] && i < needs->count; i++) {
                const struct status_need *need = &status->needs.items[needs->items[i]];
                set[rank] = need->ranks.count == 1 ? stays_unmet(need, set, strictly)
                                                   : is_blocked[needs->items[i]];
                has_reason |= strictly ? need->is_certain : need->ranks.count > 0;
            }
            set[rank] &= has_reason;
            left += set[rank];
        }
    }
    free(is_blocked);
    return left;
}

/* A rank of the set that `rank` waits for. */
static uint32_t successor(const struct status *status, const bool *set, uint32_t rank)
{
    uint32_t best = rank;
    int best_merit = -1;
    const id_list *needs = &status->ranks[rank].needs;
    for (size_t i = 0; i < needs->count; i++) {
        const struct status_need *need = &status->needs.items[needs->items[i]];
        int merit = 2 * !need->is_weak + need->is_certain;
        for (size_t k = 0; merit > best_merit && k < need->ranks.count; k++) {
            uint32_t other = need->ranks.items[k];
            if (set[other] && (other != rank || need->ranks.count == 1)) {
                best = other;
                best_merit = merit;
            }
        }
    }
    return best;
}

static void find_cycle(struct status *status, const bool *set)
{
    bool *seen = must_allocate(status->trace->processes.count, sizeof *seen);
    uint32_t rank = 0;
    while (!set[rank])
        rank++;
    for (; !seen[rank]; rank = successor(status, set, rank))
        seen[rank] = true;
    do
        MUST_PUSH(&status->cycle, rank);
    while ((rank = successor(status, set, rank)) != status->cycle.items[0]);
    free(seen);
}

/* Why a rank that waits might go on all the same, or NULL. */
static const char *doubt_about(const struct status *status, uint32_t rank, int64_t latest_start)
{
    const struct status_rank *is = &status->ranks[rank];
    const struct tail *tail = &status->tails[rank];
    if (tail->place == TAIL_POLLING)
        return "a rank that polls may give up";
    if (is->doing == NULL)
        return "not every rank has answered";
    if (is->has_active_threads || tail->waiting_threads > 1)
        return "another thread might still call MPI";
    if (is->doing->activity != STF_IN_MPI && is->doing->site != 0)
        return "a rank is in one of the program's callbacks";
    return is->quiet_since > latest_start ? "a transfer may still be under way" : NULL;
}

/* Why there would be no proof, where no rank gives a reason. */
static const char *reason_without_doubts(const struct status *status)
{
    const struct trace *trace = status->trace;
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        if (!status->tails[rank].is_whole &&
            (trace->filtered || !trace->processes.items[rank].whole))
            return "the trace lacks some of their calls";
        if (!status->tails[rank].is_whole)
            return "their messages have not been counted; --whole does that";
    }
    return "the trace does not show all that their calls wait for";
}

bool deadlock_find(struct status *status)
{
    size_t count = status->trace->processes.count;
    bool *waiting = must_allocate(count, sizeof *waiting);
    bool *proved = must_allocate(count, sizeof *proved);
    for (size_t rank = 0; rank < count; rank++)
        waiting[rank] = status->ranks[rank].needs.count > 0 &&
                        status->now - status->ranks[rank].quiet_since > STATUS_SECOND;
    bool is_proved = false;
    if (close_set(status, waiting, false) > 0) {
        int64_t instant = status->now;
        int64_t largest = 0;
        for (size_t rank = 0; rank < count; rank++) {
            instant = waiting[rank] ? MIN(instant, status->ranks[rank].news) : instant;
            largest = MAX(largest, status->tails[rank].largest_transfer);
        }
        int64_t latest_start =
            instant - STATUS_SECOND - MIN(largest, INT64_C(1) << 40) * SLOWEST_NS_PER_BYTE;
        for (uint32_t rank = 0; rank < count; rank++) {
            const char *doubt = waiting[rank] ? doubt_about(status, rank, latest_start) : NULL;
            proved[rank] = waiting[rank] && doubt == NULL;
            status->doubt = status->doubt ? status->doubt : doubt;
        }
        if (status->doubt == NULL)
            status->doubt = reason_without_doubts(status);
        is_proved = close_set(status, proved, true) > 0;
        find_cycle(status, is_proved ? proved : waiting);
    }
    for (size_t rank = 0; rank < count; rank++)
        status->ranks[rank].is_deadlocked = is_proved && proved[rank];
    free(waiting);
    free(proved);
    return is_proved;
}
