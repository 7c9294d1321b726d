#include "analyzer/summary/facts.h"

#include "analyzer/replay/check_reports.h"
#include "analyzer/samples/samples.h"
#include "analyzer/samples/throttling.h"
#include "analyzer/summary/run_facts.h"
#include "util/must.h"

#include <math.h>

enum {
    TOP_FUNCTIONS = 5,
    LISTED_THREADS = 16 /* for people; of more threads, those in the same call share a line */
};

struct lister {
    struct trace *trace;
    const struct selection *selection;
    const struct summary *summary;
    bool only_tracks; /* no threads, as in what rocprofv3 recorded */
    const char *section, *title;
    fact_list facts;
};

static void begin_section(struct lister *lister, const char *section, const char *title)
{
    lister->section = section;
    lister->title = title;
}

static const char *copy_of(const char *text)
{
    return text ? must_format("%s", text) : NULL;
}

/* The result is valid until the next fact is added. */
static struct fact *add(struct lister *lister, struct fact fact)
{
    fact.section = lister->section;
    fact.title = lister->title;
    fact.name = copy_of(fact.name);
    fact.label = copy_of(fact.label);
    fact.detail = copy_of(fact.detail);
    MUST_PUSH(&lister->facts, fact);
    return &lister->facts.items[lister->facts.count - 1];
}

/* Adds a fact that has no figures. `format` gives its detail. */
static VT_PRINTF(3, 4) void say(struct lister *lister, struct fact fact, const char *format, ...)
{
    fact.time = FACT_NO_TIME;
    fact.fraction = NAN;
    va_list arguments;
    va_start(arguments, format);
    add(lister, fact)->detail = must_vformat(format, arguments);
    va_end(arguments);
}

static struct fact *add_time(struct lister *lister, const char *name, const char *label,
                             int64_t time)
{
    const struct trace *trace = lister->trace;
    int64_t whole = lister->only_tracks
                        ? time_scale(trace->duration, (double)trace->processes.count)
                        : lister->summary->split.total;
    return add(lister, (struct fact){.form = FACT_TIME,
                                     .name = name,
                                     .label = label,
                                     .time = time,
                                     .fraction = (double)time / (double)MAX(whole, 1)});
}

static void add_seconds_for_programs(struct lister *lister, const char *name, int64_t time,
                                     const char *detail)
{
    add(lister, (struct fact){.form = FACT_TIME,
                              .readers = FACT_FOR_PROGRAMS,
                              .name = name,
                              .detail = detail,
                              .time = time,
                              .fraction = NAN});
}

static void list_heading(struct lister *lister)
{
    const struct trace *trace = lister->trace;
    const char *program = trace_property(trace, "program");
    size_t ranks = trace->processes.count;
    size_t hosts = 0;
    for (size_t rank = 0; rank < ranks; rank++)
        hosts += trace->processes.items[rank].node == rank && *trace->processes.items[rank].host;
    char *size = hosts == 0 ? must_format("%zu rank%s", ranks, ranks == 1 ? "" : "s")
                            : must_format("%zu rank%s on %zu host%s", ranks, ranks == 1 ? "" : "s",
                                          hosts, hosts == 1 ? "" : "s");
    begin_section(lister, "run", NULL);
    say(lister, (struct fact){.form = FACT_HEADING, .readers = FACT_FOR_PEOPLE},
        "%s: %s%s%s, %.6f s", trace->path, program ? program : "", program ? ", " : "", size,
        (double)trace->duration * 1e-9);
    add_seconds_for_programs(lister, "duration", trace->duration, size);
    free(size);
    say(lister, (struct fact){.readers = FACT_FOR_PROGRAMS, .name = "program"}, "%s",
        program ? program : "");
    say(lister, (struct fact){.form = FACT_HEADING, .name = "ending", .label = "Ended"}, "%s",
        lister->summary->ending);
    pthread_mutex_lock(&lister->trace->lock);
    for (size_t i = 0; i < trace->notes.count; i++)
        say(lister, (struct fact){.form = FACT_HEADING, .name = "note", .label = "Note"}, "%s",
            trace->notes.items[i].text);
    pthread_mutex_unlock(&lister->trace->lock);
}

static void list_reports(struct lister *lister)
{
    report_tallies tallies = check_reports_tally(lister->trace, lister->selection);
    begin_section(lister, "report", "Reports of the checker");
    for (size_t i = 0; i < tallies.count; i++) {
        const struct report_tally *tally = &tallies.items[i];
        const char *location = lister->trace->sites.items[tally->site].short_location;
        say(lister, (struct fact){.form = FACT_WORDS, .name = tally->check, .label = tally->check},
            "%llu, first on rank %u%s%s: %.*s", (unsigned long long)tally->count, tally->rank,
            *location ? " at " : "", location, (int)strcspn(tally->text, "\n"), tally->text);
    }
    free(tallies.items);
}

/* NULL for a thread of which there is nothing to say. */
static const struct last_call *last_call_of(const struct lister *lister,
                                            const struct thread *thread)
{
    const struct last_call *last_call = &lister->summary->last_calls.threads[thread->index];
    bool blank = last_call->where == LAST_CALL_NOWHERE && last_call->region == 0;
    bool shown = thread->role == STF_ROLE_THREAD && (thread->number == 0 || !blank) &&
                 selection_has_rank(lister->selection, thread->rank);
    return shown ? last_call : NULL;
}

static void add_last_call(struct lister *lister, enum fact_readers readers, const char *who,
                          const struct thread *thread, bool with_peer)
{
    char *words = last_call_describe(lister->trace, last_call_of(lister, thread), with_peer);
    say(lister,
        (struct fact){
            .form = FACT_WORDS, .readers = readers, .name = who, .label = who, .thread = thread},
        "%s", words);
    free(words);
}

static void list_each_last_call(struct lister *lister, enum fact_readers readers)
{
    for (size_t i = 0; i < lister->trace->threads.count; i++) {
        const struct thread *thread = &lister->trace->threads.items[i];
        if (last_call_of(lister, thread) == NULL)
            continue;
        char *name = thread->number > 0
                         ? must_format("rank %u, thread %u", thread->rank, thread->number)
                         : must_format("rank %u", thread->rank);
        add_last_call(lister, readers, name, thread, true);
        free(name);
    }
}

/* Ranks that stood in the same call. */
struct call_group {
    const struct thread *first;
    struct rank_set ranks;
    bool same_peer;
};

/* The ranks that stand alone are the ones to look at. */
static int compare_groups(const void *left, const void *right)
{
    const struct rank_set *a = &((const struct call_group *)left)->ranks;
    const struct rank_set *b = &((const struct call_group *)right)->ranks;
    return FIRST_DIFFERENCE(COMPARE(a->count, b->count), COMPARE(a->first[0], b->first[0]));
}

static void list_grouped_last_calls(struct lister *lister)
{
    VT_ARRAY(struct call_group) groups = {0};
    struct vt_map positions = {0};
    for (size_t i = 0; i < lister->trace->threads.count; i++) {
        const struct thread *thread = &lister->trace->threads.items[i];
        const struct last_call *last_call = last_call_of(lister, thread);
        if (last_call == NULL)
            continue;
        uint64_t key = vt_hash_add((uint64_t)last_call->call.function << 32 |
                                       lister->trace->sites.items[last_call->call.site].place,
                                   (uint64_t)last_call->region << 8 | last_call->where);
        struct call_group *group =
            MUST_FIND(&groups, &positions, key, (struct call_group){thread, {0}, true});
        rank_set_add(&group->ranks, thread->rank);
        const struct last_call *first = last_call_of(lister, group->first);
        group->same_peer &= last_call->peer == first->peer && last_call->tag == first->tag &&
                            last_call->comm == first->comm &&
                            last_call->awaited.first[0] == first->awaited.first[0];
    }
    SORT_ARRAY(&groups, compare_groups);
    for (size_t i = 0; i < MIN(groups.count, LISTED_THREADS); i++)
        add_last_call(lister, FACT_FOR_PEOPLE, rank_set_text(&groups.items[i].ranks).text,
                      groups.items[i].first, groups.items[i].same_peer);
    say(lister, (struct fact){.form = FACT_WORDS, .readers = FACT_FOR_PEOPLE},
        "(--format csv lists every rank)");
    vt_map_clear(&positions);
    free(groups.items);
}

static void list_last_calls(struct lister *lister)
{
    begin_section(lister, "standing", "Where each rank stood");
    size_t count = 0;
    for (size_t i = 0; i < lister->trace->threads.count; i++)
        count += last_call_of(lister, &lister->trace->threads.items[i]) != NULL;
    list_each_last_call(lister, count <= LISTED_THREADS ? FACT_FOR_ALL : FACT_FOR_PROGRAMS);
    if (count > LISTED_THREADS)
        list_grouped_last_calls(lister);

    struct holders holders = last_calls_find_holders(&lister->summary->last_calls);
    const char *role = lister->trace->is_running ? "now awaited" : "held up by";
    if (holders.ranks.count > 0)
        say(lister, (struct fact){.form = FACT_WORDS, .name = role, .label = role},
            "%s; the longest wait had lasted %.1f s", rank_set_text(&holders.ranks).text,
            (double)holders.longest_wait * 1e-9);
    const rank_list *circle = &lister->summary->circle;
    if (circle->count == 0)
        return;
    struct must_text text;
    must_text_begin(&text);
    for (size_t i = 0; i < MIN(circle->count, LISTED_THREADS); i++)
        fprintf(text.out, "%u -> ", circle->items[i]);
    char *ranks = must_text_end(&text);
    say(lister,
        (struct fact){.form = FACT_WORDS, .name = "likely deadlock", .label = "likely deadlock"},
        "each of these ranks waited for the next: %s%s%u", ranks,
        circle->count > LISTED_THREADS ? "... -> " : "", circle->items[0]);
    free(ranks);
}

static void list_split(struct lister *lister)
{
    const struct time_split *split = &lister->summary->split;
    begin_section(lister, "time", "Time, summed over threads");
    add_time(lister, "computation", "Computation", split->computation);
    add_time(lister, "mpi", "MPI", split->mpi);
    if (!lister->summary->from_statistics)
        add_time(lister, "waiting", "of which waiting for a late partner", split->waiting)->depth =
            1;
    add_time(lister, "mpi_setup", "MPI_Init and MPI_Finalize", split->mpi_setup);
    if (split->shmem + split->shmem_setup > 0) {
        add_time(lister, "shmem", "OpenSHMEM", split->shmem);
        if (!lister->summary->from_statistics)
            add_time(lister, "shmem_waiting", "of which waiting for a late partner",
                     split->shmem_waiting)
                ->depth = 1;
        add_time(lister, "shmem_setup", "shmem_init and shmem_finalize", split->shmem_setup);
    }
    if (split->openmp_wait + split->openmp_idle > 0) {
        add_time(lister, "openmp_wait", "OpenMP threads waiting for each other",
                 split->openmp_wait);
        add_time(lister, "openmp_idle", "OpenMP threads idle between parallel regions",
                 split->openmp_idle);
    }
    add_time(lister, "overhead", "Tracing", split->overhead);
    size_t first_of_gpu = lister->facts.count;
    add_time(lister, "gpu_calls", "Calls to the GPU", split->gpu_calls);
    add_time(lister, "gpu_kernels", "GPU kernels, beside the threads", split->gpu_kernels);
    add_time(lister, "gpu_transfers", "GPU copies and memsets, likewise", split->gpu_transfers);
    bool has_gpu = split->gpu_calls + split->gpu_kernels + split->gpu_transfers > 0;
    for (size_t i = first_of_gpu; !has_gpu && i < lister->facts.count; i++)
        lister->facts.items[i].readers = FACT_FOR_PROGRAMS;
}

static void list_functions(struct lister *lister)
{
    const profile_rows *rows = &lister->summary->functions;
    begin_section(lister, "function", "Functions with the most self time");
    for (size_t i = 0; i < MIN(rows->count, TOP_FUNCTIONS); i++) {
        const struct profile_row *row = &rows->items[i];
        const char *name = lister->trace->functions.items[row->function].name;
        add_time(lister, name, name, row->self)->function = row->function;
    }
}

static void list_samples(struct lister *lister)
{
    struct hot_spots spots =
        samples_compute(lister->trace, lister->selection,
                        &(struct sample_query){SAMPLES_BY_FUNCTION, .only_user_code = true});
    begin_section(lister, "sample",
                  "Most PC samples outside MPI; 'veritrace samples' has their lines");
    for (size_t i = 0; i < MIN(spots.rows.count, TOP_FUNCTIONS); i++) {
        const struct hot_spot *spot = &spots.rows.items[i];
        const char *name = *spot->at.function ? spot->at.function : "(unknown)";
        char *label = must_format("%s%s", name, spot->at.on_gpu ? " (GPU)" : "");
        add(lister, (struct fact){.form = FACT_COUNT,
                                  .name = name,
                                  .label = label,
                                  .detail = spot->at.module,
                                  .time = FACT_NO_TIME,
                                  .count = spot->count,
                                  .fraction = (double)spot->count / (double)spots.total});
        free(label);
    }
    samples_release(&spots);
}

static void list_efficiency(struct lister *lister)
{
    const struct efficiency *efficiency = &lister->summary->waits.efficiency;
    const struct {
        const char *name, *label;
        unsigned depth;
        double value;
    } rows[] = {{"parallel", "Parallel efficiency", 0, efficiency->parallel},
                {"load_balance", "Load balance", 1, efficiency->load_balance},
                {"communication", "Communication efficiency", 1, efficiency->communication},
                {"serialisation", "Serialisation", 2, efficiency->serialisation},
                {"transfer", "Transfer", 2, efficiency->transfer}};
    if (efficiency->runtime == 0)
        return;
    begin_section(lister, "efficiency", "Efficiency, between MPI_Init and MPI_Finalize");
    add_seconds_for_programs(lister, "runtime", efficiency->runtime, NULL);
    add_seconds_for_programs(lister, "ideal_runtime", efficiency->ideal_runtime, NULL);
    say(lister, (struct fact){.form = FACT_WORDS, .readers = FACT_FOR_PEOPLE},
        "%.6f s; on an ideal network %.6f s", (double)efficiency->runtime * 1e-9,
        (double)efficiency->ideal_runtime * 1e-9);
    for (size_t i = 0; i < VT_COUNT_OF(rows); i++)
        add(lister,
            (struct fact){.form = FACT_RATIO,
                          .readers = isfinite(rows[i].value) ? FACT_FOR_ALL : FACT_FOR_PROGRAMS,
                          .name = rows[i].name,
                          .label = rows[i].label,
                          .depth = rows[i].depth,
                          .time = FACT_NO_TIME,
                          .fraction = rows[i].value});
}

static void take_fact(void *lister, struct fact fact)
{
    add(lister, fact);
    free((char *)fact.detail);
}

static void list_run(struct lister *lister)
{
    begin_section(lister, "iterations", "Main loop");
    if (!lister->summary->from_statistics)
        run_facts_of_loop(lister->trace, lister->selection, &lister->summary->loop, take_fact,
                          lister);
    begin_section(lister, "machine", "Machine");
    run_facts_of_machine(lister->trace, &lister->summary->machine, take_fact, lister);
}

static void list_missing_names(struct lister *lister)
{
    const findings *list = &lister->summary->findings;
    for (size_t i = 0; i < list->count; i++) {
        const struct site *site = &lister->trace->sites.items[list->items[i].site];
        if (*site->function != '\0' || *site->module == '\0' || site->line > 0)
            continue;
        say(lister, (struct fact){.form = FACT_ADVICE, .readers = FACT_FOR_PEOPLE},
            "%s is stripped. For names and lines in this same trace, install its debug file, name "
            "the folder that has it with --debug-dir, or set DEBUGINFOD_URLS.",
            basename(site->module));
        return;
    }
}

static void list_findings(struct lister *lister)
{
    const struct summary *summary = lister->summary;
    begin_section(lister, "finding", "Look at these first");
    for (size_t i = 0; i < summary->findings.count; i++) {
        const struct finding *finding = &summary->findings.items[i];
        char *path = findings_path_text(lister->trace, finding);
        add(lister, (struct fact){.form = FACT_FINDING,
                                  .name = finding->kind,
                                  .time = finding->time,
                                  .fraction = finding->share,
                                  .site = finding->site,
                                  .finding = finding})
            ->detail = must_format("%s %s%s%s", finding->what, finding->advice,
                                   path ? " Path: " : "", path ? path : "");
        free(path);
    }
    list_missing_names(lister);
    const struct fact advice = {.form = FACT_ADVICE, .readers = FACT_FOR_PEOPLE};
    const struct fact remark = {.form = FACT_WORDS, .readers = FACT_FOR_PEOPLE};
    if (summary->from_statistics)
        say(lister, remark,
            "Statistics do not tell who waited for whom; that takes a trace with all events.");
    else if (summary->findings.count == 0 && !summary->ended_normally)
        say(lister, remark, "Where each rank stood, above.");
    else if (summary->findings.count == 0)
        say(lister, remark,
            "No line loses a hundredth of the time to MPI. See 'veritrace functions'.");
    const struct time_split *split = &summary->split;
    if (split->openmp_wait + split->openmp_idle > MAX(split->mpi, split->computation / 100))
        say(lister, advice,
            "OpenMP threads lose more time than MPI takes. Spread the work within parallel regions "
            "more evenly, or run more ranks with fewer threads.");
}

static void list_throttling(struct lister *lister)
{
    const struct trace *trace = lister->trace;
    const struct fact remark = {.form = FACT_WORDS, .readers = FACT_FOR_PEOPLE};
    begin_section(lister, "throttled",
                  "Throttled: short, frequent functions whose later calls are not recorded");
    size_t count = 0;
    for (size_t id = 1; id < trace->functions.count; id++) {
        if (!trace->functions.items[id].throttled)
            continue;
        enum fact_readers readers = ++count <= TOP_FUNCTIONS ? FACT_FOR_ALL : FACT_FOR_PROGRAMS;
        say(lister, (struct fact){.form = FACT_WORDS, .readers = readers, .name = "function"}, "%s",
            trace->functions.items[id].name);
    }
    if (count > TOP_FUNCTIONS)
        say(lister, remark, "and %zu more", count - TOP_FUNCTIONS);
    char *flag = throttling_flag(trace);
    if (flag != NULL) {
        say(lister, remark,
            "To remove their cost, add this to GCC's flags; it matches parts of names:");
        say(lister, (struct fact){.form = FACT_WORDS, .name = "flag"}, "%s", flag);
    }
    free(flag);
}

static bool has_only_tracks(const struct trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (trace->threads.items[i].role == STF_ROLE_THREAD)
            return false;
    }
    return trace->threads.count > 0;
}

fact_list facts_of(struct trace *trace, const struct selection *selection,
                   const struct summary *summary)
{
    struct lister lister = {trace, selection, summary, .only_tracks = has_only_tracks(trace)};
    list_heading(&lister);
    list_reports(&lister);
    if (!summary->ended_normally)
        list_last_calls(&lister);
    if (!lister.only_tracks)
        list_split(&lister);
    list_functions(&lister);
    list_samples(&lister);
    if (!lister.only_tracks) {
        list_efficiency(&lister);
        list_run(&lister);
        list_findings(&lister);
    }
    list_throttling(&lister);
    return lister.facts;
}

void facts_release(fact_list *facts)
{
    for (size_t i = 0; i < facts->count; i++) {
        free((char *)facts->items[i].name);
        free((char *)facts->items[i].label);
        free((char *)facts->items[i].detail);
    }
    free(facts->items);
}
