/* The checker's own memory. Between the program's blocks it would spread those over more pages, of
 * which Open MPI attaches only 64 to a dynamic window, and lie in the way of their overruns.
 *
 * Sizes are rounded up to classes, four to each doubling. A mapping holds blocks of one class,
 * which the shadow of its pages names. No call ever waits for another thread, so neither a fork nor
 * a signal can leave one hanging. */
#include "checker/facts/variables/heap.h"

#include "util/compiler.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    GRAIN = 16,
    STEPS = 4,
    SLAB = 64 << 10,        /* the least that is mapped at once */
    LARGEST_KEPT = 4 << 20, /* larger blocks go back to the system */
    CLASSES = 160,
    TRIES = 1000
};

struct spare {
    struct spare *next;
};

static struct size_class {
    atomic_flag is_busy; /* one thread takes at a time, so that a spare cannot leave and return */
    struct spare *_Atomic spares;
    char *unused, *end;
} classes[CLASSES];

struct checker_code checker_own_code[CHECKER_MOST_OWN_MODULES];

static bool (*_Atomic room_maker)(void);

void checker_own_on_shortage(bool (*make_room)(void))
{
    room_maker = make_room;
}

/* Classes count from 1. */
static size_t size_of(unsigned class)
{
    if (class <= STEPS)
        return (size_t)GRAIN * class;
    return (size_t)(STEPS + class % STEPS) * GRAIN << (class / STEPS - 1);
}

static unsigned class_for(size_t size)
{
    size_t last = size > 0 ? (size - 1) / GRAIN : 0;
    if (last < STEPS)
        return (unsigned)last + 1;
    unsigned shift = 63 - (unsigned)__builtin_clzll(last / STEPS);
    return shift * STEPS + (unsigned)(last >> shift) + 1;
}

static void unmap(char *start, size_t size)
{
    int saved_errno = errno;
    munmap(start, size);
    errno = saved_errno;
}

/* Blocks may begin in the first `marked` bytes. */
static char *map(unsigned class, size_t size, size_t marked)
{
    int saved_errno = errno;
    char *start = NULL;
    do
        start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    while (start == MAP_FAILED && size <= LARGEST_KEPT && room_maker && room_maker());
    errno = saved_errno;
    if (start == MAP_FAILED)
        return NULL;
    if (checker_heap_set_class(start, marked, class))
        return start;
    unmap(start, size);
    return NULL;
}

static void *take(unsigned class, size_t size)
{
    struct size_class *own = &classes[class];
    struct spare *spare = atomic_load_explicit(&own->spares, memory_order_acquire);
    while (spare && !atomic_compare_exchange_weak(&own->spares, &spare, spare->next))
        continue;
    if (spare)
        return spare;
    if (size > SLAB / STEPS)
        return map(class, size, 1);
    if ((size_t)(own->end - own->unused) < size) {
        char *slab = map(class, SLAB, SLAB);
        if (!slab)
            return NULL;
        own->unused = slab;
        own->end = slab + SLAB;
    }
    own->unused += size;
    return own->unused - size;
}

void *checker_own_allocate(size_t size, bool zeroed)
{
    unsigned class = class_for(size);
    if (class >= CLASSES)
        return NULL;
    if (size_of(class) > LARGEST_KEPT)
        return map(class, size_of(class), 1);
    for (int tries = 0; tries < TRIES; tries++) {
        if (atomic_flag_test_and_set_explicit(&classes[class].is_busy, memory_order_acquire))
            continue;
        void *block = take(class, size_of(class));
        atomic_flag_clear_explicit(&classes[class].is_busy, memory_order_release);
        return block && zeroed ? __builtin_memset(block, 0, size) : block;
    }
    return NULL;
}

size_t checker_own_size(const void *block)
{
    return size_of(checker_heap_class(block));
}

bool checker_own_free(void *block)
{
    unsigned class = checker_heap_class(block);
    if (VT_LIKELY(class == 0))
        return false;
    if (size_of(class) > LARGEST_KEPT) {
        checker_heap_set_class(block, 1, 0);
        unmap(block, size_of(class));
        return true;
    }
    struct spare *spare = block;
    spare->next = atomic_load_explicit(&classes[class].spares, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&classes[class].spares, &spare->next, spare))
        continue;
    return true;
}
