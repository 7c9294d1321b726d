#include "analyzer/summary/run_facts.h"

#include "analyzer/iterations/trends.h"
#include "analyzer/model/ending.h"
#include "analyzer/summary/finding_text.h"
#include "util/must.h"

#include <inttypes.h>
#include <math.h>

enum {
    LISTED_DEAD_RANKS = 3
};

struct sink {
    fact_sink *take;
    void *context;
};

static VT_PRINTF(3, 4) void say(struct sink sink, struct fact fact, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fact.detail = must_vformat(format, arguments);
    va_end(arguments);
    sink.take(sink.context, fact);
}

static struct fact words(const char *name, int64_t time)
{
    return (struct fact){.form = FACT_ADVICE, .name = name, .time = time, .fraction = NAN};
}

static void put_phase(struct sink sink, const char *name, char *label, int64_t time, int64_t whole)
{
    sink.take(sink.context, (struct fact){.form = FACT_TIME,
                                          .name = name,
                                          .label = label,
                                          .detail = label,
                                          .time = time,
                                          .fraction = (double)time / (double)MAX(whole, 1)});
}

static void list_phases(struct sink sink, const struct trends *trends, int64_t begin, int64_t end)
{
    int64_t warm = trends->warm_up_steps;
    put_phase(sink, "start_up",
              warm == 0   ? must_format("Start-up, before step 0")
              : warm == 1 ? must_format("Start-up, with the slow step 0")
                          : must_format("Start-up, with the slow steps 0 to %" PRId64, warm - 1),
              trends->steady_begin - begin, end - begin);
    put_phase(sink, "steady_state",
              must_format("Steady state: a step usually takes %s",
                          finding_text_of_time(trends->usual).text),
              trends->steady_end - trends->steady_begin, end - begin);
    put_phase(sink, "wind_down", must_format("After the last step"), end - trends->steady_end,
              end - begin);
}

void run_facts_of_loop(const struct trace *trace, const struct selection *selection,
                       const struct main_loop *loop, fact_sink *take, void *context)
{
    struct sink sink = {take, context};
    char *description = main_loop_describe(trace, loop);
    struct fact fact = words(loop->found.passes > 0 ? "loop" : "no_loop", FACT_NO_TIME);
    fact.site = loop->found.site;
    say(sink, fact, "%c%s.", *description == 'n' ? 'N' : *description, description + 1);
    free(description);
    if (loop->found.passes == 0)
        return;
    struct trends trends = trends_of(loop);
    list_phases(sink, &trends, MIN(selection_clamp(selection, 0), trends.steady_begin),
                MAX(selection_clamp(selection, trace->duration), trends.steady_end));
    for (size_t i = 0; i < trends.slow_count; i++) {
        const struct slow_step *step = &trends.slow[i];
        say(sink, words("slow_step", step->time),
            "Step %" PRId64 ", at %.3f s, stands out: it took %s, and those around it %s.",
            step->number, (double)step->start * 1e-9, finding_text_of_time(step->time).text,
            finding_text_of_time(step->usual).text);
    }
    if (trends.unlisted_slow_count > 0)
        say(sink, words("more_slow_steps", FACT_NO_TIME),
            "So do %zu more; 'veritrace iterations' lists all steps.", trends.unlisted_slow_count);
    if (trends.drifts)
        say(sink, words("drift", FACT_NO_TIME),
            "The times drift: steps get %s, from %s in the first quarter to %s in the last.",
            trends.late > trends.early ? "slower" : "faster",
            finding_text_of_time(trends.early).text, finding_text_of_time(trends.late).text);
}

static double megabytes(int64_t bytes)
{
    return (double)bytes * 1e-6;
}

static void list_each_rank(struct sink sink, const struct trace *trace,
                           const struct machine *machine)
{
    for (size_t i = 0; i < machine->ranks.count; i++) {
        const struct rank_usage *usage = &machine->ranks.items[i];
        char *name = must_format("rank %u", usage->rank);
        char *cpus = machine_cpus_text(&usage->cpus);
        struct fact fact = words(name, usage->cpu);
        fact.readers = FACT_FOR_PROGRAMS;
        fact.fraction = usage->elapsed > 0 ? (double)usage->cpu / (double)usage->elapsed : NAN;
        say(sink, fact,
            "%s of %s; %" PRId64 " involuntary switches; %.1f MB at most, %.1f MB at last", cpus,
            trace->processes.items[usage->rank].host, usage->switches, megabytes(usage->peak_size),
            megabytes(usage->last_size));
        free(cpus);
        free(name);
    }
}

/* The largest first, since a lack of memory kills those. */
static void list_dead_ranks(struct sink sink, const struct trace *trace,
                            const struct machine *machine)
{
    const struct rank_usage *listed[LISTED_DEAD_RANKS] = {0};
    for (size_t i = 0; i < machine->ranks.count; i++) {
        const struct rank_usage *usage = &machine->ranks.items[i];
        if (ending_is_normal(trace, &trace->processes.items[usage->rank]))
            continue;
        for (size_t at = 0; at < LISTED_DEAD_RANKS && usage != NULL; at++) {
            const struct rank_usage *other = listed[at];
            if (other == NULL || usage->last_size > other->last_size) {
                listed[at] = usage;
                usage = other;
            }
        }
    }
    for (size_t at = 0; at < LISTED_DEAD_RANKS && listed[at] != NULL; at++)
        say(sink, words("last_size", FACT_NO_TIME),
            "When it was last seen, at %.3f s, rank %u had %.0f MB of resident memory.",
            (double)listed[at]->last_seen * 1e-9, listed[at]->rank,
            megabytes(listed[at]->last_size));
}

void run_facts_of_machine(const struct trace *trace, const struct machine *machine, fact_sink *take,
                          void *context)
{
    if (machine->ranks.count == 0)
        return;
    struct sink sink = {take, context};
    const struct rank_usage *largest = machine->ranks.items;
    double elapsed = 0;
    double cpu = 0;
    double queued = 0;
    for (size_t i = 0; i < machine->ranks.count; i++) {
        const struct rank_usage *usage = &machine->ranks.items[i];
        largest = usage->peak_size > largest->peak_size ? usage : largest;
        elapsed += (double)usage->elapsed;
        cpu += (double)usage->cpu;
        queued += (double)usage->queued;
    }
    if (elapsed > 0)
        say(sink, words("cpu", FACT_NO_TIME),
            "On average a rank used %.2f CPUs, and waited for one for %.0f%% of the time.%s",
            cpu / elapsed, 100 * queued / elapsed,
            queued > elapsed / 5
                ? " So something else ran on its CPUs, which stretches all the times here."
                : "");
    say(sink, words("memory", FACT_NO_TIME), "Rank %u had the most resident memory: %.0f MB.",
        largest->rank, megabytes(largest->peak_size));
    list_dead_ranks(sink, trace, machine);
    list_each_rank(sink, trace, machine);
}
