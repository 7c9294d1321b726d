/* The program's heap blocks. This part lives in libVTmc.so itself, whose allocator functions pass
 * each call on. It does nothing before start(), and knows only the blocks made since. */
#ifndef VT_CHECKER_FACTS_VARIABLES_HEAP_H
#define VT_CHECKER_FACTS_VARIABLES_HEAP_H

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
    struct checker_pin *next;

    /* For the listener and the holders. */
    const struct checker_stack *freed_at;
    _Atomic uint64_t taken_after, freed_after;
};

/* Runs inside the program's free() or realloc(), on any thread. It must set `freed_by`. */
typedef void checker_free_listener(struct checker_pin *pin, const void *caller);

struct checker_code {
    uintptr_t start;
    size_t size;
};

enum checker_block_state {
    CHECKER_BLOCK_AS_KNOWN,
    CHECKER_BLOCK_WIDENED, /* find() now gives all the room that the allocator has for it */
    CHECKER_BLOCK_IN_DOUBT
};

struct checker_heap {
    void (*start)(checker_free_listener *on_pinned_free);

    /* What that code allocates from now on lies outside the program's heap. */
    void (*adopt)(struct checker_code code);

    /* The block that holds `address`, or in whose rounding it lies. It may be wrong while another
     * thread frees a neighbour. */
    bool (*find)(uintptr_t address, struct checker_heap_block *block);

    /* Asks the allocator too, and looks for signs of a free or a realloc that we have not seen.
     * With `is_bypassed`, there may have been one that left no sign. It may fault. */
    enum checker_block_state (*confirm)(struct checker_heap_block block, bool is_bypassed);

    /* Whether that is the free() or the realloc() to which ours pass their calls. */
    bool (*is_next_allocator)(uintptr_t function);

    /* One thread at a time. NULL without memory. */
    struct checker_pin *(*pin)(uintptr_t start);
    void (*unpin)(struct checker_pin *pin);

    /* When the system refuses a small mapping for adopted code, it is tried again for as long as
     * `make_room` returns true. */
    void (*on_shortage)(bool (*make_room)(void));
};

extern const struct checker_heap veritrace_heap;

/* The rest is between the files of libVTmc.so. */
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

/* The class of the checker's own blocks that begin in a page; 0 for any other page. Setting it
 * fails without memory. */
unsigned checker_heap_class(const void *address);
bool checker_heap_set_class(const void *start, size_t size, unsigned class);

/* pins.c */
extern checker_free_listener *checker_heap_on_pinned_free;
struct checker_pin *checker_heap_pin(uintptr_t start);
void checker_heap_unpin(struct checker_pin *pin);

/* If the block is pinned, notes that `caller` frees it and returns true: it must stay. */
bool checker_heap_keeps(void *block, const void *caller);

/* own_heap.c */
enum {
    CHECKER_MOST_OWN_MODULES = 4
};

extern struct checker_code checker_own_code[CHECKER_MOST_OWN_MODULES];

/* NULL without memory, or if another thread is in the way. */
void *checker_own_allocate(size_t size, bool zeroed);

/* Both take any block, and return 0 or false for one that is not the checker's. */
void checker_own_on_shortage(bool (*make_room)(void));

size_t checker_own_size(const void *block);
bool checker_own_free(void *block);

#pragma GCC visibility pop

#endif
