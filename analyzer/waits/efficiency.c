#include "analyzer/waits/efficiency.h"

#include "util/must.h"

#include <math.h>

static const struct thread_run *representative(const struct process *process,
                                               const thread_runs *all)
{
    const struct thread_run *runs = &all->items[process->threads->index];
    int best = -1;
    uint32_t chosen = 0;
    for (uint32_t i = 0; i < process->thread_count; i++) {
        int merit =
            (process->threads[i].role == STF_ROLE_THREAD) + runs[i].uses_mpi + runs[i].initialises;
        chosen = merit > best ? i : chosen;
        best = MAX(best, merit);
    }
    return &runs[chosen];
}

static double ratio(double part, int64_t whole)
{
    return whole > 0 ? part / (double)whole : NAN;
}

struct efficiency efficiency_of(const struct trace *trace, const struct selection *selection,
                                const thread_runs *runs)
{
    struct efficiency result = {0};
    int64_t begin = INT64_MAX;
    int64_t end = 0;
    int64_t ideal_end = 0;
    int64_t most = 0;
    double sum = 0;
    for (uint32_t rank = 0; runs->count > 0 && rank < trace->processes.count; rank++) {
        if (trace->processes.items[rank].thread_count == 0 || !selection_has_rank(selection, rank))
            continue;
        const struct thread_run *run = representative(&trace->processes.items[rank], runs);
        MUST_PUSH(&result.ranks, (struct rank_split){.rank = rank,
                                                     .computation = run->computation,
                                                     .io = run->io,
                                                     .overhead = run->overhead,
                                                     .idle = -run->end});
        result.busiest = run->computation > most ? rank : result.busiest;
        result.last = run->end > end ? rank : result.last;
        most = MAX(most, run->computation);
        sum += (double)run->computation;
        begin = MIN(begin, run->begin);
        end = MAX(end, run->end);
        ideal_end = MAX(ideal_end, run->ideal_end);
    }
    result.runtime = MAX(end - begin, 0);
    result.ideal_runtime = MIN(MAX(ideal_end - begin, most), result.runtime);
    for (size_t i = 0; i < result.ranks.count; i++) {
        struct rank_split *split = &result.ranks.items[i];
        int64_t kept = split->computation + split->io + split->overhead;
        split->imbalance = MAX(result.ideal_runtime - kept, 0);
        split->interconnect = MAX(result.runtime - kept - split->imbalance, 0);
        split->idle += end;
    }
    double mean = ratio(sum, (int64_t)result.ranks.count);
    result.load_balance = ratio(mean, most);
    result.serialisation = ratio((double)most, result.ideal_runtime);
    result.transfer = ratio((double)result.ideal_runtime, result.runtime);
    result.communication = ratio((double)most, result.runtime);
    result.parallel = ratio(mean, result.runtime);
    return result;
}
