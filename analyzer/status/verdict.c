#include "analyzer/status/verdict.h"

#include "analyzer/model/ending.h"
#include "analyzer/model/long_names.h"
#include "analyzer/model/rank_set.h"
#include "util/must.h"

#include <inttypes.h>

enum {
    MOST_IN_CYCLE = 8
};

struct duration_text verdict_duration(int64_t nanoseconds)
{
    struct duration_text out;
    double seconds = (double)MAX(nanoseconds, 0) * 1e-9;
    int minutes = (int)MIN(seconds / 60, 1e9);
    if (minutes < 2)
        snprintf(out.text, sizeof out.text, seconds < 10 ? "%.1f s" : "%.0f s", seconds);
    else if (minutes < 120)
        snprintf(out.text, sizeof out.text, "%d min", minutes);
    else
        snprintf(out.text, sizeof out.text, "%d h %d min", minutes / 60, minutes % 60);
    return out;
}

const struct site *verdict_level(const struct status *status, uint32_t rank)
{
    const struct status_rank *is = &status->ranks[rank];
    const struct site *sites = status->trace->sites.items;
    uint32_t level = is->site;
    while (is->has_stack && level != 0 && sites[level].owner != SITE_PROGRAM)
        level = sites[level].caller;
    return &sites[level != 0 ? level : is->site];
}

char *verdict_activity(const struct status *status, uint32_t rank)
{
    static const char *const activities[] = {[STF_RUNNING] = "computing",
                                             [STF_ASLEEP] = "asleep",
                                             [STF_IN_FILE_CALL] = "in a file call",
                                             [STF_BLOCKED] = "blocked in a system call",
                                             [STF_IDLE] = "waiting for another thread"};
    const struct status_rank *is = &status->ranks[rank];
    const struct function *function = &status->trace->functions.items[is->function];
    const char *state = is->is_silent ? "silent" : is->state == STATUS_STOPPED ? "stopped" : NULL;
    if (is->state == STATUS_ENDED)
        return must_format("ended");
    if (is->state == STATUS_DEAD && status->verdict != VERDICT_ENDED)
        state = "dead";
    if (is->waits)
        return must_format("%s%s%s %s", state ? state : "", state ? " " : "",
                           status->tails[rank].place == TAIL_POLLING ? "polling with" : "in",
                           is->function ? function->name : "an unrecorded MPI call");
    if (state != NULL)
        return must_format("%s", state);
    if (is->doing == NULL || is->doing->activity > STF_IDLE)
        return must_format("outside MPI");
    bool has_file = is->doing->activity == STF_IN_FILE_CALL && *is->doing->detail != '\0';
    return must_format("%s%s%s", activities[is->doing->activity], has_file ? " on " : "",
                       has_file ? is->doing->detail : "");
}

/* "asleep in nap (app.c:7)", "in MPI_Recv at app.c:9", "stopped after MPI_Send at app.c:8" */
static void put_place(FILE *out, const struct status *status, uint32_t rank)
{
    const struct trace *trace = status->trace;
    const struct status_rank *is = &status->ranks[rank];
    const struct site *level = verdict_level(status, rank);
    char *activity = verdict_activity(status, rank);
    fputs(activity, out);
    free(activity);
    if (is->has_stack) {
        fprintf(out, " in %s", level->short_level);
        return;
    }
    if (is->is_untimed)
        return;
    if (!is->waits && status->tails[rank].function != 0)
        fprintf(out, " after %s", trace->functions.items[status->tails[rank].function].name);
    if (is->site != 0)
        fprintf(out, " at %s",
                trace->sites.items[level->own ? level->own : is->site].short_location);
}

char *verdict_gpu_work(const struct status *status, uint32_t rank)
{
    const struct trace *trace = status->trace;
    for (size_t i = 0; i < trace->gpu_pending.count; i++) {
        if (trace->gpu_pending.items[i].rank != rank)
            continue;
        const char *name = trace->functions.items[trace->gpu_pending.items[i].function].name;
        char *shortened = shorten_name(name);
        char *text = must_format(", with %s unfinished on its GPU", shortened ? shortened : name);
        free(shortened);
        return text;
    }
    return must_format("%s", "");
}

static void put_gpu_work(FILE *out, const struct status *status, uint32_t rank)
{
    char *work = verdict_gpu_work(status, rank);
    fputs(work, out);
    free(work);
}

struct party_of_ranks {
    struct rank_set set;
    uint32_t first; /* the one to describe */
};

/* A rank that is stopped or dead explains more than one that is merely late. */
static struct party_of_ranks holders_of(const struct status *status)
{
    struct party_of_ranks holders = {0};
    int best = -1;
    for (uint32_t rank = 0; rank < status->trace->processes.count; rank++) {
        const struct status_rank *is = &status->ranks[rank];
        int merit = is->state >= STATUS_STOPPED;
        if (!is->holds_up || merit < best)
            continue;
        if (merit > best)
            holders = (struct party_of_ranks){.first = rank};
        best = merit;
        rank_set_add(&holders.set, rank);
    }
    return holders;
}

/* How many ranks wait for others and have been quiet for long, and the longest of those times. */
static uint32_t count_waiting(const struct status *status, int64_t *longest)
{
    uint32_t count = 0;
    *longest = 0;
    for (size_t rank = 0; rank < status->trace->processes.count; rank++) {
        const struct status_rank *is = &status->ranks[rank];
        int64_t quiet = status->now - MAX(is->quiet_since, is->since);
        if (is->needs.count > 0 && !is->holds_up && quiet >= STATUS_SECOND / 2) {
            count++;
            *longest = MAX(*longest, quiet);
        }
    }
    return count;
}

static void put_holders(FILE *out, const struct status *status, bool has_ended)
{
    struct party_of_ranks holders = holders_of(status);
    const struct status_rank *first = &status->ranks[holders.first];
    fputs(rank_set_text(&holders.set).text, out);
    if (holders.set.count > 1)
        fprintf(out, ", of which rank %u ", holders.first);
    else
        fputs(", which ", out);
    if (first->is_silent) {
        fprintf(out, "does not answer (its last news is %s old)",
                verdict_duration(status->now - first->news).text);
    } else if (first->state == STATUS_ENDED) {
        fputs(has_ended ? "had ended" : "has ended", out);
    } else {
        fputs(has_ended ? "was " : "is ", out);
        put_place(out, status, holders.first);
        put_gpu_work(out, status, holders.first);
    }
    int64_t longest;
    uint32_t waiting = count_waiting(status, &longest);
    if (waiting > 0)
        fprintf(out, "; %u rank%s %s waited for %s%s", waiting, waiting == 1 ? "" : "s",
                has_ended      ? "had"
                : waiting == 1 ? "has"
                               : "have",
                waiting == 1 ? "" : "up to ", verdict_duration(longest).text);
}

static void put_cycle(FILE *out, const struct status *status)
{
    const id_list *cycle = &status->cycle;
    for (size_t i = 0; i < MIN(cycle->count, MOST_IN_CYCLE); i++)
        fprintf(out, "%u -> ", cycle->items[i]);
    if (cycle->count > MOST_IN_CYCLE)
        fprintf(out, "... (%zu ranks) -> ", cycle->count);
    fprintf(out, "%u (", cycle->items[0]);
    for (size_t i = 0; i < MIN(cycle->count, 2); i++) {
        fprintf(out, "%srank %u ", i > 0 ? ", " : "", cycle->items[i]);
        put_place(out, status, cycle->items[i]);
    }
    fputs(cycle->count > 2 ? ", ...)" : ")", out);
}

static void put_ended(FILE *out, const struct status *status)
{
    char *ending = ending_describe(status->trace);
    bool is_plain = strcmp(ending, "normally") == 0;
    fprintf(out, "The job ended %safter %s%s%s", is_plain ? "normally " : "",
            verdict_duration(status->now).text, is_plain ? "" : ": ", is_plain ? "" : ending);
    free(ending);
    if (holders_of(status).set.count > 0) {
        fputs(". It was held up by ", out);
        put_holders(out, status, true);
    } else if (status->cycle.count > 0) {
        fputs(". Ranks were waiting for each other: ", out);
        put_cycle(out, status);
    }
    struct rank_set lingering = {0};
    for (uint32_t rank = 0; rank < status->trace->processes.count; rank++) {
        const struct process *process = &status->trace->processes.items[rank];
        if (process->finalized && !process->ended)
            rank_set_add(&lingering, rank);
    }
    if (lingering.count > 0)
        fprintf(out,
                ". After MPI_Finalize there is no record of an exit of %s, which may still run",
                rank_set_text(&lingering).text);
}

static void put_silent(FILE *out, const struct status *status)
{
    int64_t news = 0;
    bool is_any_silent = false;
    for (size_t rank = 0; rank < status->trace->processes.count; rank++) {
        news = MAX(news, status->ranks[rank].news);
        is_any_silent |= status->ranks[rank].is_silent;
    }
    fprintf(out, "The job %s; its last news is %s old",
            is_any_silent ? "does not answer, and may be suspended" : "is stopped",
            verdict_duration(status->now - news).text);
}

static void put_rate(FILE *out, double rate)
{
    fprintf(out, rate >= 10 ? "%.0f" : "%.2g", rate);
}

static void put_progress(FILE *out, const struct status *status)
{
    fputs("The job is progressing", out);
    if (status->rate >= 0) {
        fputs(": ", out);
        put_rate(out, status->rate);
        fprintf(out, " communication calls a second over the last %s",
                verdict_duration(status->window).text);
    }
    if (status->rate >= 0 && status->earlier_rate >= 0) {
        fputs(", against ", out);
        put_rate(out, status->earlier_rate);
        fputs(" before", out);
    }
    if (holders_of(status).set.count > 0) {
        fputs(". For now it waits for ", out);
        put_holders(out, status, false);
        if (status->patience > STATUS_SECOND)
            fprintf(out, ", and it has had a pause of %s before",
                    verdict_duration(status->patience / 2).text);
    }
}

/* Names the rank that has communicated last, of those outside MPI if there are any. */
static void put_quiet(FILE *out, const struct status *status)
{
    const struct status_rank *ranks = status->ranks;
    uint32_t shown = 0;
    int64_t progress = 0;
    for (uint32_t rank = 0; rank < status->trace->processes.count; rank++) {
        progress = MAX(progress, ranks[rank].quiet_since);
        if (FIRST_DIFFERENCE(COMPARE(ranks[shown].state, ranks[rank].state),
                             COMPARE(ranks[rank].quiet_since, ranks[shown].quiet_since)) > 0)
            shown = rank;
    }
    if (status->verdict == VERDICT_UNKNOWN)
        fprintf(out,
                "The job is running, but its trace leaves out calls (%s) and shows no recent "
                "communication",
                trace_property(status->trace, "filtered"));
    else
        fprintf(out, "The job is running, but no rank has communicated for %s",
                verdict_duration(status->now - progress).text);
    fprintf(out, "; rank %u is ", shown);
    put_place(out, status, shown);
    put_gpu_work(out, status, shown);
}

static void put_other_silent_ranks(FILE *out, const struct status *status)
{
    struct rank_set silent = {0};
    for (uint32_t rank = 0; rank < status->trace->processes.count; rank++) {
        if (status->ranks[rank].is_silent && !status->ranks[rank].holds_up)
            rank_set_add(&silent, rank);
    }
    if (silent.count > 0)
        fprintf(out, ". There is no answer from %s", rank_set_text(&silent).text);
}

char *verdict_sentence(const struct status *status)
{
    struct must_text text;
    must_text_begin(&text);
    FILE *out = text.out;
    switch (status->verdict) {
    case VERDICT_ENDED:
        put_ended(out, status);
        break;
    case VERDICT_SILENT:
        put_silent(out, status);
        break;
    case VERDICT_DEADLOCKED:
        fputs("The job is deadlocked: each of these ranks waits for the next, ", out);
        put_cycle(out, status);
        break;
    case VERDICT_HELD_UP:
        fputs("The job is held up by ", out);
        put_holders(out, status, false);
        break;
    case VERDICT_CYCLE:
        fputs("The job is held up by ranks that wait for each other, ", out);
        put_cycle(out, status);
        fprintf(out, "; they may yet go on, as %s", status->doubt);
        break;
    case VERDICT_QUIET:
    case VERDICT_UNKNOWN:
        put_quiet(out, status);
        break;
    case VERDICT_PROGRESSING:
        put_progress(out, status);
        break;
    }
    if (status->verdict != VERDICT_SILENT)
        put_other_silent_ranks(out, status);
    fputc('.', out);
    return must_text_end(&text);
}
