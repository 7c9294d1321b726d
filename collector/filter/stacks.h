/* Call stacks, as chains of sites. */
#ifndef VT_COLLECTOR_FILTER_STACKS_H
#define VT_COLLECTOR_FILTER_STACKS_H

#include "config/rules.h"

struct vt_thread;

enum {
    VT_STACK_CACHE_BITS = 9
};

/* One per thread. All zeros is empty. */
struct vt_stack_cache {
    struct {
        uint64_t hash;
        uint32_t site;
    } entries[1 << VT_STACK_CACHE_BITS];
};

/* The innermost site of the calling thread's stack, counted from the return address `caller`.
 * Keeps errno. */
uint32_t vt_stack_site(struct vt_thread *thread, struct vt_stack_cache *cache, const void *caller,
                       struct vt_levels levels);

#endif
