#include "collector/filter/statistics.h"

#include "collector/control.h"
#include "collector/definitions.h"
#include "collector/record.h"
#include "util/map.h"

#include <stdlib.h>

enum {
    MOST_DETAILED = 1 << 12, /* rows of a thread; beyond them sizes and peers are not told apart */
    MOST_ROWS = 1 << 14,     /* beyond them new functions count as unknown */
    FIRST_SNAPSHOT_TICKS = 1 << 25 /* about a second */
};

struct spread {
    uint64_t sum, min, max;
};

/* A PROFILE record or, if `is_traffic`, a TRAFFIC record. */
struct row {
    bool is_traffic;
    struct vt_tally of; /* without its times */
    uint32_t id, stream;
    uint64_t count, bytes;
    struct spread self, total;
    uint64_t written; /* the sum of `count` and `self` at the last snapshot */
    struct row *next;
};

struct vt_statistics {
    struct vt_map rows;
    size_t traffic_rows;
    struct row *user_code;
    uint64_t started, snapshot_after;
};

/* Of all threads, under vt_lock(). A snapshot may see a running thread's row half updated. */
static struct row *all_rows;

static struct vt_statistics *get(struct vt_statistics **statistics)
{
    if (VT_UNLIKELY(*statistics == NULL)) {
        vt_lock();
        *statistics = calloc(1, sizeof **statistics);
        vt_unlock();
    }
    return *statistics;
}

static uint64_t key_of(bool is_traffic, const struct vt_tally *of)
{
    uint64_t what = (uint64_t)of->function << 9 | of->record << 1 | is_traffic;
    uint64_t where = (uint64_t)of->comm << 32 | (uint32_t)of->peer;
    return of->record == 0 ? what : vt_hash_add(vt_hash_add(what, where), (uint64_t)of->bytes);
}

static VT_COLD struct row *add_row(struct vt_statistics *statistics, bool is_traffic,
                                   const struct vt_tally *of)
{
    vt_lock();
    struct row *row = malloc(sizeof *row);
    if (row != NULL && vt_map_put(&statistics->rows, key_of(is_traffic, of), row)) {
        *row = (struct row){.is_traffic = is_traffic,
                            .of = *of,
                            .id = all_rows ? all_rows->id + 1 : 1,
                            .stream = vt_current_thread->stream.id,
                            .self.min = INT64_MAX,
                            .total.min = INT64_MAX,
                            .next = all_rows};
        all_rows = row;
        statistics->traffic_rows += is_traffic;
    } else {
        free(row);
        row = NULL;
    }
    vt_unlock();
    return row;
}

static struct row *row_of_call(struct vt_statistics *statistics, struct vt_tally of)
{
    struct row *row = vt_map_get(&statistics->rows, key_of(false, &of));
    if (VT_LIKELY(row != NULL))
        return row;
    size_t rows = statistics->rows.count - statistics->traffic_rows;
    if (rows >= MOST_DETAILED) {
        of = (struct vt_tally){.function = of.function};
        row = vt_map_get(&statistics->rows, key_of(false, &of));
    }
    if (row == NULL && rows >= MOST_ROWS) {
        of.function = 0;
        row = vt_map_get(&statistics->rows, key_of(false, &of));
    }
    return row ? row : add_row(statistics, false, &of);
}

static void add_message(struct vt_statistics *statistics, const struct vt_tally *message)
{
    struct vt_tally of = {.record = STF_SEND, .comm = message->comm, .peer = message->peer};
    struct row *row = vt_map_get(&statistics->rows, key_of(true, &of));
    if (row != NULL || (row = add_row(statistics, true, &of)) != NULL) {
        row->count++;
        row->bytes += (uint64_t)message->bytes;
    }
}

/* As Intel counts it: what a process gives, or else what it gets. */
static int64_t collective_bytes(int64_t pattern, int64_t sent, int64_t received)
{
    return sent == 0 || pattern == STF_SCATTER || pattern == STF_SCATTERV ? received : sent;
}

void vt_statistics_add_record(struct vt_statistics **statistics, struct vt_tally *call,
                              enum stf_kind kind, const int64_t *fields)
{
    struct vt_tally part = {.record = kind};
    if (kind == STF_SEND) {
        part.comm = (uint32_t)fields[0];
        part.peer = (int32_t)fields[1];
        part.bytes = fields[3];
        if (get(statistics) != NULL)
            add_message(*statistics, &part);
    } else if (kind == STF_COLLECTIVE) {
        part.comm = (uint32_t)fields[0];
        part.bytes = collective_bytes(fields[1], fields[4], fields[5]);
    } else if (kind == STF_IO) {
        part.bytes = fields[2];
    } else {
        return;
    }
    if (call != NULL && call->record == 0)
        *call = (struct vt_tally){call->function, kind,        part.comm, part.peer,
                                  part.bytes,     call->start, call->self};
}

static void widen(struct spread *spread, uint64_t ticks)
{
    spread->min = ticks < spread->min ? ticks : spread->min;
    spread->max = ticks > spread->max ? ticks : spread->max;
}

/* Each pause is half the age of the profile, so a run of a week takes some 30 snapshots. */
static void snapshot_if_due(struct vt_statistics *statistics, uint64_t now)
{
    if (VT_LIKELY(now < statistics->snapshot_after))
        return;
    if (statistics->started == 0)
        statistics->started = now;
    else
        vt_statistics_write();
    statistics->snapshot_after = now + FIRST_SNAPSHOT_TICKS + (now - statistics->started) / 2;
}

void vt_statistics_add_call(struct vt_statistics **statistics, const struct vt_tally *call,
                            uint64_t now, bool recursive)
{
    struct row *row = get(statistics) ? row_of_call(*statistics, *call) : NULL;
    if (row == NULL)
        return;
    widen(&row->self, call->self);
    widen(&row->total, now - call->start);
    row->self.sum += call->self;
    row->total.sum += recursive ? 0 : now - call->start;
    row->count++;
    snapshot_if_due(*statistics, now);
}

void vt_statistics_add_user_code(struct vt_statistics **statistics, uint64_t ticks)
{
    if (get(statistics) == NULL)
        return;
    struct row *row = (*statistics)->user_code;
    if (VT_UNLIKELY(row == NULL)) {
        struct vt_tally of = {.function = vt_define_function("Application", NULL, "User_Code")};
        row = (*statistics)->user_code = add_row(*statistics, false, &of);
    }
    if (row != NULL) {
        uint64_t sum = row->self.sum + ticks;
        row->self = row->total = (struct spread){sum, sum, sum};
        row->count = 1;
    }
}

static void write_row(const struct row *row)
{
    const struct vt_tally *of = &row->of;
    if (row->is_traffic) {
        VT_DEFINE(STF_TRAFFIC, NULL, row->id, row->stream, of->comm, of->peer, (int64_t)row->count,
                  (int64_t)row->bytes);
        return;
    }
    VT_DEFINE(STF_PROFILE, NULL, row->id, row->stream, of->function, of->record, of->comm, of->peer,
              of->bytes, (int64_t)row->count, (int64_t)row->self.sum, (int64_t)row->self.min,
              (int64_t)row->self.max, (int64_t)row->total.sum, (int64_t)row->total.min,
              (int64_t)row->total.max);
}

void vt_statistics_write(void)
{
    vt_lock();
    if (all_rows != NULL && vt_trace_keeps_statistics()) {
        vt_define_clock_sample();
        for (struct row *row = all_rows; row != NULL; row = row->next) {
            uint64_t state = row->count + row->self.sum;
            if (state != row->written)
                write_row(row);
            row->written = state;
        }
    }
    vt_unlock();
}
