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
#include "checker/facts/variables/instructions.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WORD = sizeof(uint64_t),
    WATCHES = 4,
    MOST_GUESSES = 2,
    MOST_COPIED = 256 << 10,
    MARKS = 4 * MOST_COPIED / WORD, /* bits for each rank, one for each word */
    MOST_CHANGES = 256
};

/* Most watch one byte, so that an access and a put that both cover it surely overlap. One that
 * watches two elements sees more, but only of races with a write that covers both. */
struct element_watch {
    struct checker_watch watch;
    struct checker_window *window;
    int64_t aim; /* in the window; -1 if none */
    int64_t width;
    uint64_t since; /* the earliest time of an access that has not been told */
    const struct checker_stack *first_touch; /* since the copy was compared; or NULL */
};

struct checker_local_access {
    struct element_watch watches[WATCHES];
    unsigned aims, guesses;
    int64_t element_size;
    struct checker_text touches; /* records of those beside a call that is still under way */
    bool is_stale;               /* the copy is */
    uint64_t copied_at;          /* the earliest time of a store that the copy lacks */
    int64_t size;                /* of the copy */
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

static void send_own(const struct checker_window *window, struct checker_text *records,
                     uint64_t time)
{
    checker_accesses_send(records, checker_job.rank, window->log.identity, time);
}

/* The access lay somewhere between two looks. It is taken to begin at the second and to end at the
 * first, which can only hide a race. But one beside a call that is held back could as well have
 * come at the end of that call, unless its thread may call MPI too, and tell others of it. */
static void note_touch(struct checker_watch *watch, const struct checker_stack *stack)
{
    struct element_watch *element = (struct element_watch *)watch;
    const struct checker_window *window = element->window;
    int64_t size = MAX(watch->size, watch->doubt);
    struct checker_run run = {0, size, 0, 1};
    const struct checker_layout bytes = {.runs = {&run, 1, 1}, .high = size};
    struct checker_text record = {0};
    bool lasts = checker_watches_are_wide() && !checker_job.threaded;
    bool may_poll = !stack || checker_instructions_decide(stack->returns[0]);
    checker_window_races_own(window, may_poll ? CHECKER_POLL : CHECKER_TOUCH,
                             &(struct checker_region){&bytes, element->aim, 1}, stack,
                             lasts ? &window->local->touches : &record);
    send_own(window, &record, element->since);
    if (!element->first_touch && element->width == 1)
        element->first_touch = stack;
}

static void note_look(struct checker_watch *watch)
{
    struct element_watch *element = (struct element_watch *)watch;
    struct checker_text *touches = &element->window->local->touches;
    element->since = checker_clock_tick();
    if (touches->size > 0 && !checker_watches_are_wide())
        send_own(element->window, touches, element->since);
}

static void begin_watches(struct checker_window *window)
{
    for (int i = 0; i < WATCHES && !window->is_polled; i++) {
        struct element_watch *element = &window->local->watches[i];
        if (element->watch.is_on || element->aim < 0)
            continue;
        element->window = window;
        element->since = checker_clock_tick();
        element->watch = (struct checker_watch){.address = window->base + element->aim,
                                                .size = element->width,
                                                .scope = CHECKER_ALL_THREADS,
                                                .gives_way = true,
                                                .touched = note_touch,
                                                .looked = note_look};
        checker_watch_begin(&element->watch);
    }
}

/* The first elements are the last to lose their watches. Returns whether the aim is new. */
static bool aim_at(struct checker_window *window, struct checker_span span)
{
    struct checker_local_access *local = window->local;
    if (!local || span.low < 0 || span.high > window->own.size)
        return false;
    for (int i = 0; i < WATCHES; i++) {
        const struct element_watch *each = &local->watches[i];
        if (each->aim >= span.low && each->aim + each->width <= span.high)
            return false;
    }
    struct element_watch *element = &local->watches[WATCHES - 1 - local->aims++ % WATCHES];
    checker_watch_end(&element->watch);
    element->aim = span.low;
    element->width = 1;
    element->first_touch = NULL;
    return true;
}

void checker_local_access_watch(struct checker_window *window, struct checker_span span)
{
    aim_at(window, span);
}

void checker_local_access_guess(struct checker_window *window, struct checker_span span)
{
    if (!window->local || window->local->guesses == MOST_GUESSES || !aim_at(window, span))
        return;
    window->local->guesses++;
    begin_watches(window);
}

struct comparison {
    struct checker_window *window;
    struct checker_layout changes[WATCHES + 1]; /* in each element that was touched; elsewhere */
};

static struct checker_layout *changes_at(struct comparison *comparison, int64_t offset)
{
    const struct checker_local_access *local = comparison->window->local;
    int i = 0;
    while (i < WATCHES && !(local->watches[i].first_touch && offset >= local->watches[i].aim &&
                            offset < local->watches[i].aim + MIN(local->element_size, WORD)))
        i++;
    return &comparison->changes[i];
}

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
        for (size_t i = 0; i < length && !local->is_stale &&
                           comparison->changes[WATCHES].runs.count < MOST_CHANGES;
             i++) {
            int64_t offset = start + (int64_t)i;
            if (block[i] != local->copy[offset] && !is_disturbed(window, offset))
                checker_layout_append_bytes(changes_at(comparison, offset), offset, 1);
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

/* With `may_assert`, they have been made ahead of the call. */
static void find_stores(struct checker_window *window, const struct pmpi_call *call,
                        bool may_assert)
{
    struct checker_local_access *local = window->local;
    struct comparison comparison = {.window = window};
    void *fault = NULL;
    local->is_stale = !checker_access_try(compare, &comparison, &fault);
    if (comparison.changes[WATCHES].runs.count >= MOST_CHANGES)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores changed more than 256 pieces of a window");
    int64_t first = INT64_MAX;
    for (int i = 0; i <= WATCHES; i++) {
        struct checker_layout *changes = &comparison.changes[i];
        struct checker_text record = {0};
        if (call && !local->is_stale && changes->runs.count > 0) {
            checker_window_races_own(window, i < WATCHES ? CHECKER_SEEN_STORE : CHECKER_STORE,
                                     &(struct checker_region){changes, 0, 1},
                                     i < WATCHES ? local->watches[i].first_touch
                                                 : checker_stack_capture(call->caller),
                                     &record);
            send_own(window, &record, local->copied_at);
            first = MIN(first, changes->low);
        }
        checker_layout_clear(changes);
        if (i < WATCHES)
            local->watches[i].first_touch = NULL;
    }
    if (first < INT64_MAX && may_assert && checker_epoch_assertions(call) & MPI_MODE_NOSTORE &&
        window->fences > 0)
        report_store(call, first);
}

void checker_local_access_look(struct checker_window *window, const struct pmpi_call *call)
{
    if (window->local && window->local->size > 0)
        find_stores(window, call, true);
}

/* During the call another thread may have stored, and then told other ranks. */
void checker_local_access_resume(struct checker_window *window, const struct pmpi_call *call)
{
    if (!window->local)
        return;
    if (checker_job.threaded && window->local->size > 0)
        find_stores(window, call, false);
    window->local->copied_at = checker_clock_tick();
    begin_watches(window);
}

/* A window of bytes does not tell. A small one is then covered whole. */
static int64_t element_size_of(const struct checker_target *own)
{
    if (own->scalar_size > 0 || own->unit > 1)
        return own->scalar_size > 0 ? own->scalar_size : own->unit;
    int64_t size = 1;
    while (size < WORD && size * WATCHES < own->size)
        size *= 2;
    return size;
}

/* In a window of many narrow elements, half of the watches take two each. */
static void aim_at_start(struct checker_local_access *local, int64_t window_size)
{
    int64_t size = local->element_size, next = 0;
    bool has_pairs = 2 * size <= WORD && window_size > (int64_t)WATCHES * WORD;
    for (int i = 0; i < WATCHES; i++) {
        bool is_pair = has_pairs && i >= WATCHES / 2;
        local->watches[i].aim = next < window_size ? next : -1;
        local->watches[i].width = is_pair ? 2 * size : 1;
        next += is_pair ? 2 * size : size;
    }
}

void checker_local_access_begin(struct checker_window *window)
{
    int64_t size = marks ? MIN(window->own.size, MOST_COPIED) : 0;
    if (window->is_shared || window->own.size == 0 || window->own.excess > 0 ||
        checker_device_owns(window->base) || checker_under_valgrind() ||
        !(window->local = calloc(1, sizeof *window->local + (size_t)size)))
        return;
    if (size > 0 && size < window->own.size)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores are seen only in the first 256 KiB of a window");
    else if (size == 0)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE),
                          "local stores to a window are not seen on several hosts");
    struct checker_local_access *local = window->local;
    local->size = size;
    local->is_stale = true;
    local->element_size = element_size_of(&window->own);
    aim_at_start(local, window->own.size);
    checker_local_access_look(window, NULL);
    checker_local_access_resume(window, NULL);
}

void checker_local_access_end(struct checker_window *window)
{
    if (!window->local)
        return;
    for (int i = 0; i < WATCHES; i++)
        checker_watch_end(&window->local->watches[i].watch);
    checker_text_free(&window->local->touches);
    free(window->local);
    window->local = NULL;
}
