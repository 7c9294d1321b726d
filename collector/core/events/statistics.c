#include "collector/core/events/statistics.h"

#include "collector/core/events/control.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/lock.h"
#include "util/compiler.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_DETAILED = 1 << 12, /* rows of calls; beyond them sizes and peers are not told apart */
    MOST_ROWS = 1 << 16,     /* beyond them new functions and communicators count as unknown */
    FIRST_SNAPSHOT_TICKS = 1 << 25 /* about a second */
};

struct vt_statistics_row {
    enum stf_kind kind;
    union stf_statistic is;
    uint64_t written; /* a hash of `is` at the last snapshot */
    struct vt_statistics_row *next;
};

/* What keeps rows apart. `size` is the bytes of a call, or the size class of traffic. */
struct label {
    uint32_t function, comm, object;
    int32_t peer;
    uint8_t record, type;
    int64_t size;
};

/* Of all threads, under vt_lock(). A snapshot may see a running thread's row half updated. */
static struct vt_statistics_row *all_rows;

static uint64_t key_of(const struct label *label)
{
    uint64_t what = (uint64_t)label->function << 16 | label->record << 8 | label->type;
    if (label->record == 0)
        return what;
    uint64_t where = (uint64_t)(label->comm + label->object) << 32 | (uint32_t)label->peer;
    return vt_hash_add(vt_hash_add(what, where), (uint64_t)label->size);
}

/* Returns the row that has the label already, if there is one. */
static VT_COLD struct vt_statistics_row *add_row(struct vt_statistics *statistics,
                                                 enum stf_kind kind, struct label label)
{
    struct vt_map *rows = kind == STF_PROFILE ? &statistics->calls : &statistics->traffic;
    struct vt_statistics_row *row = vt_map_get(rows, key_of(&label));
    if (row != NULL)
        return row;
    vt_lock();
    row = calloc(1, sizeof *row);
    if (row != NULL && vt_map_put(rows, key_of(&label), row)) {
        row->kind = kind;
        row->is.id = all_rows ? all_rows->is.id + 1 : 1;
        row->is.stream = statistics->stream;
        row->is.function = label.function;
        row->is.record = label.record;
        row->is.comm = label.comm;
        row->is.peer = label.peer;
        if (kind == STF_PROFILE) {
            row->is.profile.bytes = label.size;
        } else {
            row->is.traffic.object = label.object;
            row->is.traffic.type = label.type;
        }
        row->next = all_rows;
        all_rows = row;
    } else {
        free(row);
        row = NULL;
    }
    vt_unlock();
    return row;
}

static struct vt_statistics_row *row_of_call(struct vt_statistics *statistics,
                                             const struct vt_tally *call)
{
    const struct label plain = {.function = call->function, .peer = STF_NONE};
    struct label label = plain;
    if (call->operation != NULL && call->operation->is.record != STF_RMA) {
        label.record = (uint8_t)call->operation->is.record;
        label.comm = (uint32_t)call->operation->is.comm;
        label.peer = (int32_t)call->operation->is.peer;
        label.size = call->bytes;
    }
    struct vt_statistics_row *row = vt_map_get(&statistics->calls, key_of(&label));
    if (VT_LIKELY(row != NULL))
        return row;
    if (statistics->calls.count >= MOST_DETAILED)
        label = plain;
    if (statistics->calls.count >= MOST_ROWS && !vt_map_find(&statistics->calls, key_of(&label)))
        label.function = 0;
    return add_row(statistics, STF_PROFILE, label);
}

static struct vt_statistics_row *row_of_traffic(struct vt_statistics *statistics,
                                                struct label label)
{
    struct vt_statistics_row *row = vt_map_get(&statistics->traffic, key_of(&label));
    if (VT_LIKELY(row != NULL))
        return row;
    if (statistics->traffic.count >= MOST_ROWS) {
        label.comm = label.object = 0;
        label.peer = MIN(label.peer, 0);
    }
    return add_row(statistics, STF_TRAFFIC, label);
}

static void widen(struct stf_spread *spread, int64_t value, bool first)
{
    spread->sum += value;
    spread->min = first ? value : MIN(spread->min, value);
    spread->max = MAX(spread->max, value);
}

void vt_statistics_add_record(struct vt_statistics *statistics, struct vt_tally *call,
                              enum stf_kind kind, const int64_t *fields)
{
    struct label label = {.record = (uint8_t)kind, .peer = STF_NONE};
    int64_t sent = 0;
    int64_t received = 0;
    if (kind == STF_SEND) {
        label.comm = (uint32_t)fields[0];
        label.peer = (int32_t)fields[1];
        sent = fields[3];
    } else if (kind == STF_COLLECTIVE) {
        label.comm = (uint32_t)fields[0];
        label.type = (uint8_t)fields[1];
        label.function = (uint32_t)fields[2];
        sent = fields[4];
        received = fields[5];
    } else if (kind == STF_RMA) {
        label.object = (uint32_t)fields[0];
        label.type = (uint8_t)fields[1];
        label.peer = (int32_t)fields[2];
        sent = fields[3];
        received = fields[4];
    } else if (kind == STF_IO && fields[1] != STF_NO_DATA) {
        label.object = (uint32_t)fields[0];
        label.type = (uint8_t)fields[1];
        *(label.type == STF_WRITE ? &sent : &received) = fields[2];
    } else {
        return;
    }
    int64_t bytes = kind == STF_COLLECTIVE ? stf_collective_bytes(label.type, sent, received)
                                           : MAX(sent, received);
    label.size = bytes > 0 ? 64 - __builtin_clzll((uint64_t)bytes) : 0;
    struct vt_statistics_row *row = row_of_traffic(statistics, label);
    if (row == NULL)
        return;
    widen(&row->is.traffic.bytes, bytes, row->is.count++ == 0);
    row->is.traffic.sent += sent;
    row->is.traffic.received += received;
    if (call != NULL && call->operation == NULL) {
        call->operation = row;
        call->bytes = bytes;
    }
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

void vt_statistics_add_call(struct vt_statistics *statistics, const struct vt_tally *call,
                            uint64_t now, bool recursive)
{
    struct vt_statistics_row *row = row_of_call(statistics, call);
    if (row == NULL)
        return;
    int64_t total = (int64_t)(now - call->start);
    bool first = row->is.count++ == 0;
    widen(&row->is.profile.self, (int64_t)call->self, first);
    widen(&row->is.profile.total, total, first);
    row->is.profile.total.sum -= recursive ? total : 0;
    if (call->operation != NULL)
        call->operation->is.traffic.time += total;
    snapshot_if_due(statistics, now);
}

void vt_statistics_add_user_code(struct vt_statistics *statistics, uint64_t ticks)
{
    struct vt_statistics_row *row = statistics->user_code;
    if (VT_UNLIKELY(row == NULL)) {
        struct vt_tally call = {.function = vt_define_function("Application", NULL, "User_Code")};
        if ((row = statistics->user_code = row_of_call(statistics, &call)) == NULL)
            return;
        row->is.count = 1;
    }
    int64_t sum = row->is.profile.self.sum + (int64_t)ticks;
    row->is.profile.self = row->is.profile.total = (struct stf_spread){sum, sum, sum};
}

void vt_statistics_write(void)
{
    vt_lock();
    if (all_rows != NULL && vt_trace_keeps_statistics()) {
        vt_define_clock_sample();
        for (struct vt_statistics_row *row = all_rows; row != NULL; row = row->next) {
            union stf_statistic copy = row->is;
            uint64_t state = vt_hash_bytes(0, copy.keys, sizeof copy.keys);
            if (state != row->written && copy.count > 0)
                vt_define(row->kind, NULL, copy.keys);
            row->written = state;
        }
    }
    vt_unlock();
}
