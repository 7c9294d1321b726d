#include "checker/facts/memory/buffer.h"

#include "checker/engine/lock.h"
#include "checker/facts/access/access.h"
#include "checker/facts/memory/checksum.h"
#include "checker/facts/memory/device.h"
#include "checker/facts/memory/valgrind.h"
#include "util/own_stack.h"

enum {
    SMALLEST_PAGE = 4096
};

struct reading {
    struct checker_region region;
    int64_t bytes;
    void *fault;
    uint64_t checksum;
    char *packed;
    uintptr_t last_page;
};

static bool may_read(const struct checker_region *region)
{
    CHECKER_LOCK_BLOCK();
    return !checker_device_owns_part(region);
}

static bool is_on_device(int64_t address)
{
    CHECKER_LOCK_BLOCK();
    return checker_device_owns(address);
}

struct attempt {
    void (*work)(void *reading);
    struct reading *reading;
    bool has_succeeded;
};

static void run_attempt(void *argument)
{
    struct attempt *attempt = argument;
    attempt->has_succeeded =
        checker_access_try(attempt->work, attempt->reading, &attempt->reading->fault);
}

/* Scattered bytes are gathered in a large block on the stack. */
static bool try_reading(void (*work)(void *reading), struct reading *reading)
{
    if (checker_region_is_dense(&reading->region))
        return checker_access_try(work, reading, &reading->fault);
    struct attempt attempt = {work, reading, false};
    vt_on_own_stack(run_attempt, &attempt);
    return attempt.has_succeeded;
}

static enum checker_reading read_buffer(const struct checker_buffer *buffer,
                                        void (*work)(void *reading), struct reading *reading)
{
    if (reading->bytes == 0 && buffer->type)
        return CHECKER_READ;
    if (!checker_buffer_region(buffer, &reading->region) || !may_read(&reading->region))
        return CHECKER_NOT_READ;
    if (try_reading(work, reading))
        return CHECKER_READ;
    int64_t suspect = checker_region_is_dense(&reading->region)
                          ? checker_region_first(&reading->region)
                          : (intptr_t)reading->fault;
    return is_on_device(suspect) ? CHECKER_NOT_READ : CHECKER_UNREADABLE;
}

static void sum(void *context)
{
    struct reading *reading = context;
    reading->checksum = checker_checksum(&reading->region, reading->bytes);
}

enum checker_reading checker_memory_checksum(const struct checker_buffer *buffer, int64_t bytes,
                                             uint64_t *checksum)
{
    if (bytes > checker_buffer_bytes(buffer) || (buffer->type && buffer->type->padded))
        return CHECKER_NOT_READ;
    struct reading reading = {.bytes = bytes};
    enum checker_reading result = read_buffer(buffer, sum, &reading);
    *checksum = reading.checksum;
    checker_valgrind_trust(checksum, sizeof *checksum);
    return result;
}

static void pack_segment(void *context, char *start, size_t length)
{
    struct reading *reading = context;
    memcpy(reading->packed, start, length);
    reading->packed += length;
}

static void pack(void *context)
{
    struct reading *reading = context;
    checker_region_visit(&reading->region, reading->bytes, pack_segment, reading);
}

enum checker_reading checker_memory_pack(const struct checker_buffer *buffer, void *packed)
{
    struct reading reading = {.bytes = checker_buffer_bytes(buffer), .packed = packed};
    return read_buffer(buffer, pack, &reading);
}

static void unpack_segment(void *context, char *start, size_t length)
{
    struct reading *reading = context;
    memcpy(start, reading->packed, length);
    reading->packed += length;
}

static void unpack(void *context)
{
    struct reading *reading = context;
    checker_region_visit(&reading->region, reading->bytes, unpack_segment, reading);
}

void checker_memory_unpack(const struct checker_buffer *buffer, const void *packed, int64_t bytes)
{
    struct reading reading = {.bytes = bytes, .packed = (char *)packed};
    if (checker_buffer_region(buffer, &reading.region))
        checker_access_try(unpack, &reading, &reading.fault);
}

/* A negative number has its last byte's top bit set on all processors that we support. */
static void find_top_bit(void *context)
{
    struct reading *reading = context;
    const struct checker_region *region = &reading->region;
    int64_t size = region->layout->extent;
    const unsigned char *first = (const unsigned char *)checker_pointer(region->base);
    for (const unsigned char *item = first; item < first + reading->bytes; item += size) {
        if (item[size - 1] & 0x80) {
            memcpy(&reading->checksum, item, (size_t)size);
            reading->packed = (char *)item;
            return;
        }
    }
}

int64_t checker_memory_find_top_bit(const struct checker_buffer *buffer, uint64_t *bits)
{
    struct reading reading = {.bytes = checker_buffer_bytes(buffer)};
    if (read_buffer(buffer, find_top_bit, &reading) != CHECKER_READ || !reading.packed)
        return -1;
    *bits = reading.checksum;
    return (reading.packed - (const char *)buffer->base) / buffer->type->size;
}

static void touch_byte(void *address)
{
    (void)*(volatile char *)address;
}

bool checker_memory_is_unmapped(int64_t address)
{
    void *fault = NULL;
    return !is_on_device(address) &&
           !checker_access_try(touch_byte, checker_pointer(address), &fault);
}

static void touch_segment(void *context, char *start, size_t length)
{
    struct reading *reading = context;
    for (size_t done = 0; done < length;) {
        uintptr_t address = (uintptr_t)start + done;
        if (address / SMALLEST_PAGE != reading->last_page)
            reading->checksum += (uint64_t) * (volatile char *)address;
        reading->last_page = address / SMALLEST_PAGE;
        done += SMALLEST_PAGE - address % SMALLEST_PAGE;
    }
}

static void touch(void *context)
{
    struct reading *reading = context;
    checker_region_visit(&reading->region, reading->bytes, touch_segment, reading);
}

enum checker_reading checker_memory_try(const struct checker_buffer *buffer, void **fault)
{
    struct reading reading = {.bytes = checker_buffer_bytes(buffer), .last_page = UINTPTR_MAX};
    enum checker_reading result = read_buffer(buffer, touch, &reading);
    *fault = reading.fault;
    return result;
}
