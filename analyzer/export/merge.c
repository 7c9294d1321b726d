/* Events keep their ticks. Each job gets clocks of its own, and SYNC records that repeat its own
 * map from ticks to time, moved by a constant. So no interval within a job changes. */
#include "analyzer/export/merge.h"

#include "analyzer/export/copy.h"
#include "stf/writer.h"
#include "util/failure.h"

struct job {
    const struct trace *trace;
    size_t number;
    uint32_t first_rank, world_size;
    int64_t origin; /* of its times, on the monotonic clock of the merged trace's rank 0 */
    struct vt_map synced_clocks;
};

/* The job's time 0 on the monotonic clock of the process's host. */
static int64_t monotonic_origin(const struct process *process)
{
    size_t segment = 0;
    const struct vt_clock_sample *sample = &process->timebase->first;
    return sample->monotonic_ns - timebase_time(process->timebase, &segment, sample->ticks);
}

static bool has_real_clock(const struct process *process)
{
    return process->clock != 0 && process->clock != STF_WRITER_CLOCK &&
           process->timebase->samples > 0;
}

/* Places a job after those before it. `hosts` maps their clocks to positions in `offsets`, which
 * hold how far rank 0's clock is ahead of each. */
static void place(struct job *job, const struct job *first, struct vt_map *hosts, int64_t *offsets)
{
    const struct process *processes = job->trace->processes.items;
    job->origin = job == first
                      ? monotonic_origin(processes)
                      : first->origin + (job->trace->realtime_ns - first->trace->realtime_ns);
    for (size_t rank = 0; rank < job->trace->processes.count; rank++) {
        uint64_t known = vt_map_get_number(hosts, processes[rank].clock);
        if (known != 0) {
            job->origin = monotonic_origin(&processes[rank]) + offsets[known - 1];
            break;
        }
    }
    for (size_t rank = 0; rank < job->trace->processes.count; rank++) {
        size_t next = hosts->count;
        if (has_real_clock(&processes[rank]) &&
            must_index(hosts, processes[rank].clock, next) == next)
            offsets[next] = job->origin - monotonic_origin(&processes[rank]);
    }
}

static void define_process(struct job *job, struct copy *copy, uint32_t rank, int64_t *keys,
                           const char *host)
{
    const struct timebase *timebase = job->trace->processes.items[rank].timebase;
    keys[1] = job->world_size;
    keys[2] = (int64_t)vt_hash_add((uint64_t)keys[2], job->number + 1);
    copy_define(copy, STF_PROCESS, keys, host);
    size_t known = job->synced_clocks.count;
    if (must_index(&job->synced_clocks, (uint64_t)keys[2], known) != known)
        return;
    for (size_t i = 0; i < timebase->segments.count; i++) {
        const struct time_segment *at = &timebase->segments.items[i];
        copy_define(copy, STF_SYNC, (const int64_t[]){at->ticks, at->ns + job->origin}, "");
    }
}

static void edit(void *context, struct copy *copy, uint32_t rank, enum stf_kind kind, int64_t *keys,
                 const char *text)
{
    struct job *job = context;
    char renamed[48];
    switch (kind) {
    case STF_PROCESS:
        define_process(job, copy, rank, keys, text);
        return;
    case STF_SYNC:
        return;
    case STF_COMM:
        snprintf(renamed, sizeof renamed, "COMM_WORLD (job %zu)", job->number + 1);
        text = job->number > 0 && strcmp(text, "COMM_WORLD") == 0 ? renamed : text;
        /* fall through */
    case STF_WINDOW:
    case STF_FILE:
        keys[1] = (int64_t)vt_hash_add((uint64_t)keys[1], job->number + 1);
        break;
    default:
        break;
    }
    copy_define(copy, kind, keys, text);
}

bool merge_traces(struct trace *const *traces, size_t count, bool align_starts, const char *path,
                  char **error)
{
    size_t world_size = 0;
    bool incomplete = false;
    for (size_t i = 0; i < count; i++) {
        if (traces[i]->processes.count == 0)
            return vt_fail(error, "%s has no processes", traces[i]->path);
        world_size += traces[i]->processes.count;
        incomplete |= traces[i]->archive->index.incomplete;
    }
    if (world_size > STF_MAX_RANKS)
        return vt_fail(error, "together the traces have more than %d ranks, which is the limit",
                       STF_MAX_RANKS);

    struct copy *copy = copy_begin(path, (uint32_t)world_size, incomplete,
                                   (struct copy_layout){.codec = stf_best_codec()});
    struct job *jobs = must_allocate(count, sizeof *jobs);
    int64_t *offsets = must_allocate(world_size, sizeof *offsets);
    struct vt_map hosts = {0};
    uint32_t first_rank = 0;
    for (size_t i = 0; i < count; i++) {
        jobs[i] = (struct job){traces[i], i, first_rank, .world_size = (uint32_t)world_size};
        place(&jobs[i], jobs, &hosts, offsets);
        if (align_starts)
            jobs[i].origin = jobs[0].origin;
        copy_trace(copy, traces[i], first_rank, &(struct copy_editor){&jobs[i], edit});
        first_rank += (uint32_t)traces[i]->processes.count;
        vt_map_clear(&jobs[i].synced_clocks);
    }
    vt_map_clear(&hosts);
    free(offsets);
    free(jobs);
    return copy_finish(copy, error);
}
