#include "analyzer/profile/traffic.h"

#include "analyzer/model/statistics.h"
#include "analyzer/profile/peers.h"
#include "analyzer/replay/logged.h"
#include "analyzer/replay/shares/shares.h"
#include "util/must.h"

struct tally {
    const struct trace *trace;
    const struct selection *selection;
    struct traffic_query query;
    traffic_rows rows;
    struct vt_map positions;
    bool *summed;       /* by rank: its statistics stand in for its events */
    struct tally *next; /* of another share */
};

static void extend(struct extent *extent, int64_t value, bool first)
{
    extent->total += value;
    extent->least = first ? value : MIN(extent->least, value);
    extent->most = MAX(extent->most, value);
}

static void set_split(struct traffic_row *row, unsigned split, const struct operation *operation,
                      int64_t bytes)
{
    bool is_collective = operation->kind == STF_COLLECTIVE;
    if (split & SPLIT_TYPE) {
        row->function = is_collective ? operation->object : 0;
        row->type = operation->type;
    }
    if (split & SPLIT_SCOPE) {
        row->comm = operation->comm;
        row->object = is_collective ? 0 : operation->object;
    }
    row->tag = split & SPLIT_TAG ? operation->tag : 0;
    row->site = split & SPLIT_SITE && operation->kind != STF_POST ? operation->begin.site : 0;
    if (split & SPLIT_SIZE && bytes > 0) {
        row->smallest_size = (int64_t)1 << (63 - __builtin_clzll((uint64_t)bytes));
        row->largest_size = row->smallest_size - 1 + row->smallest_size;
    }
}

static uint64_t key_of(const struct traffic_row *row)
{
    uint64_t key = vt_hash_add((uint64_t)selection_party_key(row->from),
                               (uint64_t)selection_party_key(row->to));
    key = vt_hash_add(key, (uint64_t)row->function << 32 | row->comm);
    key = vt_hash_add(key, (uint64_t)row->object << 32 | row->site);
    key = vt_hash_add(key, (uint64_t)row->tag << 32 | (uint32_t)row->type);
    return vt_hash_add(key, (uint64_t)row->smallest_size);
}

static struct party party_for(const struct tally *tally, int32_t rank, const struct call *call)
{
    return selection_party(tally->trace, tally->query.grouping, rank,
                           call ? call->thread->number : 0);
}

static void add(struct tally *tally, struct traffic_row fresh, const struct operation *operation,
                int64_t time)
{
    int64_t bytes = operation_payload(operation);
    set_split(&fresh, tally->query.split, operation, bytes);
    struct traffic_row *row = MUST_FIND(&tally->rows, &tally->positions, key_of(&fresh), fresh);
    bool first = row->count++ == 0;
    extend(&row->bytes, bytes, first);
    extend(&row->sent, operation->sent, first);
    extend(&row->received, operation->received, first);
    if (first || time > row->time.most ||
        (time == row->time.most && operation->started < row->longest_at))
        row->longest_at = operation->started;
    extend(&row->time, time, first);
    if (time > 0 && bytes > 0) {
        double rate = (double)bytes * 1e9 / (double)time;
        row->slowest = row->slowest > 0 ? MIN(row->slowest, rate) : rate;
        row->fastest = MAX(row->fastest, rate);
    }
}

static void count_message(struct share *share, struct operation *operation)
{
    struct tally *tally = share->state;
    if (!operation_is_message(operation))
        return;
    const struct selection *selection = tally->selection;
    struct message message = operation_message(operation);
    if ((message.sender >= 0 && tally->summed[message.sender]) ||
        !selection_has_time(selection, message.start) ||
        !(selection_has_rank(selection, message.sender) ||
          selection_has_rank(selection, message.receiver)) ||
        !selection_shows_operation(selection, tally->trace, operation))
        return;
    struct traffic_row fresh = {
        .from = party_for(tally, message.sender, message.send ? &message.send->begin : NULL),
        .to = party_for(tally, message.receiver, message.receive ? &message.receive->end : NULL)};
    add(tally, fresh, operation, message.end - message.start);
}

static void count_operation(struct share *share, struct operation *operation)
{
    struct tally *tally = share->state;
    const struct selection *selection = tally->selection;
    if (operation->kind != tally->query.kind || operation->voided ||
        (operation->kind == STF_IO && operation->type == STF_NO_DATA) ||
        tally->summed[operation->rank] || !selection_has_time(selection, operation->started) ||
        !selection_has_rank(selection, operation->rank) ||
        !selection_shows_operation(selection, tally->trace, operation))
        return;
    struct traffic_row fresh = {.from =
                                    party_for(tally, (int32_t)operation->rank, &operation->begin)};
    if (operation->kind == STF_RMA)
        fresh.to = party_for(tally, operation->peer, NULL);
    add(tally, fresh, operation, operation_end(operation) - operation->started);
}

/* Statistics keep the extremes of `bytes` alone; for the others the mean stands in. */
static void extend_by_sum(struct extent *extent, int64_t sum, int64_t count, bool first)
{
    extend(extent, sum / count, first);
    extent->total += sum - sum / count;
}

static void add_statistic(struct tally *tally, const struct statistic *statistic)
{
    const union stf_statistic *is = &statistic->is;
    const struct call call = {.thread = statistic->thread};
    int32_t rank = (int32_t)call.thread->rank;
    if (!selection_has_rank(tally->selection, rank) &&
        !(is->record == STF_SEND && selection_has_rank(tally->selection, is->peer)))
        return;
    struct traffic_row fresh = {.from = party_for(tally, rank, &call)};
    if (is->record == STF_SEND || is->record == STF_RMA)
        fresh.to = party_for(tally, (int32_t)is->peer, NULL);
    const struct operation typical = {
        .kind = tally->query.kind,
        .comm = (uint32_t)is->comm,
        .object = (uint32_t)(is->record == STF_COLLECTIVE ? is->function : is->traffic.object),
        .type = (int32_t)is->traffic.type};
    set_split(&fresh, tally->query.split, &typical, is->traffic.bytes.max);
    struct traffic_row *row = MUST_FIND(&tally->rows, &tally->positions, key_of(&fresh), fresh);
    bool first = row->count == 0;
    row->count += is->count;
    extend_by_sum(&row->bytes, is->traffic.bytes.sum, is->count, first);
    row->bytes.least = MIN(row->bytes.least, is->traffic.bytes.min);
    row->bytes.most = MAX(row->bytes.most, is->traffic.bytes.max);
    extend_by_sum(&row->sent, is->traffic.sent, is->count, first);
    extend_by_sum(&row->received, is->traffic.received, is->count, first);
    extend_by_sum(&row->time, is->traffic.time, is->count, first);
}

static void count_statistics(struct tally *tally, struct trace *trace)
{
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        const struct process *process = &trace->processes.items[rank];
        tally->summed[rank] = statistics_stand_in(trace, tally->selection, (int32_t)rank,
                                                  tally->query.split & (SPLIT_TAG | SPLIT_SITE));
        for (size_t i = 0; tally->summed[rank] && i < process->statistics.count; i++) {
            const struct statistic *row = &process->statistics.items[i];
            if (row->kind == STF_TRAFFIC && row->is.record == tally->query.kind)
                add_statistic(tally, row);
        }
    }
}

static void join_extents(struct extent *sum, struct extent part)
{
    *sum = (struct extent){sum->total + part.total, MIN(sum->least, part.least),
                           MAX(sum->most, part.most)};
}

static void add_rows(struct tally *tally, traffic_rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        const struct traffic_row *part = &rows.items[i];
        size_t known = tally->rows.count;
        struct traffic_row *row = MUST_FIND(&tally->rows, &tally->positions, key_of(part), *part);
        if (tally->rows.count > known)
            continue;
        row->count += part->count;
        if (part->time.most > row->time.most ||
            (part->time.most == row->time.most && part->longest_at < row->longest_at))
            row->longest_at = part->longest_at;
        join_extents(&row->bytes, part->bytes);
        join_extents(&row->sent, part->sent);
        join_extents(&row->received, part->received);
        join_extents(&row->time, part->time);
        if (part->slowest > 0)
            row->slowest = row->slowest > 0 ? MIN(row->slowest, part->slowest) : part->slowest;
        row->fastest = MAX(row->fastest, part->fastest);
    }
    free(rows.items);
}

static void *begin_share(void *context, struct share *share)
{
    (void)share;
    struct tally *all = context;
    struct tally *tally = must_allocate(1, sizeof *tally);
    *tally =
        (struct tally){all->trace, all->selection, all->query, .summed = all->summed, all->next};
    return all->next = tally;
}

static void merge(struct tally *all)
{
    for (struct tally *tally; (tally = all->next) != NULL; free(tally)) {
        add_rows(all, tally->rows);
        vt_map_clear(&tally->positions);
        all->next = tally->next;
    }
    if (all->trace->team->size == 1)
        return;
    traffic_rows rows = all->rows;
    all->rows = (traffic_rows){0};
    vt_map_clear(&all->positions);
    VT_TEAM_GATHER(all->trace->team, &rows);
    add_rows(all, rows);
}

static int compare_rows(const void *left, const void *right)
{
    const struct traffic_row *a = left;
    const struct traffic_row *b = right;
    return FIRST_DIFFERENCE(COMPARE(selection_party_key(a->from), selection_party_key(b->from)),
                            COMPARE(selection_party_key(a->to), selection_party_key(b->to)),
                            COMPARE(a->smallest_size, b->smallest_size),
                            COMPARE(b->time.total, a->time.total), COMPARE(key_of(a), key_of(b)));
}

traffic_rows traffic_compute(struct trace *trace, const struct selection *selection,
                             struct traffic_query query)
{
    struct tally tally = {.trace = trace,
                          .selection = selection,
                          .query = query,
                          .summed = must_allocate(trace->processes.count, sizeof(bool))};
    count_statistics(&tally, trace);
    bool *peers =
        query.kind == STF_SEND && selection->ranks ? peers_of(trace, selection->ranks) : NULL;
    bool stops_early = selection->end < INT64_MAX && !logged_occurs(trace);
    shares_run(trace, &(struct share_plan){
                          "matching",
                          {&tally, begin_share,
                           .retired = query.kind == STF_SEND ? count_message : count_operation},
                          .start = selection->start,
                          .end = stops_early ? selection->end : 0,
                          .ranks = peers ? peers : selection->ranks,
                          .ignores_messages = query.kind != STF_SEND});
    merge(&tally);
    free(peers);
    vt_map_clear(&tally.positions);
    free(tally.summed);
    SORT_ARRAY(&tally.rows, compare_rows);
    return tally.rows;
}
