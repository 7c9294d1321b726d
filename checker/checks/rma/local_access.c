#include "checker/checks/rma/local_access.h"

#include "checker/checks/rma/epochs.h"
#include "checker/checks/rma/races.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/options.h"
#include "checker/engine/transport/host.h"
#include "checker/facts/access/access.h"
#include "checker/facts/access/watch.h"
#include "checker/facts/memory/device.h"
#include "checker/facts/order/clock.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    WORD = sizeof(uint64_t),
    WATCHES = 4,
    MOST_COPIED = 256 << 10,
    MARKS = 4 * MOST_COPIED / WORD, /* bits for each rank, one for each word */
    MOST_CHANGES = 256
};

struct guard_watch {
    struct checker_watch watch;
    struct checker_window *window;
    struct checker_span aim; /* in the window; empty if none */
};

struct checker_local_access {
    struct guard_watch watches[WATCHES];
    unsigned next_watch;
    bool is_stale;      /* the copy is */
    uint64_t copied_at; /* the earliest time of a store that the copy lacks */
    int64_t size;       /* of the copy */
    char copy[];
};

/* Which words others have ever written; windows share a rank's marks. Only on one host. */
static _Atomic uint64_t (*marks)[MARKS / 64];

void checker_local_access_start(void)
{
    if (checker_host.size == checker_job.size)
        marks = checker_host_share((size_t)checker_job.size * sizeof *marks);
}

static uint64_t mark_of(const struct checker_window *window, int64_t offset)
{
    return (window->log.identity / 64 * 64 + (uint64_t)offset / WORD) % MARKS;
}

void checker_local_access_note_remote_write(const struct checker_window *window, int rank,
                                            struct checker_span span)
{
    if (!marks || window->is_dynamic)
        return;
    _Atomic uint64_t *its = marks[checker_comm_world_rank(window->members, rank)];
    int64_t end = span.high < MOST_COPIED ? span.high : MOST_COPIED;
    for (int64_t offset = span.low > 0 ? span.low / WORD * WORD : 0; offset < end;) {
        uint64_t mark = mark_of(window, offset);
        uint64_t bits = 0;
        do
            bits |= UINT64_C(1) << mark_of(window, offset) % 64;
        while ((offset += WORD) < end && mark_of(window, offset) % 64 != 0);
        if ((its[mark / 64] & bits) != bits)
            atomic_fetch_or(&its[mark / 64], bits);
    }
}

static bool is_disturbed(const struct checker_window *window, int64_t offset)
{
    uint64_t mark = mark_of(window, offset);
    return marks[checker_job.rank][mark / 64] >> mark % 64 & 1;
}

static void note_touch(struct checker_watch *watch, const struct checker_stack *stack)
{
    const struct checker_window *window = ((struct guard_watch *)watch)->window;
    struct checker_run run = {0, watch->size, 0, 1};
    const struct checker_layout word = {.runs = {&run, 1, 1}, .high = watch->size};
    checker_window_races_own(window, CHECKER_TOUCH,
                             &(struct checker_region){&word, watch->address - window->base, 1},
                             stack, 0);
}

/* In a threaded job a touch could be dated wrongly. */
static void begin_watches(struct checker_window *window)
{
    for (int i = 0; i < WATCHES && !checker_job.threaded && !window->is_polled; i++) {
        struct guard_watch *guard_watch = &window->local->watches[i];
        if (guard_watch->watch.is_on)
            continue;
        guard_watch->window = window;
        guard_watch->watch =
            (struct checker_watch){.address = window->base + guard_watch->aim.low,
                                   .size = guard_watch->aim.high - guard_watch->aim.low,
                                   .gives_way = true,
                                   .touched = note_touch};
        checker_watch_begin(&guard_watch->watch);
    }
}

void checker_local_access_watch(struct checker_window *window, struct checker_span span)
{
    struct checker_local_access *local = window->local;
    if (!local || span.low < 0 || span.high > window->own.size)
        return;
    for (int i = 0; i < WATCHES; i++) {
        struct checker_span aim = local->watches[i].aim;
        if (aim.low < aim.high && aim.low >= span.low && aim.high <= span.high)
            return;
    }
    struct guard_watch *guard_watch = &local->watches[local->next_watch++ % WATCHES];
    checker_watch_end(&guard_watch->watch);
    guard_watch->aim =
        (struct checker_span){span.low, span.low + WORD < span.high ? span.low + WORD : span.high};
}

struct comparison {
    struct checker_window *window;
    struct checker_layout changes;
};

/* A word is read before its mark, which its writer has set before. */
static void compare(void *context)
{
    struct comparison *comparison = context;
    const struct checker_window *window = comparison->window;
    struct checker_local_access *local = window->local;
    char block[4096];
    for (int64_t start = 0; start < local->size; start += (int64_t)sizeof block) {
        size_t length = (size_t)(local->size - start) < sizeof block ? (size_t)(local->size - start)
                                                                     : sizeof block;
        if (memcmp(checker_pointer(window->base + start), local->copy + start, length) == 0)
            continue;
        memcpy(block, checker_pointer(window->base + start), length);
        atomic_thread_fence(memory_order_acquire);
        for (size_t i = 0;
             i < length && !local->is_stale && comparison->changes.runs.count < MOST_CHANGES; i++) {
            int64_t offset = start + (int64_t)i;
            if (block[i] != local->copy[offset] && !is_disturbed(window, offset))
                checker_layout_append_bytes(&comparison->changes, offset, 1);
        }
        memcpy(local->copy + start, block, length);
    }
}

static VT_COLD void report_store(const struct pmpi_call *call, int64_t offset)
{
    struct checker_report *report = checker_report_new(CHECK_RMA_EPOCH);
    checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report,
                        "MPI_MODE_NOSTORE is asserted, but byte %" PRId64 " of the window has been "
                        "changed here since the last synchronisation.",
                        offset);
    checker_report_call(report, call, "The assertion is at:");
    checker_report_on_unlock(report);
}

static void find_stores(struct checker_window *window, const struct pmpi_call *call)
{
    struct checker_local_access *local = window->local;
    struct comparison comparison = {.window = window};
    void *fault = NULL;
    if (!checker_access_try(compare, &comparison, &fault)) {
        local->is_stale = true;
    } else {
        if (call && comparison.changes.runs.count > 0) {
            checker_window_races_own(window, CHECKER_STORE,
                                     &(struct checker_region){&comparison.changes, 0, 1},
                                     checker_stack_capture(call->caller), local->copied_at);
            if (checker_epoch_assertions(call) & MPI_MODE_NOSTORE && window->fences > 0)
                report_store(call, comparison.changes.low);
        }
        local->is_stale = false;
    }
    if (comparison.changes.runs.count >= MOST_CHANGES)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores changed more than 256 pieces of a window");
    checker_layout_clear(&comparison.changes);
}

void checker_local_access_look(struct checker_window *window, const struct pmpi_call *call)
{
    if (window->local && window->local->size > 0)
        find_stores(window, call);
}

void checker_local_access_resume(struct checker_window *window)
{
    if (!window->local)
        return;
    window->local->copied_at = checker_clock_tick();
    begin_watches(window);
}

void checker_local_access_begin(struct checker_window *window)
{
    int64_t size = !marks || checker_job.threaded   ? 0
                   : window->own.size < MOST_COPIED ? window->own.size
                                                    : MOST_COPIED;
    if (window->is_shared || window->own.size == 0 || window->own.excess > 0 ||
        checker_device_owns(window->base) || checker_under_valgrind() ||
        !(window->local = calloc(1, sizeof *window->local + (size_t)size)))
        return;
    if (size > 0 && size < window->own.size)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores are seen only in the first 256 KiB of a window");
    else if (size == 0)
        CHECKER_CUT_SHORT(
            CHECKER_BIT(CHECK_RMA_RACE),
            "local stores to a window are not seen on several hosts or under MPI_THREAD_MULTIPLE");
    window->local->size = size;
    window->local->is_stale = true;
    for (int64_t i = 0; i < WATCHES && i * WORD < window->own.size; i++) {
        int64_t end = (i + 1) * WORD;
        window->local->watches[i].aim =
            (struct checker_span){i * WORD, end < window->own.size ? end : window->own.size};
    }
    checker_local_access_look(window, NULL);
    checker_local_access_resume(window);
}

void checker_local_access_end(struct checker_window *window)
{
    for (int i = 0; window->local && i < WATCHES; i++)
        checker_watch_end(&window->local->watches[i].watch);
    free(window->local);
    window->local = NULL;
}
