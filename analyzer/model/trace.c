#include "analyzer/model/trace.h"

#include "analyzer/model/cursor.h"
#include "analyzer/model/definitions.h"
#include "analyzer/model/ending.h"
#include "analyzer/model/gpu_pending.h"
#include "analyzer/model/rank_set.h"
#include "analyzer/model/running.h"
#include "analyzer/model/statistics.h"
#include "analyzer/model/usage.h"
#include "util/must.h"

#include <inttypes.h>

const char *trace_intern(struct trace *trace, const char *text)
{
    return must_intern(&trace->strings, text);
}

const char *trace_property(const struct trace *trace, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < trace->properties.count; i++) {
        const char *text = trace->properties.items[i];
        if (strncmp(text, name, length) == 0 && text[length] == '=')
            return text + length + 1;
    }
    return NULL;
}

static int compare_with_stream(const void *stream, const void *thread)
{
    return COMPARE(*(const int64_t *)stream, (int64_t)((const struct thread *)thread)->number + 1);
}

struct thread *trace_find_thread(const struct trace *trace, uint32_t rank, int64_t stream)
{
    const struct process *process = &trace->processes.items[rank];
    if (process->thread_count == 0)
        return NULL;
    return bsearch(&stream, process->threads, process->thread_count, sizeof *process->threads,
                   compare_with_stream);
}

/* What every process knows of each stream. */
struct stream {
    uint32_t rank, stream;
    struct block_numbers numbers;
    size_t position, count; /* of its blocks, in the archive of the process that reads it */
};

static void add_stream(struct trace *trace, const struct stream *stream, const char *none)
{
    struct process *process = &trace->processes.items[stream->rank];
    const struct stf_block *blocks = trace_reads_rank(trace, stream->rank)
                                         ? &trace->archive->blocks.items[stream->position]
                                         : NULL;
    if (stream->stream == STF_DEFINITIONS_STREAM) {
        process->blocks = blocks;
        process->block_count = stream->count;
        process->numbers = stream->numbers;
        return;
    }
    process->thread_count++;
    trace->own_threads.first += stream->rank < trace->own_ranks.first;
    trace->own_threads.end += stream->rank < trace->own_ranks.end;
    MUST_PUSH(&trace->threads, (struct thread){.index = (uint32_t)trace->threads.count,
                                               .rank = stream->rank,
                                               .number = stream->stream - 1,
                                               .name = none,
                                               .blocks = blocks,
                                               .block_count = stream->count,
                                               .numbers = stream->numbers});
}

static void find_streams(struct trace *trace)
{
    const struct stf_archive *archive = trace->archive;
    const struct vt_team *team = trace->team;
    const char *none = trace_intern(trace, "");
    size_t ranks = archive->ranks;
    trace->own_ranks =
        (struct index_range){(uint32_t)vt_team_first(team->index, team->size, ranks),
                             (uint32_t)vt_team_first(team->index + 1, team->size, ranks)};
    MUST_RESERVE(&trace->processes, ranks);
    while (trace->processes.count < ranks)
        MUST_PUSH(&trace->processes, (struct process){.host = none, .loss = none, .whole = true});

    VT_ARRAY(struct stream) streams = {0};
    for (size_t first = 0, count = 0; first < archive->blocks.count; first += count) {
        const struct stf_block *blocks = &archive->blocks.items[first];
        const struct stf_block_id *id = &blocks->header.id;
        count = stf_archive_stream_length(archive, first);
        struct block_numbers numbers = {id->number, blocks[count - 1].header.id.number};
        if (id->rank < ranks)
            MUST_PUSH(&streams, (struct stream){id->rank, id->stream, numbers, first, count});
    }
    VT_TEAM_GATHER_ALL(team, &streams);
    for (size_t i = 0; i < streams.count; i++)
        add_stream(trace, &streams.items[i], none);
    free(streams.items);
    for (size_t i = trace->threads.count; i-- > 0;)
        trace->processes.items[trace->threads.items[i].rank].threads = &trace->threads.items[i];
}

static void find_nodes(struct trace *trace)
{
    struct vt_map lowest = {0};
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        struct process *process = &trace->processes.items[rank];
        process->node = (uint32_t)must_index(&lowest, (uintptr_t)process->host, rank);
    }
    vt_map_clear(&lowest);
}

/* A process whose clock samples are lost is taken to share the first clock. */
static void set_clocks(struct trace *trace)
{
    struct timebases *timebases = &trace->timebases;
    if (timebases->all.count == 0)
        timebases_get(timebases, 0);
    timebases_finish(timebases,
                     trace->processes.count > 0 ? trace->processes.items[0].timebase : NULL);
    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        if (trace->processes.items[rank].timebase == NULL)
            trace->processes.items[rank].timebase = timebases->all.items[0];
    }
}

static void share_time_ranges(struct trace *trace)
{
    VT_ARRAY(int64_t) times = {0};
    for (size_t i = trace->own_threads.first; i < trace->own_threads.end; i++) {
        MUST_PUSH(&times, trace->threads.items[i].first);
        MUST_PUSH(&times, trace->threads.items[i].last);
    }
    VT_TEAM_GATHER_ALL(trace->team, &times);
    for (size_t i = 0; i < times.count / 2; i++) {
        trace->threads.items[i].first = times.items[2 * i];
        trace->threads.items[i].last = times.items[2 * i + 1];
    }
    free(times.items);
}

static void find_time_range(struct trace *trace)
{
    cursors_find_time_ranges(trace);
    share_time_ranges(trace);
    int64_t origin = INT64_MAX;
    for (size_t i = 0; i < trace->threads.count; i++)
        origin = MIN(origin, trace->threads.items[i].first);
    origin = origin == INT64_MAX ? 0 : origin;
    timebases_shift(&trace->timebases, origin);
    trace->realtime_ns = trace->timebases.realtime_offset;

    for (size_t rank = 0; rank < trace->processes.count; rank++) {
        struct process *process = &trace->processes.items[rank];
        size_t segment = 0;
        if (process->last_ticks != 0)
            process->last = timebase_time(process->timebase, &segment, process->last_ticks);
        process->news = process->last;
        for (uint32_t i = 0; i < process->thread_count; i++) {
            struct thread *thread = &process->threads[i];
            bool timed = thread->first != INT64_MAX;
            thread->first = timed ? thread->first - origin : 0;
            thread->last = timed ? MAX(thread->first, thread->last - origin) : 0;
            process->last = MAX(process->last, thread->last);
        }
        if (process->thread_count > 0)
            trace->duration = MAX(trace->duration, process->last);
    }
}

/* One note for each cause. */
static void note_losses(struct trace *trace, const missing_list *all, const char *whole,
                        const char *piece)
{
    struct total {
        const char *cause;
        int64_t count;
        struct rank_set ranks;
    };
    VT_ARRAY(struct total) totals = {0};
    struct vt_map positions = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct missing *loss = &all->items[i];
        struct total *total = MUST_FIND(&totals, &positions, (uintptr_t)loss->cause,
                                        (struct total){.cause = loss->cause});
        total->count += loss->count;
        rank_set_add(&total->ranks, loss->rank);
    }
    for (size_t i = 0; i < totals.count; i++) {
        const struct total *total = &totals.items[i];
        if (total->count == 0)
            trace_note(trace, NOTE_REMARK, "%s lacks the %s of %s: %s", trace->path, whole,
                       rank_set_text(&total->ranks).text, total->cause);
        else
            trace_note(trace, NOTE_REMARK, "%s lacks %" PRId64 " dropped %s%s of %s: %s",
                       trace->path, total->count, piece, total->count == 1 ? "" : "s",
                       rank_set_text(&total->ranks).text, total->cause);
    }
    vt_map_clear(&positions);
    free(totals.items);
}

static struct trace *trace_of(struct stf_archive *archive, struct trace_opening how,
                              const struct running *running)
{
    if (archive == NULL)
        return NULL;
    struct trace *trace = must_allocate(1, sizeof *trace);
    pthread_mutex_init(&trace->lock, NULL);
    trace->archive = archive;
    trace->team = how.team;
    trace->path = archive->files.items[0].path;
    trace->cut = INT64_MAX;
    if (running != NULL) {
        trace->question = running->question;
        running_drop_detached_blocks(archive);
    }
    find_streams(trace);
    definitions_read(trace, how);
    trace_share_notes(trace);
    trace->filtered = trace_property(trace, "filtered") != NULL;
    integrity_assess(trace, running != NULL);
    note_losses(trace, &trace->gpu_losses, "GPU work", "GPU record");
    gpu_pending_note(trace);
    note_losses(trace, &trace->sample_losses, "PC samples", "PC sample");
    trace->settled_notes = trace->notes.count;
    find_nodes(trace);
    set_clocks(trace);
    usage_share_last_ticks(trace);
    find_time_range(trace);
    if (running != NULL)
        running_settle(trace, running);
    ending_extend_times(trace);
    usage_resolve_times(trace);
    statistics_resolve(trace);
    return trace;
}

struct trace *trace_open(const char *name, char **error)
{
    return trace_open_as(name, (struct trace_opening){0}, error);
}

static bool may_be_misled(const struct trace *trace)
{
    const struct stf_archive *archive = trace->archive;
    bool used_index = false;
    for (size_t i = 0; i < archive->blocks.count && !used_index; i++)
        used_index = archive->blocks.items[i].unchecked;
    return vt_team_max(trace->team, used_index) &&
           (trace_has_note(trace, NOTE_DAMAGE) || trace_has_note(trace, NOTE_INCOMPLETE));
}

/* Names come partly from files on each host. Ids that differ would index the wrong things. */
static bool has_same_ids_everywhere(const struct trace *trace)
{
    const size_t counts[] = {trace->functions.count, trace->sites.count, trace->labels.count,
                             trace->counters.count, trace->instructions.count};
    int64_t hash = (int64_t)vt_hash_bytes(0, counts, sizeof counts);
    return vt_team_min(trace->team, hash) == vt_team_max(trace->team, hash);
}

/* The processes of a team would each see another part of such a trace. */
static bool is_seen_running(const struct trace *trace)
{
    return vt_team_max(trace->team, running_holds_lock(trace)) != 0;
}

struct trace *trace_open_as(const char *name, struct trace_opening how, char **error)
{
    how.team = how.team ? how.team : &vt_team_alone;
    struct trace *trace =
        trace_of(stf_archive_open_shared(name, how.team, how.by_index, error), how, NULL);
    struct running running;
    if (trace != NULL && how.team->size == 1 && running_detect(trace, how.with_stacks, &running)) {
        running_copy(trace, how.with_stacks, &running);
        trace_close(trace);
        trace = trace_of(stf_archive_open_running(name, &running.snapshot, how.by_index, error),
                         how, &running);
        running_release(&running);
    } else if (trace != NULL && how.team->size > 1 && is_seen_running(trace)) {
        *error = must_format("the job is still running; read %s without --parallel", trace->path);
        trace_close(trace);
        return NULL;
    } else if (trace != NULL && may_be_misled(trace)) {
        trace_close(trace);
        trace = trace_of(stf_archive_open_shared(name, how.team, false, error), how, NULL);
    }
    if (trace == NULL || has_same_ids_everywhere(trace))
        return trace;
    *error = must_format("the processes find different names in %s; let all hosts see the same "
                         "trace and the same debug files",
                         trace->path);
    trace_close(trace);
    return NULL;
}

void trace_close(struct trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        vt_map_clear(&trace->processes.items[i].ids);
        free(trace->processes.items[i].function_ids.items);
        free(trace->processes.items[i].site_ids.items);
        free(trace->processes.items[i].statistics.items);
        usage_free(trace->processes.items[i].usage);
    }
    for (size_t i = 0; i < trace->comms.count; i++)
        free(trace->comms.items[i].members.items);
    must_free_values(&trace->strings);
    void *arrays[] = {
        trace->labels.items,        trace->counters.items,        trace->nvtx_scopes.items,
        trace->gpu_losses.items,    trace->processes.items,       trace->threads.items,
        trace->functions.items,     trace->sites.items,           trace->comms.items,
        trace->windows.items,       trace->files.items,           trace->properties.items,
        trace->notes.items,         trace->groups.items,          trace->instructions.items,
        trace->sample_losses.items, trace->thread_statuses.items, trace->gpu_pending.items};
    for (size_t i = 0; i < VT_COUNT_OF(arrays); i++)
        free(arrays[i]);
    timebases_release(&trace->timebases);
    stf_archive_close(trace->archive);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}
