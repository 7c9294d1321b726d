#include "checker/facts/leaks/lost_handles.h"

#include "util/maps.h"
#include "util/process_state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* In bytes. They keep a search under about a second. */
#define MOST_MAPPED (UINT64_C(32) << 30)
#define MOST_READ (UINT64_C(1) << 30)

#define PAGE_HAS_DATA (UINT64_C(3) << 62) /* in /proc/self/pagemap: present or swapped */

enum {
    PAGES_AT_ONCE = 64,
    OWN_STACK_BELOW = 16 << 10 /* what this file's calls may use */
};

struct range {
    uintptr_t low, high;
};

struct search {
    struct checker_handle_sample found;
    struct range skipped[2];
    int memory, pages;
    size_t page_size;
    char *buffer;
    uint64_t mapped, read;
};

static bool add_holder(struct search *search, uintptr_t address)
{
    for (size_t i = 0; i < sizeof search->skipped / sizeof *search->skipped; i++) {
        if (address >= search->skipped[i].low && address < search->skipped[i].high)
            return true;
    }
    if (search->found.holder_count == CHECKER_MOST_HOLDERS)
        return false;
    search->found.holders[search->found.holder_count++] = address;
    return true;
}

/* Packed structures count too, so no alignment is assumed. */
static bool search_bytes(struct search *search, uintptr_t start, size_t size)
{
    uint32_t value = ~search->found.inverse;
    ssize_t length = pread(search->memory, search->buffer, size + sizeof value - 1, (off_t)start);
    search->read += size;
    if (length < (ssize_t)size || search->read > MOST_READ)
        return false;
    const char *end = search->buffer + length;
    for (const char *next = search->buffer;
         (next = memmem(next, (size_t)(end - next), &value, sizeof value)); next++) {
        if (!add_holder(search, start + (uintptr_t)(next - search->buffer)))
            return false;
    }
    return true;
}

/* Reading a page that was never touched would make the kernel map it. */
static bool search_range(struct search *search, struct range range)
{
    size_t page = search->page_size;
    search->mapped += range.high - range.low;
    for (uintptr_t start = range.low; start < range.high; start += PAGES_AT_ONCE * page) {
        uint64_t entries[PAGES_AT_ONCE];
        size_t count = MIN(PAGES_AT_ONCE, (range.high - start) / page);
        ssize_t size = (ssize_t)(count * sizeof *entries);
        if (search->mapped > MOST_MAPPED || pread(search->pages, entries, (size_t)size,
                                                  (off_t)(start / page * sizeof *entries)) != size)
            return false;
        for (size_t first = 0, end = 0; first < count; first = ++end) {
            while (end < count && entries[end] & PAGE_HAS_DATA)
                end++;
            if (end > first && !search_bytes(search, start + first * page, (end - first) * page))
                return false;
        }
    }
    return true;
}

/* Devices, and the queues in which Open MPI's messages carry the addresses of their requests. */
static bool is_left_out(const char *name)
{
    return strstr(name, "/vader_segment.") || strstr(name, "/sm_segment.") ||
           strstr(name, "anon_inode:") == name ||
           (strstr(name, "/dev/") == name && !strstr(name, "/dev/shm/") &&
            !strstr(name, "/dev/zero"));
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern void __asan_get_shadow_mapping(size_t *scale, size_t *offset) __attribute__((weak));

/* AddressSanitizer maps terabytes for its notes on all memory, which ends with the main stack. */
static bool is_shadow(struct range range)
{
    if (!__asan_get_shadow_mapping)
        return false;
    size_t scale = 0, offset = 0;
    __asan_get_shadow_mapping(&scale, &offset);
    return range.low >= offset && range.low - offset <= getauxval(AT_RANDOM) >> scale;
}

static bool search_mapping(const struct vt_mapping *mapping, void *search)
{
    struct range range = {mapping->start, mapping->end};
    return strncmp(mapping->permissions, "rw", 2) != 0 || is_left_out(mapping->name) ||
           is_shadow(range) || search_range(search, range);
}

static bool find_holders(struct checker_handle_sample *sample, const void *own_frames_end)
{
    int saved_errno = errno;
    struct search search = {.found.inverse = sample->inverse,
                            .memory = open(VT_PROC_SELF("mem"), O_RDONLY | O_CLOEXEC),
                            .pages = open(VT_PROC_SELF("pagemap"), O_RDONLY | O_CLOEXEC),
                            .page_size = (size_t)getpagesize()};
    size_t size = (PAGES_AT_ONCE + 1) * search.page_size;
    search.buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    search.skipped[0] = (struct range){(uintptr_t)search.buffer, (uintptr_t)search.buffer + size};
    search.skipped[1] = (struct range){(uintptr_t)__builtin_frame_address(0) - OWN_STACK_BELOW,
                                       (uintptr_t)own_frames_end};
    bool is_whole = search.buffer != MAP_FAILED && vt_maps_visit(0, search_mapping, &search);
    if (search.buffer != MAP_FAILED)
        munmap(search.buffer, size);
    close(search.memory);
    close(search.pages);
    *sample = search.found;
    errno = saved_errno;
    return is_whole;
}

static uint32_t inverse_of(const void *handle)
{
    uint32_t value = 0;
    memcpy(&value, handle, sizeof value);
    return ~value;
}

bool checker_handle_sample_take(struct checker_handle_sample *sample, const void *handle,
                                const void *own_frames_end)
{
    sample->inverse = inverse_of(handle);
    return find_holders(sample, own_frames_end);
}

bool checker_handle_sample_is_lost(const struct checker_handle_sample *sample, const void *handle,
                                   const void *own_frames_end)
{
    struct checker_handle_sample now = {.inverse = sample->inverse};
    if (inverse_of(handle) == sample->inverse || !find_holders(&now, own_frames_end))
        return false;
    for (int i = 0, known = 0; i < now.holder_count; i++) { /* both lists rise */
        while (known < sample->holder_count && sample->holders[known] < now.holders[i])
            known++;
        if (known == sample->holder_count || sample->holders[known] != now.holders[i])
            return false;
    }
    return true;
}
