/* Each 16 bytes of the address space have one byte of shadow, its mark. The first mark of a block
 * has its top bit set and gives the size, for a longer block together with the next seven. So a
 * thread writes only marks of its own blocks, and needs no lock.
 *
 * The search for a block goes back through the marks of one page. For blocks that begin earlier,
 * pages and strides name the last block that covered their first byte. */
#include "checker/facts/variables/heap.h"

#include "util/compiler.h"

#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    GRAIN = 16,
    PAGE = 1 << 12,
    STRIDE = 1 << 22,
    ZONE = 1 << 28,
    ZONES = 1 << 20, /* 48 bits of address */
    FIRST = 0x80,
    LONG_FORM = 0x7f,  /* in place of a size */
    MOST_PADDING = 40, /* that glibc adds to a block, unless it maps it */
    LEAST_MAPPED = 128 << 10
};

#define TOP_BITS UINT64_C(0x8080808080808080)

struct zone {
    uintptr_t strides[ZONE / STRIDE];
    uintptr_t pages[ZONE / PAGE];
    uint8_t classes[ZONE / PAGE];
    uint8_t marks[ZONE / GRAIN + sizeof(uint64_t)];
};

_Atomic bool checker_heap_is_followed;

static struct zone *_Atomic *zones;

static void *reserve(size_t size)
{
    int saved_errno = errno;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
        madvise(memory, size, MADV_NOHUGEPAGE);
    errno = saved_errno;
    return memory == MAP_FAILED ? NULL : memory;
}

static struct zone *zone_of(uintptr_t address)
{
    return address / ZONE < ZONES ? zones[address / ZONE] : NULL;
}

static VT_COLD struct zone *open_zone(uintptr_t address)
{
    struct zone *present = NULL;
    struct zone *zone = address / ZONE < ZONES ? reserve(sizeof *zone) : NULL;
    if (!zone || atomic_compare_exchange_strong(&zones[address / ZONE], &present, zone))
        return zone;
    munmap(zone, sizeof *zone);
    return present;
}

static struct zone *zone_for(uintptr_t address)
{
    struct zone *zone = zone_of(address);
    return VT_LIKELY(zone) ? zone : open_zone(address);
}

static uint8_t *mark_of(uintptr_t start)
{
    struct zone *zone = start % GRAIN == 0 ? zone_of(start) : NULL;
    return zone ? &zone->marks[start % ZONE / GRAIN] : NULL;
}

static size_t size_at(const uint8_t *mark)
{
    if (!mark || !(*mark & FIRST))
        return 0;
    if (*mark != (FIRST | LONG_FORM))
        return *mark & LONG_FORM;
    size_t size = 0;
    for (size_t i = sizeof(uint64_t) - 1; i > 0; i--)
        size = size << 7 | (mark[i] & LONG_FORM);
    return size;
}

static void cover(struct zone *zone, uintptr_t start, uintptr_t end)
{
    uintptr_t next = (start | (PAGE - 1)) + 1;
    for (; next < end && next % STRIDE != 0; next += PAGE)
        zone->pages[next % ZONE / PAGE] = start;
    for (; next < end && (zone = zone_for(next)); next += STRIDE)
        zone->strides[next % ZONE / STRIDE] = start;
}

void checker_heap_add(void *block, size_t size)
{
    uintptr_t start = (uintptr_t)block;
    struct zone *zone = block && size > 0 && start % GRAIN == 0 ? zone_for(start) : NULL;
    if (!zone)
        return;
    uint8_t *mark = &zone->marks[start % ZONE / GRAIN];
    for (size_t i = 1; size >= LONG_FORM && i < sizeof(uint64_t); i++)
        mark[i] = size >> 7 * (i - 1) & LONG_FORM;
    *mark = FIRST | (size < LONG_FORM ? size : LONG_FORM);
    if (start % PAGE + size > PAGE)
        cover(zone, start, start + size);
}

size_t checker_heap_remove(void *block)
{
    uint8_t *mark = mark_of((uintptr_t)block);
    size_t size = size_at(mark);
    if (size > 0)
        *mark = 0;
    return size;
}

unsigned checker_heap_class(const void *address)
{
    const struct zone *zone = zone_of((uintptr_t)address);
    return zone ? zone->classes[(uintptr_t)address % ZONE / PAGE] : 0;
}

bool checker_heap_set_class(const void *start, size_t size, unsigned class)
{
    uintptr_t end = (uintptr_t)start + size;
    if (!zone_for((uintptr_t)start) || !zone_for(end - 1))
        return false;
    for (uintptr_t page = (uintptr_t)start; page < end; page += PAGE)
        zone_of(page)->classes[page % ZONE / PAGE] = (uint8_t) class;
    return true;
}

static bool holds(uintptr_t start, uintptr_t address, struct checker_heap_block *block)
{
    *block = (struct checker_heap_block){start, size_at(mark_of(start))};
    size_t alignment = block->size < GRAIN ? GRAIN / 2 : GRAIN;
    return address - start < ((block->size + alignment - 1) & ~(alignment - 1));
}

/* The start of the last block that begins at or before `address` in its page, or 0. */
static uintptr_t last_start(const struct zone *zone, uintptr_t address)
{
    const uint8_t *marks = &zone->marks[(address % ZONE - address % PAGE) / GRAIN];
    size_t last = address % PAGE / GRAIN;
    uint64_t wanted = TOP_BITS >> CHAR_BIT * (sizeof wanted - 1 - last % sizeof wanted);
    for (size_t next = last - last % sizeof wanted + sizeof wanted; next > 0; wanted = TOP_BITS) {
        uint64_t word = 0;
        next -= sizeof word;
        memcpy(&word, marks + next, sizeof word);
        word = le64toh(word) & wanted;
        if (word != 0)
            return address - address % PAGE +
                   (next + (size_t)(63 - __builtin_clzll(word)) / CHAR_BIT) * GRAIN;
    }
    return 0;
}

static bool reaches_into_page(const struct zone *zone, uintptr_t address,
                              struct checker_heap_block *block)
{
    return holds(zone->pages[address % ZONE / PAGE], address, block) ||
           holds(zone->strides[address % ZONE / STRIDE], address, block);
}

static bool find(uintptr_t address, struct checker_heap_block *block)
{
    const struct zone *zone = checker_heap_is_followed ? zone_of(address) : NULL;
    if (!zone)
        return false;
    if (zone->marks[address % ZONE / GRAIN] & FIRST)
        return holds(address - address % GRAIN, address, block);
    return reaches_into_page(zone, address, block) ||
           holds(last_start(zone, address), address, block);
}

/* A block that was freed behind our back keeps its mark, inside whatever has taken its place. */
static bool is_inside_another(struct checker_heap_block block)
{
    const struct zone *zone = zone_of(block.start);
    struct checker_heap_block outer;
    if (reaches_into_page(zone, block.start, &outer) && outer.start != block.start)
        return true;
    for (uintptr_t start = block.start; start % PAGE != 0;) {
        start = last_start(zone, start - 1);
        if (holds(start, block.start, &outer))
            return true;
    }
    return false;
}

static enum checker_block_state confirm(struct checker_heap_block block, bool is_bypassed)
{
    if (size_at(mark_of(block.start)) != block.size || is_inside_another(block))
        return CHECKER_BLOCK_IN_DOUBT;
    size_t room = checker_allocator.malloc_usable_size((void *)block.start);
    if (room < block.size)
        return CHECKER_BLOCK_IN_DOUBT;
    size_t padding = MOST_PADDING + (block.size >= LEAST_MAPPED ? (size_t)getpagesize() : 0);
    if (room - block.size <= (is_bypassed ? 0 : padding))
        return CHECKER_BLOCK_AS_KNOWN;
    checker_heap_add((void *)block.start, room);
    return CHECKER_BLOCK_WIDENED;
}

static bool is_next_allocator(uintptr_t function)
{
    return function == (uintptr_t)checker_allocator.free ||
           function == (uintptr_t)checker_allocator.realloc;
}

static void adopt(struct checker_code code)
{
    static size_t count;
    if (count == CHECKER_MOST_OWN_MODULES)
        return;
    checker_own_code[count].start = code.start;
    __atomic_store_n(&checker_own_code[count++].size, code.size, __ATOMIC_RELEASE);
}

static void start(checker_free_listener *on_pinned_free)
{
    checker_heap_on_pinned_free = on_pinned_free;
    if (!zones && checker_allocator.malloc_usable_size && (zones = reserve(ZONES * sizeof *zones)))
        checker_heap_is_followed = true;
}

const struct checker_heap veritrace_heap = {start,
                                            adopt,
                                            find,
                                            confirm,
                                            is_next_allocator,
                                            checker_heap_pin,
                                            checker_heap_unpin,
                                            checker_own_on_shortage};
