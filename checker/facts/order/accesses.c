#include "checker/facts/order/accesses.h"

#include "checker/engine/cut_short.h"
#include "checker/engine/lock.h"
#include "checker/engine/pool.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/order/clock.h"

enum {
    MOST_RUNS = 256,       /* of a layout; the rest is left out */
    MOST_LOGGED = 4 << 20, /* bytes in one log */
    MOST_VISITS = 256,
    POOL_STEP = 128, /* between the sizes of the pools' blocks */
    POOLS = 16,
    OVERLAP_BUDGET = 1 << 14
};

struct batch {
    uint64_t identity, done;
};

/* Followed by the clock at its start, its runs and its packed call or stack, padded to 8 bytes. */
struct head {
    struct checker_access access;
    int64_t base, count, low, high, extent;
    uint64_t site; /* a hash of its stack */
    uint32_t size; /* of the whole record */
    uint16_t run_count;
    uint16_t packed_size : 15, is_call : 1;
};

struct checker_record {
    struct checker_interval interval;
    struct checker_record *older, *newer;
    struct checker_layout layout;
    int rank;
    bool is_new;       /* to checker_log_visit_lone_writes() */
    bool is_rewritten; /* it has replaced a twin that was new */
    uint64_t done;
    struct head head;
};

static struct vt_map logs;
static struct vt_map reported; /* pairs of sites */
static struct checker_pool pools[POOLS];

/* POOLS or more for a record that is too large for any. */
static size_t pool_for(const struct head *head)
{
    return (offsetof(struct checker_record, head) + head->size - 1) / POOL_STEP;
}

static const uint64_t *clock_of(const struct checker_record *record)
{
    return (const uint64_t *)(&record->head + 1);
}

static struct checker_region region_of(const struct checker_record *record)
{
    return (struct checker_region){&record->layout, record->head.base, record->head.count};
}

void checker_access_note(struct checker_text *records, const struct checker_access *access,
                         const struct checker_region *region, const struct checker_origin *origin,
                         const struct checker_stack *stack)
{
    const struct checker_layout *layout = region->layout;
    char packed[CHECKER_ORIGIN_MAX_PACKED + sizeof(uint64_t)];
    size_t size = origin ? checker_origin_pack(origin, packed) : stack ? stack->packed_size : 0;
    if (!origin && stack)
        memcpy(packed, stack->packed, size);
    stack = origin ? origin->stack : stack;
    size_t padded = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
    memset(packed + size, 0, padded - size);
    size_t runs = layout->runs.count < MOST_RUNS ? layout->runs.count : MOST_RUNS;
    if (runs < layout->runs.count)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE) | CHECKER_BIT(CHECK_IO_RACE),
                          "an access had more than 256 irregular pieces");
    size_t run_bytes = runs * sizeof *layout->runs.items;
    struct head head = {*access,
                        region->base,
                        region->count,
                        layout->low,
                        layout->high,
                        layout->extent,
                        stack ? stack->hash : 0,
                        (uint32_t)(sizeof head + checker_clock_bytes + run_bytes + padded),
                        (uint16_t)runs,
                        (uint16_t)size,
                        origin != NULL};
    if (records->size == 0)
        checker_text_append(records, &(struct batch){0}, sizeof(struct batch));
    checker_text_append(records, &head, sizeof head);
    checker_text_append(records, checker_clock_now(), checker_clock_bytes);
    checker_text_append(records, layout->runs.items, run_bytes);
    checker_text_append(records, packed, padded);
}

void checker_race_side_show(struct checker_report *report, const struct checker_race_side *side,
                            const char *words)
{
    const struct checker_record *record = side->record;
    const void *packed = record->layout.runs.items + record->layout.runs.count;
    struct checker_origin origin;
    struct checker_text line = {0};
    checker_text_printf(&line, "%s at:", words);
    if (record->head.is_call && checker_origin_unpack(&origin, packed, record->head.packed_size))
        checker_report_origin(report, &origin, "%s", checker_text_string(&line));
    else if (record->head.packed_size > 0)
        checker_report_stack(report, checker_stack_unpack(packed, record->head.packed_size),
                             checker_text_string(&line));
    else
        checker_report_text(report, "%s.", words);
    checker_text_free(&line);
}

static bool may_precede(const struct checker_record *first, const struct checker_record *second)
{
    const struct checker_access *access = &first->head.access;
    if (access->ends_with_phase && second->head.access.phase <= access->phase)
        return false;
    return checker_clock_is_after(clock_of(second), first->rank, first->done) ||
           (first->rank != second->rank && checker_clock_is_blind(clock_of(second)));
}

static bool are_ordered(const struct checker_record *one, const struct checker_record *other)
{
    uint8_t locks[] = {one->head.access.lock, other->head.access.lock};
    bool exclude = one->rank != other->rank && locks[0] && locks[1] &&
                   (locks[0] == CHECKER_LOCKED_EXCLUSIVE || locks[1] == CHECKER_LOCKED_EXCLUSIVE);
    return exclude || may_precede(one, other) || may_precede(other, one);
}

static struct checker_race_side side_of(const struct checker_record *record)
{
    struct checker_region region = region_of(record);
    return (struct checker_race_side){&record->head.access,
                                      record->rank,
                                      checker_region_first(&region),
                                      checker_region_span(&region),
                                      checker_region_is_dense(&region),
                                      record};
}

static void compare(const struct checker_log *log, const struct checker_record *old,
                    const struct checker_record *fresh)
{
    struct checker_region regions[] = {region_of(old), region_of(fresh)};
    uint64_t sites = vt_hash_add(old->head.site, old->head.access.kind) +
                     vt_hash_add(fresh->head.site, fresh->head.access.kind);
    int64_t budget = OVERLAP_BUDGET;
    int64_t place = 0;
    if (!(old->head.access.writes || fresh->head.access.writes) || are_ordered(old, fresh) ||
        vt_map_find(&reported, sites))
        return;
    if (!checker_regions_overlap(&regions[0], &regions[1], &budget, &place)) {
        if (budget <= 0)
            CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE) | CHECKER_BIT(CHECK_IO_RACE),
                              "accesses were interleaved in too many pieces to compare");
        return;
    }
    bool swaps = fresh->rank < old->rank;
    const struct checker_race_side pair[] = {side_of(swaps ? fresh : old),
                                             side_of(swaps ? old : fresh)};
    struct checker_report *report = log->check(log, pair, place);
    if (report)
        vt_map_put_number(&reported, sites, 1);
    checker_report_on_unlock(report);
}

struct search {
    const struct checker_log *log;
    const struct checker_record *fresh;
    struct checker_record *twin; /* an earlier run of the same line on the same bytes */
    int visits;
};

static bool visit(struct checker_interval *interval, void *context)
{
    struct search *search = context;
    struct checker_record *old = (struct checker_record *)interval;
    const struct checker_record *fresh = search->fresh;
    compare(search->log, old, fresh);
    if (old->rank == fresh->rank && old->head.site == fresh->head.site &&
        old->head.access.kind == fresh->head.access.kind && interval->low == fresh->interval.low &&
        interval->high == fresh->interval.high)
        search->twin = old;
    return ++search->visits == MOST_VISITS;
}

static void forget(struct checker_log *log, struct checker_record *record)
{
    checker_intervals_remove(&log->root, &record->interval);
    *(record->older ? &record->older->newer : &log->oldest) = record->newer;
    *(record->newer ? &record->newer->older : &log->newest) = record->older;
    log->bytes -= record->head.size;
    size_t pool = pool_for(&record->head);
    if (pool < POOLS)
        checker_pool_give(&pools[pool], record);
    else
        free(record);
}

static void enter(struct checker_log *log, const struct head *head, int rank, uint64_t done)
{
    size_t pool = pool_for(head), size = (pool + 1) * POOL_STEP;
    struct checker_record *record =
        pool < POOLS ? checker_pool_take(&pools[pool], size) : malloc(size);
    if (!record)
        return;
    memcpy((char *)record + offsetof(struct checker_record, head), head, head->size);
    struct checker_run *runs =
        (struct checker_run *)((char *)clock_of(record) + checker_clock_bytes);
    record->layout = (struct checker_layout){
        {runs, head->run_count, head->run_count}, head->low, head->high, head->extent, false};
    record->rank = rank;
    record->done = done;
    struct checker_race_side side = side_of(record);
    struct checker_span span = side.span;
    record->interval = (struct checker_interval){.low = span.low, .high = span.high};
    struct search search = {.log = log, .fresh = record};
    checker_intervals_find(log->root, span.low, span.high, visit, &search);
    if (search.visits == MOST_VISITS)
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_RMA_RACE) | CHECKER_BIT(CHECK_IO_RACE),
                          "an access was compared with only 256 of those to the same bytes");
    record->is_new = true;
    record->is_rewritten = search.twin && search.twin->is_new;
    if (search.twin)
        forget(log, search.twin);
    if (log->bytes > MOST_LOGGED)
        CHECKER_CUT_SHORT(
            CHECKER_BIT(CHECK_RMA_RACE) | CHECKER_BIT(CHECK_IO_RACE),
            "only the last 4 MiB of notes on the accesses to a window or file are kept");
    while (log->bytes > MOST_LOGGED)
        forget(log, log->oldest);
    checker_intervals_insert(&log->root, &record->interval);
    record->older = log->newest;
    record->newer = NULL;
    *(log->newest ? &log->newest->newer : &log->oldest) = record;
    log->newest = record;
    log->bytes += head->size;
    if (log->entered)
        log->entered(log, &side);
}

static void hear_batch(int source, const void *bytes, size_t size)
{
    const struct batch *batch = bytes;
    struct checker_log *log = vt_map_get(&logs, batch->identity);
    for (size_t next = sizeof *batch; log && next < size;) {
        const struct head *head = (const struct head *)((const char *)bytes + next);
        enter(log, head, source, batch->done);
        next += head->size;
    }
}

void checker_accesses_send(struct checker_text *records, int rank, uint64_t identity, uint64_t time)
{
    if (records->size > 0 && !records->failed) {
        memcpy(records->data, &(struct batch){identity, time}, sizeof(struct batch));
        if (rank == checker_job.rank)
            hear_batch(rank, records->data, records->size);
        else
            checker_control_send(rank, CHECKER_TOPIC_ACCESSES, records->data, records->size);
    }
    checker_text_free(records);
}

struct alternatives {
    const struct checker_record *write;
    int visits;
};

/* Writes whose spans meet may still be apart, as the columns of a matrix are. In doubt they are
 * not.
 */
static bool is_alternative(struct checker_interval *interval, void *context)
{
    struct alternatives *alternatives = context;
    const struct checker_record *other = (const struct checker_record *)interval;
    if (++alternatives->visits > MOST_VISITS)
        return true;
    if (other == alternatives->write || !other->is_new || !other->head.access.writes)
        return false;
    struct checker_region regions[] = {region_of(other), region_of(alternatives->write)};
    int64_t budget = OVERLAP_BUDGET;
    int64_t place = 0;
    return other->head.run_count == MOST_RUNS ||
           checker_regions_overlap(&regions[0], &regions[1], &budget, &place) || budget <= 0;
}

void checker_log_visit_lone_writes(struct checker_log *log, checker_write_visitor *visitor,
                                   const void *context)
{
    for (struct checker_record *record = log->newest; record && record->is_new;
         record = record->older) {
        if (!record->head.access.writes || record->is_rewritten ||
            record->head.run_count == MOST_RUNS ||
            checker_intervals_find(log->root, record->interval.low, record->interval.high,
                                   is_alternative, &(struct alternatives){record, 0}))
            continue;
        struct checker_race_side write = side_of(record);
        struct checker_region region = region_of(record);
        visitor(log, &write, &region, context);
    }
    for (struct checker_record *record = log->newest; record && record->is_new;
         record = record->older)
        record->is_new = false;
}

void checker_log_open(struct checker_log *log)
{
    checker_control_listen(CHECKER_TOPIC_ACCESSES, hear_batch);
    checker_insist_put(&logs, log->identity, log);
}

void checker_log_close(struct checker_log *log)
{
    if (vt_map_get(&logs, log->identity) != log)
        return;
    checker_control_poll();
    vt_map_remove(&logs, log->identity);
    while (log->oldest)
        forget(log, log->oldest);
}
