#include "checker/facts/memory/guard.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/report.h"
#include "checker/facts/access/pages.h"
#include "checker/facts/access/watch.h"
#include "checker/facts/memory/buffer.h"
#include "checker/facts/memory/lifetime.h"
#include "checker/facts/variables/home.h"

#include <stdlib.h>

enum {
    MOST_STAGED = 256 << 20, /* bytes at one time */
    WATCHES = 2
};

struct guard_watch {
    struct checker_watch watch;
    struct checker_guard *guard;
};

struct checker_guard {
    struct checker_buffer buffer;
    struct checker_region region;
    const struct checker_origin *owner;
    struct guard_watch watches[WATCHES]; /* at its first and its last bytes */
    const struct checker_stack *culprit;
    struct checker_pages *pages;
    char *stage;
    uint64_t checksum;
    bool is_summed, is_checked;
};

bool (*checker_guard_is_exposed)(struct checker_span span);

static int64_t staged_bytes;

bool checker_guards_are_on(void)
{
    return checker_on(CHECK_MEMORY_ILLEGAL_ACCESS) && !checker_under_valgrind();
}

static void note_touch(struct checker_watch *watch, const struct checker_stack *stack)
{
    struct checker_guard *guard = ((struct guard_watch *)watch)->guard;
    if (!guard->culprit)
        guard->culprit = stack;
    checker_watch_end(watch);
}

static void begin_watch(struct checker_guard *guard, int which, int64_t address,
                        struct checker_span piece)
{
    guard->watches[which] = (struct guard_watch){{.address = address,
                                                  .size = piece.high - address,
                                                  .gives_way = which > 0,
                                                  .object = piece,
                                                  .touched = note_touch},
                                                 guard};
    checker_watch_begin(&guard->watches[which].watch);
}

struct checker_guard *checker_guard_new(const struct checker_buffer *buffer,
                                        const struct checker_origin *owner)
{
    struct checker_region region;
    struct checker_guard *guard =
        checker_buffer_region(buffer, &region) ? calloc(1, sizeof *guard) : NULL;
    if (!guard)
        return NULL;
    guard->buffer = *buffer;
    guard->region = region;
    guard->owner = owner;
    bool is_dense = checker_region_is_dense(&region);
    int64_t length = is_dense ? checker_buffer_bytes(buffer) : region.layout->runs.items->length;
    int64_t first = checker_region_first(&region);
    int64_t last = (first + length - 1) & ~(int64_t)(sizeof(uint64_t) - 1);
    struct checker_span piece = {first, first + length};
    begin_watch(guard, 0, first, piece);
    if (last > first)
        begin_watch(guard, 1, last, piece);
    return guard;
}

/* Only memory that we know is the process's own: a peer could read a shared mapping too early. */
void *checker_guard_stage(struct checker_guard *guard, const struct pmpi_call *call)
{
    int64_t bytes = checker_buffer_bytes(&guard->buffer);
    struct checker_span span = checker_region_span(&guard->region);
    struct checker_home home;
    checker_home_find(call->caller, span.low, &home);
    if (bytes > MOST_STAGED - staged_bytes) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_MEMORY_ILLEGAL_ACCESS),
                          "pending receives were larger than 256 MiB in all");
        return NULL;
    }
    if (guard->is_checked || bytes <= 0 || home.kind == CHECKER_HOME_UNKNOWN ||
        span.high > home.span.high ||
        (checker_guard_is_exposed && checker_guard_is_exposed(span)) ||
        checker_memory_checksum(&guard->buffer, bytes, &guard->checksum) != CHECKER_READ ||
        !(guard->stage = malloc((size_t)bytes)))
        return NULL;
    staged_bytes += bytes;
    guard->is_summed = true;
    if (home.kind == CHECKER_ON_HEAP && checker_region_is_dense(&guard->region))
        guard->pages = checker_pages_close(span);
    return guard->stage;
}

static void stop_watching(struct checker_guard *guard)
{
    const void *culprit = guard->pages ? checker_pages_open(guard->pages) : NULL;
    if (culprit && !guard->culprit)
        guard->culprit = checker_stack_intern(&culprit, 1);
    guard->pages = NULL;
    for (int i = 0; i < WATCHES; i++)
        checker_watch_end(&guard->watches[i].watch);
}

void checker_guard_relax(struct checker_guard *guard)
{
    stop_watching(guard);
    guard->is_checked = true;
}

static VT_COLD void report_access(const struct checker_guard *guard, const struct pmpi_call *call,
                                  bool has_changed)
{
    struct checker_report *report = checker_report_new(CHECK_MEMORY_ILLEGAL_ACCESS);
    if (!has_changed) /* optimised code may load what it then does not use */
        checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report, "The program %s the buffer at %p while MPI was to fill it.",
                        has_changed ? "wrote to" : "read or wrote", guard->buffer.base);
    checker_report_stack(report, guard->culprit, "It was touched at:");
    checker_lifetime_name_owner(report, guard->owner, "it");
    checker_report_call(report, call, "The operation is completed at:");
    checker_report_on_unlock(report);
}

void checker_guard_check(struct checker_guard *guard, const struct pmpi_call *call)
{
    if (guard->is_checked)
        return;
    checker_guard_relax(guard);
    uint64_t checksum = 0;
    bool has_changed = call && guard->is_summed &&
                       checker_memory_checksum(&guard->buffer, checker_buffer_bytes(&guard->buffer),
                                               &checksum) == CHECKER_READ &&
                       checksum != guard->checksum;
    if (call && (has_changed || guard->culprit))
        report_access(guard, call, has_changed);
}

void checker_guard_end(struct checker_guard *guard, int64_t written)
{
    int64_t bytes = checker_buffer_bytes(&guard->buffer);
    stop_watching(guard);
    if (guard->stage) {
        checker_memory_unpack(&guard->buffer, guard->stage, written < bytes ? written : bytes);
        assert(staged_bytes >= bytes);
        staged_bytes -= bytes;
    }
    free(guard->stage);
    free(guard);
}
