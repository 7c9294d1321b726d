/* Memory for frames and for the records of messages. The caller holds the engine's lock. */
#ifndef VT_CHECKER_ENGINE_POOL_H
#define VT_CHECKER_ENGINE_POOL_H

#include "util/compiler.h"
#include "util/map.h"

#include <stddef.h>
#include <stdlib.h>

/* Sets aside the reserve on which the checker lives when memory runs out. */
void checker_reserve_start(void);

/* Gives up a piece of it, unless none is left, and sets checker_memory_is_short. It takes no lock,
 * so the allocator may call it. */
bool checker_reserve_release(void);

extern _Atomic bool checker_memory_is_short;

/* For a loop around an allocation that has failed, and that the current call cannot do without. It
 * gives up some of a reserve, and has checking stop soon: see checker/engine/report/shortage.h. */
void checker_await_memory(void) VT_COLD;

static inline void *checker_insist(size_t size)
{
    void *memory = NULL;
    while (VT_UNLIKELY(!(memory = malloc(size))))
        checker_await_memory();
    return memory;
}

static inline void checker_insist_put(struct vt_map *map, uint64_t key, void *value)
{
    while (VT_UNLIKELY(!vt_map_put(map, key, value)))
        checker_await_memory();
}

/* Spare blocks of one size. All zeros is the empty pool. */
struct checker_pool {
    void *spare;
};

static inline void checker_pool_give(struct checker_pool *pool, void *block)
{
    *(void **)block = pool->spare;
    pool->spare = block;
}

/* Blocks come many at a time. Singly they would lie between the program's allocations and spread
 * those over more pages, of which Open MPI attaches only 64 to a dynamic window. */
static inline void checker_pool_fill(struct checker_pool *pool, size_t size)
{
    enum {
        BATCH_BYTES = 32 << 10
    };
    size_t stride = (size + _Alignof(max_align_t) - 1) & -_Alignof(max_align_t);
    size_t count = BATCH_BYTES / stride + 1;
    char *blocks = checker_insist(count * stride);
    do
        checker_pool_give(pool, blocks + --count * stride);
    while (count > 0);
}

static inline void *checker_pool_take(struct checker_pool *pool, size_t size)
{
    if (VT_UNLIKELY(!pool->spare))
        checker_pool_fill(pool, size);
    void *block = pool->spare;
    pool->spare = *(void **)block;
    return block;
}

#endif
