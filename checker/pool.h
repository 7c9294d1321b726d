/* Memory for frames and for the records of messages. The caller holds the engine's lock. */
#ifndef VT_CHECKER_POOL_H
#define VT_CHECKER_POOL_H

#include "util/compiler.h"
#include "util/map.h"

#include <poll.h>
#include <stdlib.h>

/* A lost record would pair every later message with the wrong header, so a shortage of memory is
 * waited out. */
static inline void *checker_insist(size_t size)
{
    void *memory = NULL;
    while (VT_UNLIKELY(!(memory = malloc(size))))
        poll(NULL, 0, 1);
    return memory;
}

static inline void checker_insist_put(struct vt_map *map, uint64_t key, void *value)
{
    while (VT_UNLIKELY(!vt_map_put(map, key, value)))
        poll(NULL, 0, 1);
}

/* Spare blocks of one size. All zeros is the empty pool. */
struct checker_pool {
    void *spare;
};

static inline void *checker_pool_take(struct checker_pool *pool, size_t size)
{
    void *block = pool->spare;
    if (VT_UNLIKELY(!block))
        return checker_insist(size);
    pool->spare = *(void **)block;
    return block;
}

static inline void checker_pool_give(struct checker_pool *pool, void *block)
{
    *(void **)block = pool->spare;
    pool->spare = block;
}

#endif
