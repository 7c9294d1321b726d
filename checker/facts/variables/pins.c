/* The blocks that MPI uses. Any thread's free() searches the table without a lock, so a pin stays
 * in its chain for good, and serves the next block once it has no holders. */
#include "checker/facts/variables/heap.h"

#include "util/compiler.h"
#include "util/hash.h"

#include <stdatomic.h>

enum {
    CHAIN_BITS = 14
};

static struct checker_pin *_Atomic chains[1 << CHAIN_BITS];

checker_free_listener *checker_heap_on_pinned_free;

static struct checker_pin *_Atomic *chain_of(uintptr_t start)
{
    return &chains[start * VT_HASH_MULTIPLIER >> (64 - CHAIN_BITS)];
}

static VT_COLD struct checker_pin *add_pin(struct checker_pin *_Atomic *chain)
{
    struct checker_pin *pin = checker_own_allocate(sizeof *pin, true);
    if (pin) {
        pin->next = *chain;
        *chain = pin;
    }
    return pin;
}

struct checker_pin *checker_heap_pin(uintptr_t start)
{
    struct checker_pin *_Atomic *chain = chain_of(start);
    struct checker_pin *idle = NULL;
    for (struct checker_pin *pin = *chain; pin; pin = pin->next) {
        if (pin->start == start) {
            pin->holders++;
            return pin;
        }
        if (pin->holders == 0)
            idle = pin;
    }
    if (!idle && !(idle = add_pin(chain)))
        return NULL;
    idle->holders = 1;
    atomic_store_explicit(&idle->start, start, memory_order_relaxed);
    return idle;
}

void checker_heap_unpin(struct checker_pin *pin)
{
    if (--pin->holders > 0)
        return;
    void *block = (void *)pin->start;
    atomic_store_explicit(&pin->start, 0, memory_order_relaxed);
    if (VT_UNLIKELY(pin->freed_by)) {
        pin->freed_by = NULL;
        checker_heap_remove(block);
        checker_allocator.free(block);
    }
}

bool checker_heap_keeps(void *block, const void *caller)
{
    for (struct checker_pin *pin = *chain_of((uintptr_t)block); pin && block; pin = pin->next) {
        if (pin->start == (uintptr_t)block) {
            checker_heap_on_pinned_free(pin, caller);
            return true;
        }
    }
    return false;
}
