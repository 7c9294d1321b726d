/* Lays out the shares, drives them through the windows, and carries their notices. */
#include "analyzer/replay/shares/collectives.h"
#include "analyzer/replay/shares/epochs.h"
#include "analyzer/replay/shares/messages.h"
#include "analyzer/replay/shares/phases.h"
#include "util/workers.h"

enum {
    FEW_THREADS = 16,
    WINDOWS_IN_A_BATCH = 16
};

struct share_sizes shares_sizes = {.fewest_ranks = 64,
                                   .all_batches = 1 << 19,
                                   .least_batch = 3072,
                                   .most_history = 1 << 12,
                                   .most_pieces = 1 << 16};

struct driver {
    struct trace *trace;
    const struct vt_team *team;
    struct share_common common;
    struct share_state *shares; /* of this process */
    size_t first_share, share_count;

    struct vt_workers *workers;
    size_t worker_count;
    struct stf_scratch *scratches; /* by worker */
    void (*phase)(struct share_state *share);
    VT_ARRAY(struct share_state *) busy;

    struct batch_source source;
    struct batch_reader *readers; /* of this process's threads */
    struct scout *scouts;         /* of its ranks */
    size_t reader_count;
    VT_ARRAY(struct batch_reader *) due;
    bool stops;

    vt_bytes *mail; /* by process */
    struct iovec *parcels;
    vt_bytes received;
};

/* Too few ranks for a share in each process are gathered in every second one, or third, and so on.
 */
static void lay_out(struct driver *driver)
{
    const struct vt_team *team = driver->team;
    size_t ranks = driver->trace->processes.count;
    size_t groups = MAX(MIN(ranks / shares_sizes.fewest_ranks, team->size), 1);
    size_t group = vt_team_owner(team->index, groups, team->size);
    size_t first = vt_team_first(team->index, team->size, ranks);
    size_t end = vt_team_first(vt_team_first(group + 1, groups, team->size), team->size, ranks);
    size_t cores = driver->common.plan->is_serial ? 1 : driver->worker_count;
    if (team->index == vt_team_first(group, groups, team->size))
        driver->share_count = MAX(MIN((end - first) / shares_sizes.fewest_ranks, cores), 1);
    for (size_t i = 0; i < driver->share_count; i++)
        MUST_PUSH(
            &driver->common.sites,
            (struct share_site){
                team->index,
                {(uint32_t)(first + vt_team_first(i, driver->share_count, end - first)),
                 (uint32_t)(first + vt_team_first(i + 1, driver->share_count, end - first))}});
    VT_TEAM_GATHER_ALL(team, &driver->common.sites);
    driver->common.shares = must_allocate(ranks, sizeof *driver->common.shares);
    for (uint32_t i = 0; i < driver->common.sites.count; i++) {
        const struct share_site *site = &driver->common.sites.items[i];
        driver->first_share += site->process < team->index;
        for (uint32_t rank = site->ranks.first; rank < site->ranks.end; rank++)
            driver->common.shares[rank] = i;
    }
}

static void begin_shares(struct driver *driver)
{
    const struct trace *trace = driver->trace;
    struct share_common *common = &driver->common;
    const struct share_visitor *visitor = &common->plan->visitor;
    common->has_stale_times = trace_property(trace, "timer-skip") != NULL;
    common->horizon = INT64_MIN;
    common->lacks_events = trace->filtered;
    common->whole = must_allocate(trace->processes.count, sizeof *common->whole);
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        common->whole[rank] = trace->processes.items[rank].whole;
        common->lacks_events |= !common->whole[rank];
    }
    driver->shares = must_allocate(driver->share_count, sizeof *driver->shares);
    for (size_t i = 0; i < driver->share_count; i++) {
        struct share_state *share = &driver->shares[i];
        uint32_t index = (uint32_t)(driver->first_share + i);
        share->is = (struct share){trace, index, (uint32_t)driver->common.sites.count,
                                   .ranks = driver->common.sites.items[index].ranks};
        share->common = common;
        share->retired = visitor->retired;
        share->follows = visitor->follow != NULL;
        share_begin(share);
        share->is.state = visitor->begin(visitor->context, &share->is);
    }
}

static uint64_t weight_of(const struct thread *thread)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < thread->block_count; i++)
        weight += thread->blocks[i].header.raw_size[STF_SHAPES];
    return weight;
}

/* A busy thread gets large batches, so that all last about equally long. */
static void begin_readers(struct driver *driver)
{
    struct trace *trace = driver->trace;
    const struct thread *threads = trace->threads.items + trace->own_threads.first;
    bool *is_mpi = must_allocate(trace->functions.count, sizeof *is_mpi);
    for (size_t i = 0; i < trace->functions.count; i++)
        is_mpi[i] = trace->functions.items[i].is_mpi;
    driver->source =
        (struct batch_source){trace, driver->common.plan, &driver->common.portion, is_mpi};
    size_t ranks = trace->own_ranks.end - trace->own_ranks.first;
    driver->scouts = must_allocate(ranks, sizeof *driver->scouts);
    for (size_t i = 0; i < ranks; i++)
        pthread_mutex_init(&driver->scouts[i].lock, NULL);
    driver->reader_count = trace->own_threads.end - trace->own_threads.first;
    driver->readers = must_allocate(driver->reader_count, sizeof *driver->readers);

    uint64_t weight = 0;
    for (size_t i = 0; i < driver->reader_count; i++)
        weight += weight_of(&threads[i]);
    double all_weight = (double)vt_team_sum(driver->team, (int64_t)weight) + 1;
    double all =
        (double)MAX(shares_sizes.all_batches, trace->threads.count * shares_sizes.least_batch);
    size_t window = cursor_window(trace);
    for (size_t i = 0; i < driver->reader_count; i++) {
        size_t size = (size_t)(all * (double)weight_of(&threads[i]) / all_weight);
        driver->readers[i] =
            (struct batch_reader){&driver->source,
                                  &threads[i],
                                  &driver->scouts[threads[i].rank - trace->own_ranks.first],
                                  MAX(size, shares_sizes.least_batch),
                                  window,
                                  .earlier_reach = INT64_MIN};
    }
}

static void read_batch(void *context, size_t task, size_t worker)
{
    struct driver *driver = context;
    batch_read(driver->due.items[task], &driver->scratches[worker], driver->stops);
}

/* No thread is read further than one batch beyond the one that the horizon lies in. */
static struct vt_job plan_reading(struct driver *driver, int64_t horizon)
{
    driver->due.count = 0;
    for (size_t i = 0; i < driver->reader_count; i++) {
        struct batch_reader *reader = &driver->readers[i];
        if (!reader->is_over && (driver->stops || reader->earlier_reach <= horizon))
            MUST_PUSH(&driver->due, reader);
    }
    return (struct vt_job){read_batch, driver, .count = driver->due.count};
}

static vt_bytes *way_to(struct driver *driver, uint32_t share)
{
    uint32_t process = driver->common.sites.items[share].process;
    return process == driver->team->index ? &driver->shares[share - driver->first_share].inbox
                                          : &driver->mail[process];
}

static void sort_notices(struct driver *driver, vt_bytes *notices)
{
    for (size_t at = 0, end = 0; at < notices->count; at = end) {
        uint32_t to = ((const struct notice *)(notices->items + at))->to;
        for (const struct notice *notice;
             end < notices->count && (notice = (void *)(notices->items + end))->to == to;)
            end += sizeof *notice + notice->size;
        vt_bytes_add(way_to(driver, to), notices->items + at, end - at);
    }
    notices->count = 0;
}

/* Empties all outboxes into the inboxes, and makes each of `least` the least of the team. */
static void deliver(struct driver *driver, int64_t least[VT_TEAM_VALUES])
{
    for (size_t i = 0; i < driver->share_count; i++)
        sort_notices(driver, &driver->shares[i].outbox);
    if (driver->team->size == 1)
        return;
    for (uint32_t i = 0; i < driver->team->size; i++) {
        driver->parcels[i] = (struct iovec){driver->mail[i].items, driver->mail[i].count};
        driver->mail[i].count = 0;
    }
    vt_team_exchange(driver->team, driver->parcels, &driver->received, least);
    sort_notices(driver, &driver->received);
}

/* Returns the earliest reach of this process's threads. */
static int64_t hand_over(struct driver *driver)
{
    int64_t reach = INT64_MAX;
    for (size_t i = 0; i < driver->reader_count; i++) {
        struct batch_reader *reader = &driver->readers[i];
        reach = MIN(reach, reader->reach);
        if (!reader->is_full)
            continue;
        reader->is_full = false;
        const vt_bytes *steps = &reader->batch->steps;
        uint32_t to = driver->common.shares[reader->thread->rank];
        if (driver->common.sites.items[to].process != driver->team->index) {
            vt_bytes *mail = way_to(driver, to);
            vt_bytes_add(mail, &(struct notice){(uint32_t)steps->count, NOTICE_BATCH, 0, to},
                         sizeof(struct notice));
            vt_bytes_add(mail, steps->items, steps->count);
        } else {
            reader->batch = operations_add_batch(&driver->shares[to - driver->first_share],
                                                 reader->thread->index, reader->batch);
        }
    }
    return reach;
}

static void run_share(void *context, size_t task, size_t worker)
{
    (void)worker;
    const struct driver *driver = context;
    driver->phase(driver->busy.items[task]);
}

static void run_phase(struct driver *driver, void (*phase)(struct share_state *share))
{
    driver->phase = phase;
    driver->busy.count = 0;
    for (size_t i = 0; i < driver->share_count; i++) {
        struct share_state *share = &driver->shares[i];
        if (phase != follow_go_on || share->inbox.count > 0 || share->ready.count > 0)
            MUST_PUSH(&driver->busy, share);
    }
    if (driver->busy.count > 0)
        vt_workers_run(driver->workers,
                       (struct vt_job){run_share, driver, .count = driver->busy.count});
}

static void start(struct share_state *share)
{
    follow_take_notices(share);
    operations_start(share);
}

static void match(struct share_state *share)
{
    follow_take_notices(share);
    messages_match(share);
    collectives_post_members(share);
    epochs_arbitrate(share);
}

static void tidy(struct share_state *share)
{
    const struct share_plan *plan = share->common->plan;
    follow_end(share);
    share->wants_pause = plan->visitor.tidy != NULL && plan->visitor.tidy(&share->is);
    share->is_done = plan->end > 0 && share->common->horizon > plan->end &&
                     !share_has_earlier(share, plan->end) &&
                     (plan->visitor.is_done == NULL || plan->visitor.is_done(&share->is));
}

/* When no rank can move, those that need marks either come after one that needs a send, or wait in
 * a circle. Returns whether it has freed one. */
static bool break_circle(struct driver *driver)
{
    int64_t least[VT_TEAM_VALUES] = {INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < driver->share_count; i++) {
        least[0] = MIN(least[0], follow_earliest(&driver->shares[i], RANK_NEEDS_MARK));
        least[1] = MIN(least[1], follow_earliest(&driver->shares[i], RANK_NEEDS_SEND));
    }
    vt_team_exchange(driver->team, NULL, NULL, least);
    if (least[0] + 2 * LARGEST_SKEW_NS >= least[1])
        return false;
    int64_t rank = INT64_MAX;
    for (size_t i = 0; i < driver->share_count; i++)
        rank = MIN(rank, follow_lowest(&driver->shares[i], least[0]));
    rank = vt_team_min(driver->team, rank);
    size_t own = driver->common.shares[rank] - driver->first_share;
    if (own < driver->share_count)
        follow_free(&driver->shares[own], (uint32_t)rank);
    return true;
}

static void follow(struct driver *driver)
{
    enum {
        IS_QUIET,
        HAS_ALL_MARKS
    };
    for (run_phase(driver, follow_begin);; run_phase(driver, follow_go_on)) {
        int64_t least[VT_TEAM_VALUES] = {[IS_QUIET] = true, [HAS_ALL_MARKS] = true};
        for (size_t i = 0; i < driver->share_count; i++) {
            least[IS_QUIET] &= driver->shares[i].outbox.count == 0;
            least[HAS_ALL_MARKS] &= driver->shares[i].ranks_needing_marks == 0;
        }
        deliver(driver, least);
        if (least[IS_QUIET] && (least[HAS_ALL_MARKS] || !break_circle(driver)))
            return;
    }
}

static void run_window(struct driver *driver, int64_t horizon)
{
    struct share_common *common = &driver->common;
    assert(horizon >= common->horizon);
    common->earlier_horizon = common->horizon;
    common->horizon = horizon;
    common->window++;
    run_phase(driver, start);
    deliver(driver, NULL);
    run_phase(driver, match);
    deliver(driver, NULL);
    follow(driver);
    run_phase(driver, tidy);
}

/* Takes the batches as far as all of them reach, while the next are read. Returns whether there are
 * more. Few threads have large batches, whose operations would not fit into the cache together. */
static bool take_batches(struct driver *driver)
{
    enum {
        REACH,
        GOES_ON,
        IS_DONE
    };
    const struct share_visitor *visitor = &driver->common.plan->visitor;
    int64_t least[VT_TEAM_VALUES] = {
        [REACH] = hand_over(driver), [GOES_ON] = true, [IS_DONE] = true};
    for (size_t i = 0; i < driver->share_count; i++) {
        least[GOES_ON] &= !driver->shares[i].wants_pause;
        least[IS_DONE] &= driver->shares[i].is_done;
    }
    deliver(driver, least);
    driver->stops = least[IS_DONE];
    struct vt_job reading = plan_reading(driver, least[REACH]);
    vt_workers_start(driver->workers, &reading);
    if (!least[GOES_ON])
        visitor->pause(visitor->context);
    bool splits = driver->trace->threads.count <= FEW_THREADS && least[REACH] < INT64_MAX;
    for (int64_t left = splits ? WINDOWS_IN_A_BATCH : 1; left > 1; left--) {
        int64_t horizon = MAX(driver->common.horizon, MIN(least[REACH], 0));
        run_window(driver, horizon + (least[REACH] - horizon) / left);
    }
    run_window(driver, least[REACH]);
    vt_workers_finish(driver->workers, &reading);
    return least[REACH] < INT64_MAX;
}

static void end(struct driver *driver)
{
    const struct trace *trace = driver->trace;
    vt_workers_close(driver->workers);
    for (size_t i = 0; i < driver->worker_count; i++)
        stf_scratch_release(&driver->scratches[i]);
    for (size_t i = 0; i < driver->reader_count; i++)
        batch_free(driver->readers[i].batch);
    for (size_t i = 0; i < trace->own_ranks.end - trace->own_ranks.first; i++)
        scout_release(&driver->scouts[i]);
    for (uint32_t i = 0; i < driver->team->size; i++)
        free(driver->mail[i].items);
    for (size_t i = 0; i < driver->share_count; i++) {
        collectives_release(&driver->shares[i]);
        epochs_release(&driver->shares[i]);
        share_release(&driver->shares[i]);
    }
    void *arrays[] = {driver->common.shares,
                      driver->common.whole,
                      driver->common.sites.items,
                      driver->shares,
                      driver->scratches,
                      driver->busy.items,
                      driver->readers,
                      driver->scouts,
                      driver->due.items,
                      driver->mail,
                      driver->parcels,
                      driver->received.items,
                      (bool *)driver->source.is_mpi};
    for (size_t i = 0; i < VT_COUNT_OF(arrays); i++)
        free(arrays[i]);
}

void shares_run(struct trace *trace, const struct share_plan *plan)
{
    assert(!plan->ignores_messages || plan->visitor.follow == NULL);
    const struct vt_team *team = trace->team;
    size_t cores = shares_sizes.cores > 0 ? shares_sizes.cores : vt_workers_cores(team->neighbours);
    struct driver driver = {.trace = trace,
                            .team = team,
                            .common.plan = plan,
                            .worker_count =
                                MIN(cores, trace->own_threads.end - trace->own_threads.first + 1),
                            .mail = must_allocate(team->size, sizeof *driver.mail),
                            .parcels = must_allocate(team->size, sizeof *driver.parcels)};
    driver.common.portion =
        portion_find(trace, plan->ranks, plan->ignores_messages ? 0 : plan->start);
    driver.scratches = must_allocate(driver.worker_count, sizeof *driver.scratches);
    driver.workers = vt_workers_open(driver.worker_count);
    lay_out(&driver);
    begin_shares(&driver);
    begin_readers(&driver);
    cursors_begin_pass(trace, plan->pass);
    vt_workers_run(driver.workers, plan_reading(&driver, INT64_MIN));
    while (take_batches(&driver))
        continue;
    end(&driver);
    portion_release(&driver.common.portion);
    trace_share_notes(trace);
}
