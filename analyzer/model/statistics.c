#include "analyzer/model/statistics.h"

#include "util/must.h"

void statistics_define(struct process *process, const struct stf_shape *shape)
{
    struct statistic row = {.kind = shape->kind};
    memcpy(row.is.keys, shape->keys, stf_layout_of(row.kind).keys * sizeof *row.is.keys);
    *MUST_FIND(&process->statistics, &process->statistic_positions, (uint64_t)row.is.id, row) = row;
}

static void scale(struct stf_spread *spread, double tick_ns)
{
    *spread =
        (struct stf_spread){time_scale(spread->sum, tick_ns), time_scale(spread->min, tick_ns),
                            time_scale(spread->max, tick_ns)};
}

static void resolve(const struct trace *trace, uint32_t rank, struct statistic *row)
{
    const struct process *process = &trace->processes.items[rank];
    union stf_statistic *is = &row->is;
    double tick_ns = process->timebase->tick_ns;
    row->thread = trace_find_thread(trace, rank, is->stream);
    is->function = trace_global_id(process, STF_FUNCTION, is->function);
    is->comm = trace_global_id(process, STF_COMM, is->comm);
    if (row->kind == STF_PROFILE) {
        scale(&is->profile.self, tick_ns);
        scale(&is->profile.total, tick_ns);
    } else {
        bool is_file = is->record == STF_IO;
        is->traffic.time = time_scale(is->traffic.time, tick_ns);
        is->traffic.object =
            trace_global_id(process, is_file ? STF_FILE : STF_WINDOW, is->traffic.object);
        if (is_file || is->record == STF_RMA)
            is->comm = (is_file ? &trace->files : &trace->windows)->items[is->traffic.object].comm;
    }
    if (is->peer != STF_NONE)
        is->peer = trace_world_rank(trace, (uint32_t)is->comm, rank, is->peer);
}

void statistics_resolve(struct trace *trace)
{
    id_list ranks = {0};
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++) {
        struct process *process = &trace->processes.items[rank];
        size_t kept = 0;
        for (size_t i = 0; i < process->statistics.count; i++) {
            struct statistic *row = &process->statistics.items[i];
            resolve(trace, rank, row);
            if (row->thread != NULL && row->is.count > 0)
                process->statistics.items[kept++] = *row;
        }
        process->statistics.count = kept;
        vt_map_clear(&process->statistic_positions);
        if (kept > 0)
            MUST_PUSH(&ranks, rank);
    }
    VT_TEAM_GATHER_ALL(trace->team, &ranks);
    for (size_t i = 0; i < ranks.count; i++)
        trace->processes.items[ranks.items[i]].has_statistics = true;
    free(ranks.items);
}

bool statistics_stand_in(struct trace *trace, const struct selection *selection, int32_t rank,
                         bool needs_events)
{
    const struct process *process = rank >= 0 ? &trace->processes.items[rank] : NULL;
    if (process == NULL || !process->has_statistics || (process->whole && !process->paused))
        return false;
    if (needs_events || selection->start > 0 || selection->end < INT64_MAX ||
        selection->filter != NULL) {
        trace_note(trace, NOTE_REMARK,
                   "the statistics in %s cannot be split by time, site or tag, nor filtered, so "
                   "only its events are shown",
                   trace->path);
        return false;
    }
    if (!process->ended && !process->finalized)
        trace_note(trace, NOTE_INCOMPLETE,
                   "%s is incomplete: the statistics of a rank that was killed end at their last "
                   "snapshot",
                   trace->path);
    return true;
}
