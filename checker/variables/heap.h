/* The program's heap blocks. This part lives in libVTmc.so itself, whose allocator functions pass
 * each call on. It does nothing before start(), and knows only the blocks made since. */
#ifndef VT_CHECKER_VARIABLES_HEAP_H
#define VT_CHECKER_VARIABLES_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct checker_heap_block {
    uintptr_t start;
    size_t size; /* as the program asked for it */
};

/* A block that MPI uses. If the program frees it, it stays until the last holder lets go. */
struct checker_pin {
    _Atomic uintptr_t start;
    const void *_Atomic freed_by; /* a return address, or NULL */
    int holders;
};

struct checker_heap {
    void (*start)(void);

    /* The block that holds `address`, or in whose rounding it lies. It may be wrong while another
     * thread frees a neighbour. */
    bool (*find)(uintptr_t address, struct checker_heap_block *block);

    /* Asks the allocator too, and looks for signs of a free that we have not seen. It may fault. */
    bool (*confirm)(struct checker_heap_block block);

    /* One thread at a time. NULL if there is no room. */
    struct checker_pin *(*pin)(uintptr_t start);
    void (*unpin)(struct checker_pin *pin);
};

extern const struct checker_heap veritrace_heap;

/* The rest is between allocator.c and heap.c. */
#pragma GCC visibility push(hidden)

extern struct checker_allocator {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    size_t (*malloc_usable_size)(void *);
} checker_allocator;

extern _Atomic bool checker_heap_is_followed;

void checker_heap_add(void *block, size_t size);

/* Returns the size that the block had, or 0 if it was not known. */
size_t checker_heap_remove(void *block);

/* If the block is pinned, notes that `caller` frees it and returns true: it must stay. */
bool checker_heap_keeps(void *block, const void *caller);

#pragma GCC visibility pop

#endif
