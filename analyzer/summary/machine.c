#include "analyzer/summary/machine.h"

#include "analyzer/model/ending.h"
#include "analyzer/model/rank_set.h"
#include "analyzer/model/usage.h"
#include "util/must.h"
#include "util/rank_list.h"

enum {
    GROWTH_PARTS = 6,
    LEAST_GROWTH = 16 << 20
};

/* The samples of one rank that lie in the selection. */
struct curve {
    const struct usage_sample *first, *last;
};

/* Empty for CPUs with numbers beyond a cpu_set_t. */
static cpu_set_t parse_cpus(const char *text)
{
    cpu_set_t cpus = {0};
    for (struct vt_triplet range; vt_triplet_read(&text, 0, true, &range); text++) {
        if (range.start < 0 || range.stop >= CPU_SETSIZE)
            return (cpu_set_t){0};
        for (int64_t cpu = range.start; cpu <= range.stop; cpu++)
            CPU_SET(cpu, &cpus);
        if (*text != ',')
            break;
    }
    return cpus;
}

char *machine_cpus_text(const cpu_set_t *cpus)
{
    struct rank_set set = {0};
    for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, cpus))
            rank_set_add(&set, cpu);
    }
    if (set.count == 0)
        return must_format("unknown CPUs");
    return must_format("CPU%s", rank_set_text(&set).text + strlen("rank"));
}

/* Pages of files are left out: they come as code is first run, and the kernel can take them back.
 */
static int64_t private_size(const struct usage_sample *sample)
{
    return sample->resident - sample->shared;
}

static const struct usage_sample *sample_at(struct curve curve, int64_t time)
{
    while (curve.first < curve.last && curve.first->time < time)
        curve.first++;
    return curve.first;
}

/* Whether each part of the curve rises by a fair share of the whole, which is no trifle. */
static bool keeps_growing(struct curve curve)
{
    int64_t growth = private_size(curve.last) - private_size(curve.first);
    int64_t time = curve.last->time - curve.first->time;
    bool grows = growth >= LEAST_GROWTH && growth >= private_size(curve.first) / 10 && time > 0;
    const struct usage_sample *before = curve.first;
    for (int part = 1; part <= GROWTH_PARTS && grows; part++) {
        const struct usage_sample *after =
            sample_at(curve, curve.first->time + time / GROWTH_PARTS * part);
        grows = private_size(after) - private_size(before) >= growth / GROWTH_PARTS / 4;
        before = after;
    }
    return grows;
}

/* Any program grows as it starts, and it may free everything just before its end. One that was
 * killed may have begun to grow late. */
static void find_growth(struct rank_usage *usage, struct curve curve, bool ended_normally)
{
    static const double starts[] = {0.1, 0.4, 0.7, 0.9};
    int64_t begin = curve.first->time;
    const struct usage_sample *peak = curve.first;
    for (const struct usage_sample *sample = curve.first; sample <= curve.last; sample++)
        peak = private_size(sample) > private_size(peak) ? sample : peak;
    if (peak->time < begin + time_scale(usage->elapsed, 0.8))
        return;
    for (size_t i = 0; i < (ended_normally ? 2 : VT_COUNT_OF(starts)); i++) {
        struct curve part = {sample_at(curve, begin + time_scale(usage->elapsed, starts[i])), peak};
        if (part.first < peak && keeps_growing(part)) {
            usage->growth = private_size(peak) - private_size(part.first);
            usage->growth_start = part.first->time;
            usage->growth_end = peak->time;
            return;
        }
    }
}

/* Only the thread that started MPI tells how long it waited for a CPU. Another is busy if it lived
 * for much of the time, and got a fair part of what the busiest got. */
static void add_threads(struct machine *machine, struct rank_usage *rank, const struct usage *usage)
{
    const struct usage_sample *first = usage->samples.items;
    const struct usage_sample *last = first + usage->samples.count - 1;
    int64_t life = last->time - first->time;
    int64_t most = 0;
    for (size_t i = 0; i < usage->threads.count; i++)
        most = MAX(most, usage->threads.items[i].cpu);
    for (size_t i = 0; i < usage->threads.count; i++) {
        const struct thread_usage *thread = &usage->threads.items[i];
        struct busy_thread busy = {rank->rank, thread->started_mpi, parse_cpus(thread->cpus)};
        bool is_busy = thread->cpu >= most / 8 && thread->cpu >= life / 50 &&
                       thread->last - thread->first >= life / 5 * 2;
        if (thread->started_mpi) {
            rank->cpus = busy.cpus;
            is_busy =
                MIN(thread->cpu, last->cpu - first->cpu) + last->queued - first->queued >= life / 4;
        }
        if (is_busy && CPU_COUNT(&busy.cpus) > 0)
            MUST_PUSH(&machine->busy_threads, busy);
    }
}

static void add_rank(struct machine *machine, const struct trace *trace,
                     const struct selection *selection, uint32_t rank)
{
    const struct process *process = &trace->processes.items[rank];
    const struct usage *usage = process->usage;
    struct curve curve = {usage->samples.items, usage->samples.items + usage->samples.count - 1};
    while (curve.first < curve.last && curve.first[1].time <= selection->start)
        curve.first++;
    while (curve.first < curve.last && curve.last[-1].time >= selection->end)
        curve.last--;
    struct rank_usage result = {.rank = rank,
                                .elapsed = curve.last->time - curve.first->time,
                                .cpu = curve.last->cpu - curve.first->cpu,
                                .switches = curve.last->switches - curve.first->switches,
                                .queued = MAX(curve.last->queued - curve.first->queued, 0),
                                .last_size = curve.last->resident,
                                .last_seen = curve.last->time};
    result.queued = MIN(result.queued, result.elapsed);
    bool is_whole = (size_t)(curve.last - curve.first) + 1 == usage->samples.count;
    result.peak_size = is_whole ? usage->peak_resident : 0;
    for (const struct usage_sample *sample = curve.first; sample <= curve.last; sample++)
        result.peak_size = MAX(result.peak_size, sample->resident);
    find_growth(&result, curve, ending_is_normal(trace, process));
    add_threads(machine, &result, usage);
    MUST_PUSH(&machine->ranks, result);
}

struct machine machine_of(const struct trace *trace, const struct selection *selection)
{
    struct machine machine = {0};
    for (uint32_t rank = trace->own_ranks.first; rank < trace->own_ranks.end; rank++) {
        const struct usage *usage = trace->processes.items[rank].usage;
        if (usage != NULL && usage->samples.count > 0 && selection_has_rank(selection, rank))
            add_rank(&machine, trace, selection, rank);
    }
    VT_TEAM_GATHER(trace->team, &machine.ranks);
    VT_TEAM_GATHER(trace->team, &machine.busy_threads);
    return machine;
}

void machine_release(struct machine *machine)
{
    free(machine->ranks.items);
    free(machine->busy_threads.items);
}

static int compare_with_rank(const void *rank, const void *usage)
{
    return COMPARE(*(const uint32_t *)rank, ((const struct rank_usage *)usage)->rank);
}

const struct rank_usage *machine_usage_of(const struct machine *machine, uint32_t rank)
{
    if (machine->ranks.count == 0)
        return NULL;
    return bsearch(&rank, machine->ranks.items, machine->ranks.count, sizeof *machine->ranks.items,
                   compare_with_rank);
}
