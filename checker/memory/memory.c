/* Reading buffers. claims.c has the checks on who owns them. */
#include "checker/memory/memory.h"

#include "checker/lock.h"
#include "checker/memory/access.h"
#include "checker/memory/checksum.h"
#include "checker/memory/device.h"
#include "checker/memory/region.h"
#include "checker/memory/valgrind.h"

#include <inttypes.h>
#include <string.h>

enum {
    SMALLEST_PAGE = 4096
};

static const uint64_t reading_checks =
    CHECKER_BIT(CHECK_MEMORY_INACCESSIBLE) | CHECKER_BIT(CHECK_MEMORY_MODIFICATION) |
    CHECKER_BIT(CHECK_MSG_CORRUPTED) | CHECKER_BIT(CHECK_COLLECTIVE_CORRUPTED) |
    CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL);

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
    return checker_device_may_read(checker_region_span(region));
}

static bool has_device(void)
{
    CHECKER_LOCK_BLOCK();
    return checker_device_present();
}

static enum checker_reading read_buffer(const struct checker_buffer *buffer,
                                        void (*work)(void *reading), struct reading *reading)
{
    if (reading->bytes == 0 && buffer->type)
        return CHECKER_READ;
    if (!checker_buffer_region(buffer, &reading->region) || !may_read(&reading->region))
        return CHECKER_NOT_READ;
    if (checker_access_try(work, reading, &reading->fault))
        return CHECKER_READ;
    return has_device() ? CHECKER_NOT_READ : CHECKER_UNREADABLE;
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

bool checker_memory_check_readable(const struct pmpi_call *call,
                                   const struct checker_buffer *buffer)
{
    if (checker_on(CHECK_MEMORY_ILLEGAL_ACCESS))
        checker_valgrind_check_addressable(buffer);
    struct reading reading = {.bytes = checker_buffer_bytes(buffer), .last_page = UINTPTR_MAX};
    if (!checker_on(CHECK_MEMORY_INACCESSIBLE) ||
        read_buffer(buffer, touch, &reading) != CHECKER_UNREADABLE)
        return true;
    struct checker_report *report = checker_report_new(CHECK_MEMORY_INACCESSIBLE);
    checker_report_text(report,
                        "The send buffer of %" PRId64 " bytes at %p cannot be read at address %p.",
                        reading.bytes, buffer->base, reading.fault);
    checker_report_call(report, call, "It was passed to:");
    return !checker_report_emit(report);
}

static void start(void)
{
    if (checker_any_on(reading_checks))
        checker_access_start();
}

const struct checker_family checker_memory_family = {.start = start,
                                                     .finish = checker_access_finish};
