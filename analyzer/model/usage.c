#include "analyzer/model/usage.h"

#include "util/must.h"

enum {
    MOST_SAMPLES = 256
};

/* Keeps sums and differences of a damaged trace's figures within range. */
static int64_t figure(int64_t key)
{
    return MIN(MAX(key, 0), (int64_t)1 << 58);
}

/* Leaves at most half of the samples, evenly spread in time, and both ends. */
static void thin(struct usage *usage)
{
    struct usage_sample *samples = usage->samples.items;
    size_t count = usage->samples.count;
    int64_t distance = (samples[count - 1].time - samples[0].time) / (MOST_SAMPLES / 2);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (i + 1 == count || samples[i].time - samples[kept - 1].time > distance)
            samples[kept++] = samples[i];
    }
    usage->samples.count = kept;
}

static void add_sample(struct process *process, const int64_t *keys)
{
    struct usage *usage = process->usage;
    struct usage_sample sample = {MAX(keys[0], 0), figure(keys[1]), figure(keys[2]),
                                  figure(keys[3]), figure(keys[4]), figure(keys[5])};
    if (usage->samples.count > 0 &&
        sample.time < usage->samples.items[usage->samples.count - 1].time)
        return;
    if (usage->samples.count == MOST_SAMPLES)
        thin(usage);
    MUST_PUSH(&usage->samples, sample);
    usage->peak_resident = MAX(usage->peak_resident, sample.resident);
    process->last_ticks = MAX(process->last_ticks, (uint64_t)sample.time);
}

void usage_define(struct trace *trace, struct process *process, const struct stf_shape *shape)
{
    if (process->usage == NULL)
        process->usage = must_allocate(1, sizeof *process->usage);
    const int64_t *keys = shape->keys;
    if (shape->kind == STF_USAGE) {
        add_sample(process, keys);
        return;
    }
    struct thread_usage *thread =
        MUST_FIND(&process->usage->threads, &process->usage->thread_positions, (uint64_t)keys[0],
                  (struct thread_usage){keys[3] != 0, .first = MAX(keys[1], 0)});
    thread->last = MAX(keys[1], thread->first);
    thread->cpu = figure(keys[2]);
    thread->cpus = trace_intern(trace, stf_shape_text(shape));
}

void usage_share_last_ticks(struct trace *trace)
{
    VT_ARRAY(uint64_t) ticks = {0};
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++)
        MUST_PUSH(&ticks, trace->processes.items[rank].last_ticks);
    VT_TEAM_GATHER_ALL(trace->team, &ticks);
    for (size_t rank = 0; rank < ticks.count; rank++)
        trace->processes.items[rank].last_ticks = ticks.items[rank];
    free(ticks.items);
}

static int64_t time_of(const struct process *process, int64_t ticks)
{
    return timebase_time(process->timebase, &(size_t){0}, (uint64_t)ticks);
}

void usage_resolve_times(struct trace *trace)
{
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++) {
        const struct process *process = &trace->processes.items[rank];
        struct usage *usage = process->usage;
        for (size_t i = 0; usage != NULL && i < usage->samples.count; i++)
            usage->samples.items[i].time = time_of(process, usage->samples.items[i].time);
        for (size_t i = 0; usage != NULL && i < usage->threads.count; i++) {
            struct thread_usage *thread = &usage->threads.items[i];
            thread->first = time_of(process, thread->first);
            thread->last = time_of(process, thread->last);
        }
    }
}

void usage_free(struct usage *usage)
{
    if (usage == NULL)
        return;
    free(usage->samples.items);
    free(usage->threads.items);
    vt_map_clear(&usage->thread_positions);
    free(usage);
}
