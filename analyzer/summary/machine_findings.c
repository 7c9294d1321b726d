#include "analyzer/summary/machine_findings.h"

#include "analyzer/model/rank_set.h"
#include "util/must.h"

#include <inttypes.h>

enum {
    NOTABLE_NS = 30000000, /* for each rank, */
    NOTABLE_PART = 10,     /* and this part of its time */
    /* Threads that take turns on a CPU are switched at least so often a second. */
    SWITCHES_OF_SHARING = 40
};

struct search {
    const struct trace *trace;
    const struct machine *machine;
    const struct waits *waits;
    findings *list;
};

static void insert(const struct search *search, struct finding finding)
{
    const struct efficiency *efficiency = &search->waits->efficiency;
    double all = (double)efficiency->runtime * (double)efficiency->ranks.count;
    finding.share = all > 0 ? MIN((double)finding.time / all, 1) : 0;
    findings *list = search->list;
    MUST_PUSH(list, finding);
    size_t at = list->count - 1;
    for (; at > 0 && list->items[at - 1].time < finding.time; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = finding;
}

static const char *host_of(const struct trace *trace, uint32_t rank)
{
    return trace->processes.items[rank].host;
}

static double percent(int64_t part, int64_t whole)
{
    return 100 * (double)part / (double)MAX(whole, 1);
}

/* The busy threads of one host that may run only on some CPUs. */
struct crowded_cpus {
    cpu_set_t cpus;
    struct rank_set ranks;
    int threads, threads_on_host;
    int64_t elapsed, cpu, queued, switches; /* summed over the ranks */
    int64_t lost;
};

static bool is_subset(const cpu_set_t *part, const cpu_set_t *whole)
{
    cpu_set_t common;
    CPU_AND(&common, part, whole);
    return CPU_EQUAL(&common, part);
}

static struct crowded_cpus confined_to(const struct machine *machine, const cpu_set_t *cpus,
                                       const struct busy_thread *const *threads, size_t count)
{
    struct crowded_cpus group = {*cpus, .threads_on_host = (int)count};
    bool has_first_thread = false;
    for (size_t i = 0; i < count; i++) {
        if (!is_subset(&threads[i]->cpus, cpus))
            continue;
        const struct rank_usage *usage = machine_usage_of(machine, threads[i]->rank);
        uint32_t ranks = group.ranks.count;
        rank_set_add(&group.ranks, usage->rank);
        group.threads++;
        group.elapsed += group.ranks.count > ranks ? usage->elapsed : 0;
        group.cpu += group.ranks.count > ranks ? usage->cpu : 0;
        group.switches += group.ranks.count > ranks ? usage->switches : 0;
        group.queued += threads[i]->started_mpi ? usage->queued : 0;
        has_first_thread |= threads[i]->started_mpi;
    }
    int surplus = group.threads - CPU_COUNT(cpus);
    if (surplus > 0 && has_first_thread)
        group.lost = group.queued;
    else if (surplus > 0 &&
             (double)group.switches >= 1e-9 * SWITCHES_OF_SHARING * (double)group.elapsed)
        group.lost = group.elapsed / MAX(group.threads, 1) * surplus;
    if (group.lost < group.elapsed / NOTABLE_PART ||
        group.lost < (int64_t)NOTABLE_NS * group.ranks.count)
        group.lost = 0;
    /* They keep each other waiting only while they fill all these CPUs. The rest is others' doing.
     */
    double filled = (double)group.cpu / CPU_COUNT(cpus);
    if (group.lost > 0 && has_first_thread)
        group.lost =
            MIN(group.lost, 1 + (int64_t)(filled * surplus * group.ranks.count / group.threads));
    return group;
}

/* The flag in the words of the job's own launcher. */
static const char *launcher_flag(const struct trace *trace, const char *open_mpi, const char *mpich,
                                 const char *slurm, char **text)
{
    const char *mpi = trace_property(trace, "mpi");
    bool is_open_mpi = mpi != NULL && strcasestr(mpi, "open") != NULL;
    bool has_slurm = trace_property(trace, "env.SLURM_JOB_ID") != NULL;
    *text = must_format("'%s %s'%s%s%s", is_open_mpi ? "mpirun" : "mpiexec",
                        is_open_mpi ? open_mpi : mpich, has_slurm ? " or 'srun " : "",
                        has_slurm ? slurm : "", has_slurm ? "'" : "");
    return *text;
}

static char *advice_for_sharing(const struct trace *trace, const struct crowded_cpus *group)
{
    const char *property = trace_property(trace, "cpus");
    long host_cpus = property != NULL ? strtol(property, NULL, 10) : 0;
    int each = (group->threads + (int)group->ranks.count - 1) / (int)group->ranks.count;
    char open_mpi[80] = "--bind-to core";
    char mpich[80] = "-bind-to core";
    char slurm[80] = "--cpu-bind=cores";
    char *flag = NULL;
    char *advice = NULL;
    bool is_overfull = host_cpus > 0 && group->threads_on_host > host_cpus;
    if (is_overfull && each == 1) {
        snprintf(open_mpi, sizeof open_mpi, "--map-by ppr:%ld:node --bind-to core", host_cpus);
        snprintf(mpich, sizeof mpich, "-ppn %ld -bind-to core", host_cpus);
        snprintf(slurm, sizeof slurm, "--ntasks-per-node=%ld --cpu-bind=cores", host_cpus);
        advice = must_format("Start no more ranks on a host than it has CPUs: %s.",
                             launcher_flag(trace, open_mpi, mpich, slurm, &flag));
    } else if (is_overfull) {
        long threads = MIN(each, host_cpus);
        long ranks = host_cpus / threads;
        snprintf(open_mpi, sizeof open_mpi, "--map-by ppr:%ld:node:PE=%ld", ranks, threads);
        snprintf(mpich, sizeof mpich, "-ppn %ld -bind-to core:%ld", ranks, threads);
        snprintf(slurm, sizeof slurm, "--ntasks-per-node=%ld --cpus-per-task=%ld", ranks, threads);
        advice =
            must_format("Run no more threads on a host than its %ld CPUs, for example with "
                        "OMP_NUM_THREADS=%ld and %s.",
                        host_cpus, threads, launcher_flag(trace, open_mpi, mpich, slurm, &flag));
    } else if (each == 1) {
        advice = must_format("Give each rank a core of its own: %s.",
                             launcher_flag(trace, open_mpi, mpich, slurm, &flag));
    } else {
        snprintf(open_mpi, sizeof open_mpi, "--map-by slot:PE=%d --bind-to core", each);
        snprintf(mpich, sizeof mpich, "-bind-to core:%d", each);
        snprintf(slurm, sizeof slurm, "--cpus-per-task=%d", each);
        advice = must_format("Give each rank a core for each of its threads, with %s, or run fewer "
                             "threads (OMP_NUM_THREADS).",
                             launcher_flag(trace, open_mpi, mpich, slurm, &flag));
    }
    free(flag);
    return advice;
}

static void explain_sharing(const struct search *search, const struct crowded_cpus *worst,
                            size_t others, int64_t lost)
{
    struct must_text text;
    must_text_begin(&text);
    char *cpus = machine_cpus_text(&worst->cpus);
    fprintf(text.out, "On %s, ", host_of(search->trace, worst->ranks.first[0]));
    if ((uint32_t)worst->threads > worst->ranks.count)
        fprintf(text.out, "%d busy threads of ", worst->threads);
    fprintf(text.out, "%s share %s", rank_set_text(&worst->ranks).text, cpus);
    if (worst->queued > 0)
        fprintf(text.out, ", and waited for a CPU for %.0f%% of the time",
                percent(worst->queued, worst->elapsed));
    fprintf(text.out, " (%" PRId64 " involuntary switches).", worst->switches);
    if (others > 0)
        fprintf(text.out, " The same holds for %zu more set%s of CPUs.", others,
                others > 1 ? "s" : "");
    free(cpus);
    /* The use of the CPUs is also measured outside the run, as in MPI_Finalize. */
    double in_run = (double)search->waits->efficiency.runtime * (double)worst->ranks.count /
                    (double)MAX(worst->elapsed, 1);
    insert(search, (struct finding){.kind = "shared_core",
                                    .time = time_scale(lost, MIN(in_run, 1)),
                                    .what = must_text_end(&text),
                                    .advice = advice_for_sharing(search->trace, worst)});
}

static int compare_hosts(const void *left, const void *right, void *context)
{
    const struct trace *trace = context;
    const struct busy_thread *a = *(const struct busy_thread *const *)left;
    const struct busy_thread *b = *(const struct busy_thread *const *)right;
    return FIRST_DIFFERENCE(
        COMPARE(trace->processes.items[a->rank].node, trace->processes.items[b->rank].node),
        COMPARE(a, b));
}

/* Threads share CPUs for certain where more of them are confined to a set than it has. Only the
 * sets that some thread has are tried, and none that overlaps one that is already counted. */
static void find_shared_cores(const struct search *search)
{
    const struct machine *machine = search->machine;
    size_t count = machine->busy_threads.count;
    const struct busy_thread **threads = must_allocate(count, sizeof(struct busy_thread *));
    for (size_t i = 0; i < count; i++)
        threads[i] = &machine->busy_threads.items[i];
    qsort_r(threads, count, sizeof(struct busy_thread *), compare_hosts, (void *)search->trace);
    struct crowded_cpus worst = {0};
    size_t groups = 0;
    int64_t lost = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *host = host_of(search->trace, threads[first]->rank);
        while (end < count && host_of(search->trace, threads[end]->rank) == host)
            end++;
        cpu_set_t counted = {0};
        for (size_t i = first; i < end; i++) {
            cpu_set_t common;
            CPU_AND(&common, &counted, &threads[i]->cpus);
            if (CPU_COUNT(&common) > 0 ||
                (i > first && CPU_EQUAL(&threads[i]->cpus, &threads[i - 1]->cpus)))
                continue;
            struct crowded_cpus group =
                confined_to(machine, &threads[i]->cpus, threads + first, end - first);
            if (group.lost == 0)
                continue;
            CPU_OR(&counted, &counted, &group.cpus);
            groups++;
            lost += group.lost;
            worst = group.lost > worst.lost ? group : worst;
        }
    }
    if (groups > 0)
        explain_sharing(search, &worst, groups - 1, lost);
    free(threads);
}

/* Of the ranks of one host, or of several. */
struct host_work {
    const char *name;
    int64_t ranks;
    int64_t least, most, sum; /* computation */
    int64_t calls, bytes;     /* the most of one rank */
    int64_t elapsed, queued;
};

typedef VT_ARRAY(struct host_work) host_list;

static void add_work(struct host_work *sum, struct host_work part)
{
    sum->least = sum->ranks > 0 ? MIN(sum->least, part.least) : part.least;
    sum->most = MAX(sum->most, part.most);
    sum->calls = MAX(sum->calls, part.calls);
    sum->bytes = MAX(sum->bytes, part.bytes);
    sum->ranks += part.ranks;
    sum->sum += part.sum;
    sum->elapsed += part.elapsed;
    sum->queued += part.queued;
}

static int64_t mean_of(const struct host_work *host)
{
    return host->sum / MAX(host->ranks, 1);
}

static int compare_work(const void *left, const void *right)
{
    const struct host_work *a = left;
    const struct host_work *b = right;
    return FIRST_DIFFERENCE(COMPARE(mean_of(a), mean_of(b)), strcmp(a->name, b->name));
}

/* The fastest first. Calls that move no data, such as polls, are no measure of work. */
static host_list work_by_host(const struct search *search)
{
    const struct waits *waits = search->waits;
    struct host_work *ranks = must_allocate(search->trace->processes.count, sizeof *ranks);
    for (size_t i = 1; i < waits->places.count; i++) {
        const struct place *place = &waits->places.items[i];
        ranks[place->rank].calls += place->bytes > 0 ? place->calls : 0;
        ranks[place->rank].bytes += place->bytes;
    }
    host_list hosts = {0};
    struct vt_map positions = {0};
    for (size_t i = 0; i < waits->efficiency.ranks.count; i++) {
        const struct rank_split *split = &waits->efficiency.ranks.items[i];
        const struct rank_usage *usage = machine_usage_of(search->machine, split->rank);
        struct host_work work = ranks[split->rank];
        work.ranks = 1;
        work.least = work.most = work.sum = split->computation;
        work.elapsed = usage != NULL ? usage->elapsed : 0;
        work.queued = usage != NULL ? usage->queued : 0;
        const char *name = host_of(search->trace, split->rank);
        add_work(MUST_FIND(&hosts, &positions, (uintptr_t)name, (struct host_work){.name = name}),
                 work);
    }
    vt_map_clear(&positions);
    free(ranks);
    SORT_ARRAY(&hosts, compare_work);
    return hosts;
}

static bool lacks_cpus(const struct host_work *host, const struct host_work *others)
{
    return percent(host->queued, host->elapsed) >= percent(others->queued, others->elapsed) + 20;
}

/* Unequal work looks the same, unless all ranks of the host stand apart from all others by more
 * than they differ among themselves. A single rank proves it only by waiting for its CPU. */
static bool is_slow(const struct host_work *host, const struct host_work *others)
{
    int64_t gap = host->least - others->most;
    int64_t spread = MAX(host->most - host->least, others->most - others->least);
    bool same_work = 4 * host->calls <= 5 * others->calls && 4 * host->bytes <= 5 * others->bytes &&
                     2 * host->calls >= others->calls && others->least >= host->most / 10;
    return same_work && gap >= NOTABLE_NS && gap >= others->most / 8 && 4 * spread < 3 * gap &&
           (host->ranks > 1 || lacks_cpus(host, others));
}

static void find_slow_hosts(const struct search *search)
{
    host_list hosts = work_by_host(search);
    struct host_work usual = {0};
    size_t first = (hosts.count + 1) / 2;
    for (size_t i = 0; i < first; i++)
        add_work(&usual, hosts.items[i]);
    while (first < hosts.count && !is_slow(&hosts.items[first], &usual))
        add_work(&usual, hosts.items[first++]);
    const struct efficiency *efficiency = &search->waits->efficiency;
    const struct host_work *slowest = first < hosts.count ? &hosts.items[hosts.count - 1] : NULL;
    int64_t excess = slowest != NULL ? mean_of(slowest) - mean_of(&usual) : 0;
    if (slowest != NULL && is_slow(slowest, &usual) &&
        excess >= efficiency->runtime / NOTABLE_PART / 2) {
        struct must_text text;
        must_text_begin(&text);
        fprintf(text.out,
                "%s on %s took %.2f times as long between the same MPI calls as the others: %.3f s "
                "against %.3f s.",
                slowest->ranks > 1 ? "Every rank" : "The rank", slowest->name,
                (double)mean_of(slowest) / (double)MAX(mean_of(&usual), 1),
                (double)mean_of(slowest) * 1e-9, (double)mean_of(&usual) * 1e-9);
        if (lacks_cpus(slowest, &usual))
            fprintf(text.out, " There a rank waited for a CPU for %.0f%% of the time.",
                    percent(slowest->queued, slowest->elapsed));
        if (hosts.count - first > 1)
            fprintf(text.out, " %zu hosts are slow in all.", hosts.count - first);
        insert(search,
               (struct finding){
                   .kind = "slow_host",
                   .time = time_scale(excess, (double)efficiency->ranks.count),
                   .what = must_text_end(&text),
                   .advice = must_format("Look for other processes or a lower clock rate there, or "
                                         "leave it out: drop it from --host or the host file, or "
                                         "give srun --exclude=%s.",
                                         slowest->name)});
    }
    free(hosts.items);
}

static double growth_rate(const struct rank_usage *usage)
{
    return (double)usage->growth * 1e9 / (double)MAX(usage->growth_end - usage->growth_start, 1);
}

static void find_growing_memory(const struct search *search, const struct main_loop *loop)
{
    const struct rank_usage *fastest = NULL;
    struct rank_set ranks = {0};
    for (size_t i = 0; i < search->machine->ranks.count; i++) {
        const struct rank_usage *usage = &search->machine->ranks.items[i];
        if (usage->growth == 0)
            continue;
        rank_set_add(&ranks, usage->rank);
        fastest = fastest == NULL || growth_rate(usage) > growth_rate(fastest) ? usage : fastest;
    }
    if (fastest == NULL)
        return;
    struct must_text text;
    must_text_begin(&text);
    double megabytes = growth_rate(fastest) * 1e-6;
    fprintf(text.out, "The memory of rank %u kept growing, by %.*f MB/s", fastest->rank,
            megabytes >= 1 ? 1 : 4, megabytes);
    if (loop->found.passes > 0)
        fprintf(text.out, " (%.3g MB a step)",
                megabytes * 1e-9 * (double)loop->found.span / (double)loop->found.passes);
    fprintf(text.out, " from %.3f s on, to %.0f MB.", (double)fastest->growth_start * 1e-9,
            (double)fastest->peak_size * 1e-6);
    if (ranks.count > 1)
        fprintf(text.out, " It grew on %s.", rank_set_text(&ranks).text);
    insert(search, (struct finding){.kind = "memory_growth",
                                    .what = must_text_end(&text),
                                    .advice = must_format(
                                        "Look for memory that is never freed. 'veritrace check' "
                                        "finds leaked requests, datatypes and communicators.")});
}

/* A rank without a CPU also stalls the calls of its partners, which then look slow. */
static void qualify_slow_calls(const struct search *search)
{
    int64_t elapsed = 0;
    int64_t queued = 0;
    for (size_t i = 0; i < search->machine->ranks.count; i++) {
        elapsed += search->machine->ranks.items[i].elapsed / (int64_t)search->machine->ranks.count;
        queued += search->machine->ranks.items[i].queued / (int64_t)search->machine->ranks.count;
    }
    for (size_t i = 0; i < search->list->count && queued > MAX(elapsed / 4, NOTABLE_NS); i++) {
        struct finding *finding = &search->list->items[i];
        if (!finding->blames_mpi)
            continue;
        char *advice = must_format("%s But the ranks waited for a CPU for %.0f%% of the time, so "
                                   "measure on idle CPUs first.",
                                   finding->advice, percent(queued, elapsed));
        free(finding->advice);
        finding->advice = advice;
    }
}

void machine_findings_add(findings *list, const struct trace *trace, const struct machine *machine,
                          const struct waits *waits, const struct main_loop *loop)
{
    const struct search search = {trace, machine, waits, list};
    qualify_slow_calls(&search);
    find_shared_cores(&search);
    find_slow_hosts(&search);
    find_growing_memory(&search, loop);
}
