/* Reading buffers. claims.c has the checks on who owns them. */
#include "checker/checks/memory/memory.h"

#include "checker/engine/handles/errors.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/facts/access/access.h"
#include "checker/facts/access/watch.h"
#include "checker/facts/memory/checksum.h"
#include "checker/facts/memory/device.h"
#include "checker/facts/memory/lifetime.h"
#include "checker/facts/memory/region.h"
#include "checker/facts/memory/unfinished.h"
#include "checker/facts/memory/valgrind.h"
#include "checker/facts/variables/home.h"
#include "util/own_stack.h"

#include <inttypes.h>
#include <string.h>

enum {
    SMALLEST_PAGE = 4096
};

static const uint64_t reading_checks =
    CHECKER_BIT(CHECK_MEMORY_INACCESSIBLE) | CHECKER_BIT(CHECK_MEMORY_MODIFICATION) |
    CHECKER_BIT(CHECK_MSG_CORRUPTED) | CHECKER_BIT(CHECK_COLLECTIVE_CORRUPTED) |
    CHECKER_BIT(CHECK_DEADLOCK_POTENTIAL) | CHECKER_BIT(CHECK_RMA_RACE) |
    CHECKER_BIT(CHECK_IO_RACE);

static const uint64_t placing_checks = CHECKER_BIT(CHECK_MEMORY_OUT_OF_BOUNDS) |
                                       CHECKER_BIT(CHECK_MEMORY_TYPE_MISMATCH) |
                                       CHECKER_BIT(CHECK_MEMORY_ILLEGAL_ACCESS);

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

bool checker_memory_check_readable(const struct pmpi_call *call,
                                   const struct checker_buffer *buffer)
{
    if (buffer->written)
        return true;
    if (checker_on(CHECK_MEMORY_ILLEGAL_ACCESS) && checker_under_valgrind())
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

static VT_THREAD_LOCAL const void *last_poll;

void checker_memory_enter_mpi(void)
{
    checker_valgrind_mute();
    checker_watches_deliver(last_poll);
}

void checker_memory_leave_mpi(const struct pmpi_call *call)
{
    last_poll = call->function->flags & PMPI_POLL ? call->caller : NULL;
    checker_watches_resume();
    checker_valgrind_unmute();
}

static void start(void)
{
    if (checker_any_on(reading_checks | placing_checks))
        checker_access_start();
    checker_allocators_start(checker_lifetime_note_free);
    checker_unfinished_start();
}

static void finish(void)
{
    CHECKER_LOCK_BLOCK();
    checker_unfinished_finish();
    checker_watches_finish();
    checker_access_finish();
}

/* The calls with buffers that no other family handles. */
static bool watches(const struct pmpi_function *function)
{
    return checker_any_on(placing_checks) &&
           (function->base == PMPI_ID_MPI_Pack || function->base == PMPI_ID_MPI_Unpack ||
            function->base == PMPI_ID_MPI_Reduce_local);
}

static bool is_sound(const struct pmpi_call *call, int position, int count_position, bool written)
{
    struct checker_buffer buffer = checker_buffer_of(
        pmpi_argument(call, position).pointer, pmpi_argument(call, count_position).integer,
        (MPI_Datatype)pmpi_argument(call, count_position + 1).integer, written);
    return checker_memory_check_place(call, &buffer);
}

static int before(struct pmpi_call *call)
{
    enum pmpi_id id = call->function->base;
    bool sound = id == PMPI_ID_MPI_Pack ? is_sound(call, 0, 1, false)
                 : id == PMPI_ID_MPI_Unpack
                     ? is_sound(call, 3, 4, true)
                     : is_sound(call, 0, 2, false) && is_sound(call, 1, 2, true);
    return sound ? MPI_SUCCESS : checker_refuse(call, MPI_ERR_BUFFER);
}

const struct checker_family checker_memory_family = {
    .start = start, .finish = finish, .watches = watches, .before = before};
