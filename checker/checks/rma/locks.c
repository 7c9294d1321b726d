/* A notice is one word: a hash of what is locked and how, the holder's place on the host, and a
 * serial number. A later notice may take the place of an earlier, which only hides a conflict. */
#include "checker/checks/rma/locks.h"

#include "checker/engine/progress/wait.h"
#include "checker/engine/transport/host.h"

#include <stdatomic.h>

enum {
    TABLE_SIZE = 4096,
    SERIAL_BITS = 16,
    PLACE_BITS = 14,
    HASH_SHIFT = SERIAL_BITS + PLACE_BITS,
    ALL_RANKS = -1
};

struct waiting {
    struct checker_wait wait;
    const _Atomic uint64_t *spot;
    uint64_t notice;
};

static _Atomic uint64_t *table;

void checker_locks_start(void)
{
    if (checker_on(CHECK_DEADLOCK_HARD) && checker_host.size <= 1 << PLACE_BITS)
        table = checker_host_share(TABLE_SIZE * sizeof *table);
}

static uint64_t key_of(const struct checker_window *window, int rank, enum checker_lock_kind kind)
{
    return vt_hash_add(~window->log.identity, 4 * (uint64_t)rank + kind);
}

static int place_of(uint64_t notice)
{
    return (int)(notice >> SERIAL_BITS & ((1 << PLACE_BITS) - 1));
}

static bool has_changed(struct checker_wait *wait)
{
    const struct waiting *self = (struct waiting *)wait;
    return *self->spot != self->notice;
}

static void describe(struct checker_wait *wait, struct checker_snapshot *snapshot)
{
    const struct waiting *self = (struct waiting *)wait;
    struct checker_fact need = {.kind = CHECKER_NEED_UNLOCK,
                                .rank = checker_host.ranks[place_of(self->notice)],
                                .identity = self->notice & ((UINT64_C(1) << HASH_SHIFT) - 1)};
    if (!has_changed(wait))
        checker_snapshot_add(snapshot, need, NULL);
}

static void await_holder(uint64_t key, const struct pmpi_call *call)
{
    static const struct checker_wait_methods methods = {
        .done = has_changed, .describe = describe, .only_checks = true};
    struct waiting self = {{&methods, call, CHECKER_ALL_OF}, &table[key % TABLE_SIZE], 0};
    self.notice = *self.spot;
    if (self.notice != 0 && self.notice >> HASH_SHIFT == key >> HASH_SHIFT &&
        place_of(self.notice) != checker_host.place)
        checker_wait_run(&self.wait);
}

/* An exclusive lock is posted for its rank, and for all ranks. */
void checker_locks_await(const struct checker_window *window, int rank, enum checker_lock_kind kind,
                         const struct pmpi_call *call)
{
    if (!table || !window->members)
        return;
    await_holder(key_of(window, rank, CHECKER_LOCKED_EXCLUSIVE), call);
    if (kind == CHECKER_LOCKED_EXCLUSIVE) {
        await_holder(key_of(window, rank, CHECKER_LOCKED_SHARED), call);
        await_holder(key_of(window, ALL_RANKS, CHECKER_LOCKED_SHARED), call);
    }
}

static void update(const struct checker_window *window, const struct checker_peer *peer, bool holds)
{
    const int ranks[] = {peer->rank, ALL_RANKS};
    for (int i = 0; i < (peer->lock == CHECKER_LOCKED_EXCLUSIVE ? 2 : 1); i++) {
        uint64_t key = key_of(window, ranks[i], peer->lock);
        uint64_t notice = key >> HASH_SHIFT << HASH_SHIFT | peer->lock_notice;
        if (holds)
            table[key % TABLE_SIZE] = notice;
        else
            atomic_compare_exchange_strong(&table[key % TABLE_SIZE], &notice, 0);
    }
}

void checker_locks_post(const struct checker_window *window, struct checker_peer *peer)
{
    static unsigned serial;
    if (!table || !window->members)
        return;
    serial = serial % ((1 << SERIAL_BITS) - 1) + 1;
    peer->lock_notice = (uint64_t)checker_host.place << SERIAL_BITS | serial;
    checker_sync_counter_open(&peer->holding, peer->lock_notice);
    update(window, peer, true);
}

void checker_locks_withdraw(const struct checker_window *window, struct checker_peer *peer)
{
    if (peer->lock_notice == 0)
        return;
    update(window, peer, false);
    checker_sync_counter_close(&peer->holding);
    peer->lock_notice = 0;
}
