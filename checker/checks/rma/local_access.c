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

struct sentry {
    struct checker_watch watch;
    struct checker_window *window;
    struct checker_span aim; /* in the window; empty if none */
};

struct checker_snoop {
    struct sentry sentries[WATCHES];
    unsigned next_sentry;
    bool is_stale;      /* the copy is */
    uint64_t copied_at; /* the earliest time of a store that the copy lacks */
    int64_t size;       /* of the copy */
    char copy[];
};

/* Which words others have ever written; windows share a rank's marks. Only on one host. */
static _Atomic uint64_t (*marks)[MARKS / 64];

void checker_snoops_start(void)
{
    if (checker_host.size == checker_job.size)
        marks = checker_host_share((size_t)checker_job.size * sizeof *marks);
}

static uint64_t mark_of(const struct checker_window *window, int64_t offset)
{
    return (window->log.identity / 64 * 64 + (uint64_t)offset / WORD) % MARKS;
}

void checker_snoop_disturb(const struct checker_window *window, int rank, struct checker_span span)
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
    const struct checker_window *window = ((struct sentry *)watch)->window;
    struct checker_run run = {0, watch->size, 0, 1};
    const struct checker_layout word = {.runs = {&run, 1, 1}, .high = watch->size};
    checker_window_races_own(window, CHECKER_TOUCH,
                             &(struct checker_region){&word, watch->address - window->base, 1},
                             stack, 0);
}

/* In a threaded job a touch could be dated wrongly. */
static void post_sentries(struct checker_window *window)
{
    for (int i = 0; i < WATCHES && !checker_job.threaded && !window->is_polled; i++) {
        struct sentry *sentry = &window->snoop->sentries[i];
        if (sentry->watch.is_on)
            continue;
        sentry->window = window;
        sentry->watch = (struct checker_watch){.address = window->base + sentry->aim.low,
                                               .size = sentry->aim.high - sentry->aim.low,
                                               .gives_way = true,
                                               .touched = note_touch};
        checker_watch_begin(&sentry->watch);
    }
}

void checker_snoop_aim(struct checker_window *window, struct checker_span span)
{
    struct checker_snoop *snoop = window->snoop;
    if (!snoop || span.low < 0 || span.high > window->own.size)
        return;
    for (int i = 0; i < WATCHES; i++) {
        struct checker_span aim = snoop->sentries[i].aim;
        if (aim.low < aim.high && aim.low >= span.low && aim.high <= span.high)
            return;
    }
    struct sentry *sentry = &snoop->sentries[snoop->next_sentry++ % WATCHES];
    checker_watch_end(&sentry->watch);
    sentry->aim =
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
    struct checker_snoop *snoop = window->snoop;
    char block[4096];
    for (int64_t start = 0; start < snoop->size; start += (int64_t)sizeof block) {
        size_t length = (size_t)(snoop->size - start) < sizeof block ? (size_t)(snoop->size - start)
                                                                     : sizeof block;
        if (memcmp(checker_pointer(window->base + start), snoop->copy + start, length) == 0)
            continue;
        memcpy(block, checker_pointer(window->base + start), length);
        atomic_thread_fence(memory_order_acquire);
        for (size_t i = 0;
             i < length && !snoop->is_stale && comparison->changes.runs.count < MOST_CHANGES; i++) {
            int64_t offset = start + (int64_t)i;
            if (block[i] != snoop->copy[offset] && !is_disturbed(window, offset))
                checker_layout_append_bytes(&comparison->changes, offset, 1);
        }
        memcpy(snoop->copy + start, block, length);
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
    struct checker_snoop *snoop = window->snoop;
    struct comparison comparison = {.window = window};
    void *fault = NULL;
    if (!checker_access_try(compare, &comparison, &fault)) {
        snoop->is_stale = true;
    } else {
        if (call && comparison.changes.runs.count > 0) {
            checker_window_races_own(window, CHECKER_STORE,
                                     &(struct checker_region){&comparison.changes, 0, 1},
                                     checker_stack_capture(call->caller), snoop->copied_at);
            if (checker_epoch_assertions(call) & MPI_MODE_NOSTORE && window->fences > 0)
                report_store(call, comparison.changes.low);
        }
        snoop->is_stale = false;
    }
    if (comparison.changes.runs.count >= MOST_CHANGES)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores changed more than 256 pieces of a window");
    checker_layout_clear(&comparison.changes);
}

void checker_snoop_look(struct checker_window *window, const struct pmpi_call *call)
{
    if (window->snoop && window->snoop->size > 0)
        find_stores(window, call);
}

void checker_snoop_resume(struct checker_window *window)
{
    if (!window->snoop)
        return;
    window->snoop->copied_at = checker_clock_tick();
    post_sentries(window);
}

void checker_snoop_begin(struct checker_window *window)
{
    int64_t size = !marks || checker_job.threaded   ? 0
                   : window->own.size < MOST_COPIED ? window->own.size
                                                    : MOST_COPIED;
    if (window->is_shared || window->own.size == 0 || window->own.excess > 0 ||
        checker_device_owns(window->base) || checker_under_valgrind() ||
        !(window->snoop = calloc(1, sizeof *window->snoop + (size_t)size)))
        return;
    if (size > 0 && size < window->own.size)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores are seen only in the first 256 KiB of a window");
    else if (size == 0)
        CHECKER_CUT_SHORT(
            CHECKER_BIT(CHECK_RMA_RACE),
            "local stores to a window are not seen on several hosts or under MPI_THREAD_MULTIPLE");
    window->snoop->size = size;
    window->snoop->is_stale = true;
    for (int64_t i = 0; i < WATCHES && i * WORD < window->own.size; i++) {
        int64_t end = (i + 1) * WORD;
        window->snoop->sentries[i].aim =
            (struct checker_span){i * WORD, end < window->own.size ? end : window->own.size};
    }
    checker_snoop_look(window, NULL);
    checker_snoop_resume(window);
}

void checker_snoop_end(struct checker_window *window)
{
    for (int i = 0; window->snoop && i < WATCHES; i++)
        checker_watch_end(&window->snoop->sentries[i].watch);
    free(window->snoop);
    window->snoop = NULL;
}
