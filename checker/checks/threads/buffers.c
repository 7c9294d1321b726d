#include "checker/checks/threads/buffers.h"

#include "checker/checks/collective/blocks.h"
#include "checker/checks/p2p/request.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/lock.h"
#include "checker/engine/report/report.h"
#include "checker/facts/access/watch.h"
#include "pmpi/families.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_COPIED = 64 << 20, /* bytes for one call */
    WORD = 4,
    OVERLAP_BUDGET = 1 << 16
};

/* The words to watch, best first. The thread that calls MPI has mostly computed the first part of
 * what it sends itself. */
static const struct {
    bool written;
    int thirds; /* how far into the data */
} places[] = {{true, 0},  {false, 3}, {true, 3},  {true, 2},
              {false, 0}, {true, 1},  {false, 2}, {false, 1}};

struct item {
    struct checker_buffer buffer; /* its type is held */
    struct checker_region region;
    bool is_watched;
    int64_t bytes;
    char *copy; /* or NULL */
};

struct word {
    struct checker_watch watch;
    struct checker_hold *hold;
    const struct item *item;
    int64_t offset; /* in the data */
    bool is_touched;
    const struct checker_stack *stack;
};

struct checker_call_buffers {
    VT_ARRAY(struct item) list;
    struct word words[VT_COUNT_OF(places)];
};

static void add(struct checker_hold *hold, struct checker_buffer buffer)
{
    struct item item = {.buffer = buffer, .bytes = checker_buffer_bytes(&buffer)};
    if (checker_buffer_region(&buffer, &item.region) && item.bytes > 0 &&
        (hold->buffers || (hold->buffers = calloc(1, sizeof *hold->buffers))) &&
        VT_ARRAY_PUSH(&hold->buffers->list, item))
        checker_type_hold(buffer.type);
}

static void add_blocks(struct checker_hold *hold)
{
    const struct checker_comm *comm = checker_comm_of(hold->call->args.comm);
    struct checker_blocks blocks;
    struct checker_fault fault;
    checker_blocks_init(&blocks);
    struct checker_buffer *buffers =
        comm && checker_blocks_describe(&blocks, hold->call, comm, &fault) && blocks.count > 0
            ? malloc(blocks.count * sizeof *buffers)
            : NULL;
    size_t count = buffers ? checker_blocks_memory(&blocks, buffers) : 0;
    for (size_t i = 0; i < count; i++)
        add(hold, buffers[i]);
    free(buffers);
    checker_blocks_free(&blocks);
}

/* The partitions of a buffer change hands later, one by one. */
static void add_persistent(struct checker_hold *hold, MPI_Request handle)
{
    bool is_stale = false;
    const struct checker_request *request = checker_request_find(handle, &is_stale);
    if (!request || request->active || request->flags & PMPI_PARTITIONED)
        return;
    if ((request->kind == CHECKER_SEND || request->kind == CHECKER_RECEIVE) &&
        request->peer != MPI_PROC_NULL)
        add(hold, request->claim.buffer);
    for (size_t i = 0; i < request->more_count; i++)
        add(hold, request->more_claims[i].buffer);
}

static void add_arguments(struct checker_hold *hold)
{
    const struct pmpi_function *function = hold->call->function;
    const struct pmpi_args *args = &hold->call->args;
    bool has_no_target = PMPI_HAS(function, dest) && args->dest == MPI_PROC_NULL;
    bool has_no_source = function->family == PMPI_FAMILY_rma ? has_no_target
                         : function->family == PMPI_FAMILY_mrecv
                             ? *args->message == MPI_MESSAGE_NO_PROC
                             : PMPI_HAS(function, source) && args->source == MPI_PROC_NULL;
    if (PMPI_HAS(function, sendbuf) && PMPI_HAS(function, sendtype) && !has_no_target &&
        !(PMPI_HAS(function, op) && args->op == MPI_NO_OP))
        add(hold,
            checker_buffer_of(args->sendbuf, PMPI_HAS(function, sendcount) ? args->sendcount : 1,
                              args->sendtype, false));
    if (PMPI_HAS(function, recvbuf) && PMPI_HAS(function, recvtype) && !has_no_source)
        add(hold,
            checker_buffer_of(args->recvbuf, PMPI_HAS(function, recvcount) ? args->recvcount : 1,
                              args->recvtype, true));
}

void checker_buffers_describe(struct checker_hold *hold)
{
    const struct pmpi_call *call = hold->call;
    if (!checker_on(CHECK_THREAD_BUFFER) || call->function->flags & PMPI_PERSISTENT)
        return;
    if (call->function->family == PMPI_FAMILY_collective) {
        add_blocks(hold);
    } else if (call->function->family == PMPI_FAMILY_start) {
        for (int i = 0; i < (PMPI_HAS(call->function, count) ? call->args.count : 1); i++)
            add_persistent(hold, call->args.request[i]);
    } else {
        add_arguments(hold);
    }
}

bool checker_buffers_may_stay_unfilled(const struct pmpi_function *function)
{
    return PMPI_HAS(function, recvbuf) && PMPI_HAS(function, status);
}

struct checker_report *checker_buffers_compare(const struct checker_hold *held,
                                               const struct checker_hold *arriving)
{
    if (!held->buffers || !arriving->buffers)
        return NULL;
    int64_t budget = OVERLAP_BUDGET, address = 0;
    for (size_t i = 0; i < held->buffers->list.count; i++) {
        for (size_t k = 0; k < arriving->buffers->list.count && --budget > 0; k++) {
            const struct item *one = &held->buffers->list.items[i];
            const struct item *other = &arriving->buffers->list.items[k];
            if (!(one->buffer.written || other->buffer.written) ||
                !checker_regions_overlap(&one->region, &other->region, &budget, &address))
                continue;
            struct checker_report *report = checker_report_new(CHECK_THREAD_BUFFER);
            checker_report_set_severity(report, CHECKER_WARNING);
            checker_report_text(report,
                                "Two threads give MPI the memory at %p at once, and one call may "
                                "write it.",
                                (void *)checker_pointer(address));
            checker_report_origin(report, &arriving->origin, "One thread is at:");
            checker_report_origin(report, &held->origin, "The other thread is at:");
            return report;
        }
    }
    return NULL;
}

static void note_touch(struct checker_watch *watch, const struct checker_stack *stack)
{
    struct word *word = (struct word *)watch;
    word->is_touched = true;
    word->stack = stack;
    word->hold->is_over = true;
    checker_watch_end(watch);
}

/* `left` counts down to the byte that is sought. */
struct search {
    int64_t left;
    struct checker_watch *watch;
};

static void find_segment(void *context, char *start, size_t length)
{
    struct search *search = context;
    int64_t rest = (int64_t)length - search->left;
    if (search->left >= 0 && rest > 0) {
        search->watch->address = (intptr_t)start + search->left;
        search->watch->size = rest < WORD ? rest : WORD;
        search->watch->object = (struct checker_span){(intptr_t)start, (intptr_t)(start + length)};
    }
    search->left -= (int64_t)length;
}

static bool is_wanted(const struct item *item, bool written)
{
    return item->is_watched && item->buffer.written == written;
}

static void watch_word(struct checker_hold *hold, struct word *word, bool written, int thirds)
{
    struct checker_call_buffers *buffers = hold->buffers;
    const struct item *item = buffers->list.items, *end = item + buffers->list.count;
    int64_t total = 0;
    for (const struct item *each = item; each < end; each++)
        total += is_wanted(each, written) ? each->bytes : 0;
    int64_t offset = (total - 1) * thirds / 3;
    for (; item < end && !(is_wanted(item, written) && offset < item->bytes); item++)
        offset -= is_wanted(item, written) ? item->bytes : 0;
    if (item == end)
        return;
    *word = (struct word){
        {.scope = CHECKER_OTHER_THREADS, .sees_only_stores = !written, .touched = note_touch},
        .hold = hold,
        .item = item,
        .offset = offset / WORD * WORD};
    for (const struct word *earlier = buffers->words; earlier < word; earlier++) {
        if (earlier->item == item && earlier->offset == word->offset)
            return;
    }
    checker_region_visit(&item->region, item->bytes, find_segment,
                         &(struct search){word->offset, &word->watch});
    checker_watch_begin(&word->watch);
}

/* What another operation owns is a matter for LOCAL:MEMORY:OVERLAP. A window may be changed by
 * other ranks, so there only the watchpoints tell. */
static void take_copy(struct item *item, int64_t *room)
{
    int64_t bytes = item->bytes;
    void *fault = NULL;
    item->is_watched = !checker_claims_conflict(&item->buffer) &&
                       checker_memory_try(&item->buffer, &fault) == CHECKER_READ;
    if (!item->is_watched ||
        (checker_guard_is_exposed && checker_guard_is_exposed(checker_region_span(&item->region))))
        return;
    if (bytes > *room) {
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_THREAD_BUFFER),
                          "the buffers of a call were larger than 64 MiB");
        return;
    }
    *room -= bytes;
    item->copy = malloc((size_t)bytes);
    if (item->copy && checker_memory_pack(&item->buffer, item->copy) != CHECKER_READ) {
        free(item->copy);
        item->copy = NULL;
    }
}

void checker_buffers_watch(struct checker_hold *hold)
{
    struct checker_call_buffers *buffers = hold->buffers;
    if (!buffers)
        return;
    CHECKER_LOCK_BLOCK();
    int64_t room = MOST_COPIED;
    for (size_t i = 0; i < buffers->list.count; i++)
        take_copy(&buffers->list.items[i], &room);
    for (size_t i = 0; i < VT_COUNT_OF(places); i++)
        watch_word(hold, &buffers->words[i], places[i].written, places[i].thirds);
}

/* The offset in the data of the first byte that differs from the copy, or -1. */
static int64_t find_change(const struct item *item)
{
    int64_t bytes = item->bytes, offset = -1;
    char *now =
        item->copy && !checker_claims_conflict(&item->buffer) ? malloc((size_t)bytes) : NULL;
    if (now && checker_memory_pack(&item->buffer, now) == CHECKER_READ &&
        memcmp(now, item->copy, (size_t)bytes) != 0) {
        for (offset = 0; now[offset] == item->copy[offset];)
            offset++;
    }
    free(now);
    return offset;
}

static struct checker_buffer_race judge(const struct checker_hold *hold, const struct item *item)
{
    const struct word *touched = NULL;
    for (size_t i = 0; i < VT_COUNT_OF(places); i++) {
        const struct word *word = &hold->buffers->words[i];
        if (word->item == item && word->is_touched && (!touched || word->offset < touched->offset))
            touched = word;
    }
    int64_t change = find_change(item);
    if (change < 0 && !touched)
        return (struct checker_buffer_race){0};
    bool written = item->buffer.written;
    int64_t offset = change >= 0 ? change : touched->offset;
    struct checker_report *report = checker_report_new(CHECK_THREAD_BUFFER);
    if (change < 0)
        checker_report_set_severity(report, CHECKER_WARNING);
    checker_report_text(report,
                        "Another thread %s byte %" PRId64 " of the buffer at %p, which MPI is to "
                        "%s.\nNothing orders that with the call.",
                        change >= 0 ? "changes"
                        : written   ? "reads or writes"
                                    : "writes",
                        offset, item->buffer.base, written ? "fill" : "read");
    if (touched)
        checker_report_stack(report, touched->stack, "That thread touches the buffer at:");
    checker_report_origin(report, &hold->origin, "The buffer is given to MPI at:");
    bool is_in_doubt = written && checker_buffers_may_stay_unfilled(hold->call->function);
    return (struct checker_buffer_race){
        report, is_in_doubt ? offset + (change >= 0 ? 1 : touched->watch.size) : 0};
}

struct checker_buffer_race checker_buffers_judge(struct checker_hold *hold)
{
    struct checker_call_buffers *buffers = hold->buffers;
    struct checker_buffer_race race = {0};
    if (!buffers)
        return race;
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < VT_COUNT_OF(places); i++)
        checker_watch_end(&buffers->words[i].watch);
    for (size_t i = 0; i < buffers->list.count && !race.report; i++)
        race = judge(hold, &buffers->list.items[i]);
    return race;
}

void checker_buffers_free(struct checker_hold *hold)
{
    if (!hold->buffers)
        return;
    CHECKER_LOCK_BLOCK();
    for (size_t i = 0; i < hold->buffers->list.count; i++) {
        checker_type_release(hold->buffers->list.items[i].buffer.type);
        free(hold->buffers->list.items[i].copy);
    }
    free(hold->buffers->list.items);
    free(hold->buffers);
}
