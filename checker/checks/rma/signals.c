#include "checker/checks/rma/signals.h"

#include "checker/checks/potential/potential.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/order/clock.h"

/* Followed by the sender's clock. */
struct note {
    uint64_t window;
    int32_t rank;
    uint16_t signal;
    uint16_t unused;
    int64_t assertions;
};

struct waiting {
    struct checker_wait wait;
    struct checker_window *window;
    enum checker_signal signal;
    int *done;
    int code;
};

static struct checker_signals *signals_of(struct checker_peer *peer, enum checker_signal signal)
{
    return signal == CHECKER_POST ? &peer->posts : &peer->completions;
}

/* Among the counters of the giver. */
static uint64_t counter_of(const struct checker_window *window, enum checker_signal signal,
                           int receiver)
{
    return vt_hash_add(window->log.identity, 2 * (uint64_t)receiver + signal);
}

/* For the replay: the signal with that number from one member to another. */
static uint64_t event_of(const struct checker_window *window, enum checker_signal signal, int giver,
                         int receiver, uint64_t number)
{
    return vt_hash_add(vt_hash_add(counter_of(window, signal, receiver), (uint64_t)giver), number);
}

static void hear_note(int source, const void *bytes, size_t size)
{
    (void)source, (void)size;
    const struct note *note = bytes;
    struct checker_window *window = checker_window_named(note->window);
    if (!window)
        return;
    struct checker_signals *signals =
        signals_of(checker_window_peer(window, note->rank), note->signal);
    signals->heard++;
    signals->assertions = (int)note->assertions;
    if (checker_clock_bytes > 0 && !signals->clock)
        signals->clock = checker_insist(checker_clock_bytes);
    if (signals->clock)
        memcpy(signals->clock, note + 1, checker_clock_bytes);
}

void checker_signals_start(void)
{
    checker_control_listen(CHECKER_TOPIC_EPOCH, hear_note);
}

void checker_signals_expect(struct checker_window *window, enum checker_signal signal,
                            MPI_Group group)
{
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i));)
        signals_of(peer, signal)->is_awaited = false;
    int size = 0;
    PMPI_REAL(Group_size)(group, &size);
    if (size == 0)
        return;
    MPI_Group members = MPI_GROUP_NULL;
    PMPI_REAL(Win_get_group)(window->handle, &members);
    int *ranks = checker_insist(2 * (size_t)size * sizeof *ranks);
    for (int i = 0; i < size; i++)
        ranks[i] = i;
    PMPI_REAL(Group_translate_ranks)(group, size, ranks, members, ranks + size);
    for (int i = size; i < 2 * size; i++) {
        if (ranks[i] != MPI_UNDEFINED)
            signals_of(checker_window_peer(window, ranks[i]), signal)->is_awaited = true;
    }
    free(ranks);
    PMPI_REAL(Group_free)(&members);
}

void checker_signals_give(struct checker_window *window, enum checker_signal signal, int assertions)
{
    if (!window->members)
        return;
    struct note *note = checker_insist(sizeof *note + checker_clock_bytes);
    *note = (struct note){window->log.identity, window->rank, (uint16_t)signal, 0, assertions};
    if (checker_clock_bytes > 0)
        memcpy(note + 1, checker_clock_now(), checker_clock_bytes);
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i));) {
        if (!signals_of(peer, !signal)->is_awaited)
            continue;
        struct checker_sync_counter *given = &signals_of(peer, signal)->given;
        if (given->entered++ == 0)
            checker_sync_counter_open(given, counter_of(window, signal, peer->rank));
        checker_potential_announce(
            checker_peer_world_rank(window, peer),
            event_of(window, signal, window->rank, peer->rank, given->entered));
        checker_control_send(checker_peer_world_rank(window, peer), CHECKER_TOPIC_EPOCH, note,
                             sizeof *note + checker_clock_bytes);
    }
    free(note);
}

static bool is_due(const struct checker_signals *signals)
{
    return signals->is_awaited && signals->heard <= signals->used;
}

static bool all_are_heard(struct checker_wait *wait)
{
    const struct waiting *self = (struct waiting *)wait;
    CHECKER_LOCK_BLOCK();
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(self->window, &i));) {
        if (is_due(signals_of(peer, self->signal)))
            return false;
    }
    return true;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    const struct waiting *self = (struct waiting *)wait;
    const struct checker_window *window = self->window;
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i));) {
        const struct checker_signals *signals = signals_of(peer, self->signal);
        struct checker_fact need = {.kind = self->signal == CHECKER_POST ? CHECKER_NEED_POST
                                                                         : CHECKER_NEED_COMPLETE,
                                    .rank = checker_peer_world_rank(window, peer),
                                    .identity = counter_of(window, self->signal, window->rank),
                                    .number = signals->used + 1};
        if (is_due(signals) && !checker_snapshot_is_full(snapshot))
            checker_snapshot_add(snapshot, need, NULL);
    }
}

void checker_signals_await_posts(struct checker_window *window, const struct pmpi_call *call)
{
    static const struct checker_wait_methods methods = {
        .done = all_are_heard, .describe = describe, .only_checks = true};
    struct waiting self = {{&methods, call, CHECKER_ALL_OF}, window, CHECKER_POST, NULL, 0};
    if (window->members)
        checker_wait_run(&self.wait);
}

static bool test_epoch(struct checker_wait *wait)
{
    struct waiting *self = (struct waiting *)wait;
    self->code = PMPI_REAL(Win_test)(self->window->handle, self->done);
    return self->code != MPI_SUCCESS || *self->done;
}

int checker_signals_await_completions(struct checker_window *window, const struct pmpi_call *call,
                                      int *done)
{
    static const struct checker_wait_methods methods = {.done = test_epoch, .describe = describe};
    struct waiting self = {{&methods, call, CHECKER_ALL_OF}, window, CHECKER_COMPLETION, done, 0};
    if (!(call->function->flags & PMPI_POLL))
        checker_wait_run(&self.wait);
    else if (!test_epoch(&self.wait))
        checker_wait_missed(&self.wait);
    return self.code;
}

static void replay_wait(const struct checker_window *window, enum checker_signal signal,
                        struct checker_peer *peer, const struct pmpi_call *call)
{
    struct checker_dependency *event = checker_potential_expect(
        signal == CHECKER_POST ? CHECKER_ON_POST : CHECKER_ON_COMPLETION,
        checker_peer_world_rank(window, peer),
        event_of(window, signal, peer->rank, window->rank, signals_of(peer, signal)->used), 0);
    checker_potential_waited(event, call, NULL, call->function->flags & PMPI_POLL);
    checker_potential_release(event);
}

void checker_signals_use(struct checker_window *window, enum checker_signal signal,
                         const struct pmpi_call *call)
{
    checker_control_poll();
    struct checker_peer *peer = NULL;
    for (size_t i = 0; (peer = checker_window_next_peer(window, &i));) {
        struct checker_signals *signals = signals_of(peer, signal);
        if (is_due(signals))
            checker_clock_blind();
        else if (signals->is_awaited && signals->clock)
            checker_clock_learn(signals->clock);
        signals->used += signals->is_awaited;
        if (signals->is_awaited && window->members)
            replay_wait(window, signal, peer, call);
    }
}
