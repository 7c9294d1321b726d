#include "analyzer/diverge/balance.h"

#include "util/must.h"

enum {
    BUCKETS = 1 << 18
};

struct balance {
    uint32_t *sums; /* of the first run's hashes, less those of the second */
    uint8_t uneven[BUCKETS / 8];
    struct vt_map shared_places; /* of the calls of threads other than the main one */
};

/* Without the path, as the main thread has another one to the same work. */
static uint64_t hash_of(const struct fingerprint *seen)
{
    const int64_t parts[] = {seen->role,  seen->record, seen->record == STF_RMA ? 0 : seen->peer,
                             seen->bytes, seen->tag,    seen->hash};
    return vt_hash_bytes(0, parts, sizeof parts);
}

static uint64_t place_of(const struct cursor *cursor, const struct fingerprint *seen)
{
    return vt_hash_text(0, cursor->trace->sites.items[seen->where.site].short_location);
}

struct balance *balance_open(void)
{
    struct balance *balance = must_allocate(1, sizeof *balance);
    balance->sums = must_allocate(BUCKETS, sizeof *balance->sums);
    return balance;
}

void balance_add(struct balance *balance, int side, const struct cursor *cursor,
                 const struct fingerprint *seen)
{
    uint64_t hash = hash_of(seen);
    uint32_t term = (uint32_t)(hash >> 32) | 1;
    balance->sums[hash % BUCKETS] += side == 0 ? term : -term;
    if (cursor->thread != cursor->trace->processes.items[cursor->thread->rank].threads)
        must(vt_map_put_number(&balance->shared_places, place_of(cursor, seen), 1));
}

void balance_finish(struct balance *balance)
{
    for (size_t i = 0; i < BUCKETS; i++)
        balance->uneven[i / 8] |= (balance->sums[i] != 0) << i % 8;
    free(balance->sums);
    balance->sums = NULL;
}

bool balance_is_even(const struct balance *balance, const struct cursor *cursor,
                     const struct fingerprint *seen)
{
    size_t bucket = hash_of(seen) % BUCKETS;
    return !(balance->uneven[bucket / 8] >> bucket % 8 & 1) &&
           vt_map_find(&balance->shared_places, place_of(cursor, seen)) != NULL;
}

void balance_release(struct balance *balance)
{
    if (balance != NULL)
        vt_map_clear(&balance->shared_places);
    free(balance);
}
