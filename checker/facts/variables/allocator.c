/* The allocator functions of libVTmc.so. Each passes its call on to the allocator that the program
 * would have had, unless the checker itself calls. They are weak, so that a program with its own
 * can link the static library. */
#include "checker/facts/variables/heap.h"

#include "util/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* A sanitizer's run time allocates before it is ready to check anything. */
#define EARLY __attribute__((no_sanitize("address", "thread", "undefined")))
#define EXPORTED __attribute__((weak)) EARLY

#define FUNCTIONS(X)      \
    X(free)               \
    X(malloc_usable_size) \
    X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(calloc) X(malloc)

struct checker_allocator checker_allocator;

/* For what dlsym() itself allocates. */
static _Alignas(max_align_t) char nursery[4096];
static size_t nursery_used;

static EARLY bool is_in_nursery(const void *block)
{
    return (uintptr_t)block - (uintptr_t)nursery < sizeof nursery;
}

static EARLY void *from_nursery(size_t size)
{
    size_t rounded = (size / sizeof(max_align_t) + 1) * sizeof(max_align_t);
    if (size >= sizeof nursery || rounded > sizeof nursery - nursery_used)
        return NULL;
    nursery_used += rounded;
    return nursery + nursery_used - rounded;
}

/* The first allocation comes before the first thread. */
static EARLY VT_COLD bool find_allocator(void)
{
    static volatile bool searching;
    if (searching)
        return false;
    searching = true;
#define FIND(name) checker_allocator.name = dlsym(RTLD_NEXT, #name);
    FUNCTIONS(FIND)
    return checker_allocator.malloc != NULL;
}

#define IS_READY() (VT_LIKELY(checker_allocator.malloc) || find_allocator())

static EARLY void *noted(void *block, size_t size)
{
    if (checker_heap_is_followed)
        checker_heap_add(block, size);
    return block;
}

static EARLY bool is_own(const void *caller)
{
    for (size_t i = 0; i < CHECKER_MOST_OWN_MODULES; i++) {
        size_t size = __atomic_load_n(&checker_own_code[i].size, __ATOMIC_ACQUIRE);
        if ((uintptr_t)caller - checker_own_code[i].start < size)
            return true;
    }
    return false;
}

static EARLY void *allocate(size_t size, bool own)
{
    void *block = own ? checker_own_allocate(size, false) : NULL;
    if (block)
        return block;
    return IS_READY() ? noted(checker_allocator.malloc(size), size) : from_nursery(size);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED void *malloc(size_t size)
{
    return allocate(size, is_own(__builtin_return_address(0)));
}

EXPORTED void *calloc(size_t count, size_t size)
{
    size_t total = 0;
    void *block =
        is_own(__builtin_return_address(0)) && !__builtin_mul_overflow(count, size, &total)
            ? checker_own_allocate(total, true)
            : NULL;
    if (block)
        return block;
    return IS_READY() ? noted(checker_allocator.calloc(count, size), count * size)
                      : from_nursery(count * size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return IS_READY() ? noted(checker_allocator.aligned_alloc(alignment, size), size) : NULL;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return IS_READY() ? noted(checker_allocator.memalign(alignment, size), size) : NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = IS_READY() ? checker_allocator.posix_memalign(block, alignment, size) : ENOMEM;
    if (error == 0)
        noted(*block, size);
    return error;
}

EXPORTED void free(void *block)
{
    if (checker_heap_is_followed) {
        if (checker_own_free(block) || checker_heap_keeps(block, __builtin_return_address(0)))
            return;
        checker_heap_remove(block);
    }
    if (!is_in_nursery(block) && IS_READY())
        checker_allocator.free(block);
}

static EARLY void *copy_of(const void *block, size_t old_size, size_t size)
{
    void *copy = malloc(size);
    return copy && block ? memcpy(copy, block, old_size < size ? old_size : size) : copy;
}

static void *resize_own(void *block, size_t old_size, size_t size)
{
    if (block && size <= old_size)
        return block;
    void *moved = allocate(size, true);
    if (moved && block) {
        memcpy(moved, block, old_size);
        checker_own_free(block);
    }
    return moved;
}

EXPORTED void *realloc(void *block, size_t size)
{
    if (is_in_nursery(block) || !IS_READY())
        return copy_of(block, (uintptr_t)nursery + sizeof nursery - (uintptr_t)block, size);
    if (!checker_heap_is_followed)
        return checker_allocator.realloc(block, size);
    size_t own_size = checker_own_size(block);
    if (own_size > 0 || (!block && is_own(__builtin_return_address(0))))
        return resize_own(block, own_size, size);
    if (checker_heap_keeps(block, __builtin_return_address(0)))
        return copy_of(block, checker_allocator.malloc_usable_size(block), size);
    size_t old_size = checker_heap_remove(block);
    void *moved = checker_allocator.realloc(block, size);
    if (!moved && size > 0)
        checker_heap_add(block, old_size);
    return noted(moved, size);
}

/* Whoever asks may use all of it. */
EXPORTED size_t malloc_usable_size(void *block)
{
    if (checker_heap_is_followed && checker_own_size(block) > 0)
        return checker_own_size(block);
    size_t size =
        !is_in_nursery(block) && IS_READY() ? checker_allocator.malloc_usable_size(block) : 0;
    if (checker_heap_is_followed && checker_heap_remove(block) > 0)
        checker_heap_add(block, size);
    return size;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
