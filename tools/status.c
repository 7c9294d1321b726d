#include "analyzer/status/status.h"
#include "analyzer/model/rank_set.h"
#include "analyzer/model/site_text.h"
#include "analyzer/status/verdict.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/escape.h"
#include "util/must.h"

#include <unistd.h>

enum {
    MOST_GROUPS = 16,
    MOST_STACKS = 3,
    MOST_OTHER_THREADS = 2,
    WATCH_SECONDS = 2
};

static const char *const state_names[] = {"computing", "in_mpi", "stopped", "ended", "dead"};

/* Ranks that are in the same state at the same place. */
struct group {
    id_list ranks;
    uint32_t first;
    bool holds_up;
    int64_t shortest, longest;
};

typedef VT_ARRAY(struct group) group_list;

/* The ranks that any of `ranks` waits for, as a flag for each. The caller frees them. */
static bool *awaited_by(const struct status *status, const uint32_t *ranks, size_t count)
{
    bool *awaited = must_allocate(status->trace->processes.count, sizeof *awaited);
    bool *seen = must_allocate(status->needs.count, sizeof *seen);
    for (size_t i = 0; i < count; i++)
        status_mark_awaited(status, ranks[i], awaited, seen);
    free(seen);
    const id_list *needs = &status->ranks[*ranks].needs;
    if (count == 1 && !(needs->count == 1 && status->needs.items[*needs->items].ranks.count == 1))
        awaited[*ranks] = false; /* it is among the senders that a wildcard allows */
    return awaited;
}

static char *list_of(const bool *ranks, uint32_t count)
{
    struct must_text text;
    must_text_begin(&text);
    const char *separator = "";
    for (uint32_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && ranks[last + 1] == ranks[first];)
            last++;
        if (!ranks[first])
            continue;
        fprintf(text.out, last > first ? "%s%u-%u" : "%s%u", separator, first, last);
        separator = ",";
    }
    return must_text_end(&text);
}

static void put_owned(struct table *table, char *text)
{
    table_text(table, text);
    free(text);
}

/* Frees `text`. */
static void put_with_gpu_work(struct table *table, const struct status *status, uint32_t rank,
                              char *text)
{
    char *work = verdict_gpu_work(status, rank);
    put_owned(table, must_format("%s%s", text, work));
    free(work);
    free(text);
}

static void print_rows(const struct reading *reading, const struct status *status)
{
    const struct trace *trace = status->trace;
    uint32_t count = (uint32_t)trace->processes.count;
    struct table *table =
        reading_table(reading, "#rank host state function location #seconds waits_for "
                               "path activity role #news_age_s");
    for (uint32_t rank = 0; rank < count; rank++) {
        const struct status_rank *is = &status->ranks[rank];
        if (!selection_has_rank(&reading->selection, rank))
            continue;
        const struct site *level = verdict_level(status, rank);
        table_integer(table, rank);
        table_text(table, trace->processes.items[rank].host);
        table_text(table, state_names[is->state]);
        table_text(table,
                   is->function != 0 ? trace->functions.items[is->function].name : level->function);
        table_text(table, level->location);
        if (is->is_untimed)
            table_blank(table);
        else
            table_seconds(table, MAX(status->now - is->since, 0));
        bool *awaited = awaited_by(status, &rank, 1);
        put_owned(table, list_of(awaited, count));
        free(awaited);
        put_owned(table, site_text_path(trace, is->site, PATH_WHOLE));
        put_with_gpu_work(table, status, rank, verdict_activity(status, rank));
        bool holds_up = is->holds_up && (status->verdict == VERDICT_HELD_UP || !trace->is_running);
        table_text(table, is->is_deadlocked ? "deadlocked" : holds_up ? "holds_up" : NULL);
        table_seconds(table, MAX(status->now - is->news, 0));
    }
    table_end(table);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->holds_up, a->holds_up),
                            COMPARE(b->ranks.count, a->ranks.count), COMPARE(a->first, b->first));
}

/* Ranks that compute are at different lines of one routine. */
static uint64_t group_key(const struct status *status, uint32_t rank)
{
    const struct status_rank *is = &status->ranks[rank];
    const struct site *level = verdict_level(status, rank);
    char *work = verdict_gpu_work(status, rank);
    uint64_t key = vt_hash_text(0, work);
    free(work);
    const uint64_t parts[] = {is->state,
                              is->is_untimed,
                              is->is_silent,
                              is->holds_up,
                              is->function,
                              is->has_stack,
                              is->has_stack ? is->doing->activity : 0,
                              is->has_stack ? level->caller : is->site,
                              (uintptr_t)level->function};
    return vt_hash_bytes(key, parts, sizeof parts);
}

static group_list find_groups(const struct reading *reading, const struct status *status)
{
    group_list groups = {0};
    struct vt_map positions = {0};
    for (uint32_t rank = 0; rank < status->trace->processes.count; rank++) {
        const struct status_rank *is = &status->ranks[rank];
        if (!selection_has_rank(&reading->selection, rank))
            continue;
        int64_t time = status->now - is->since;
        struct group *group = MUST_FIND(&groups, &positions, group_key(status, rank),
                                        (struct group){{0}, rank, is->holds_up, time, time});
        MUST_PUSH(&group->ranks, rank);
        group->shortest = MIN(group->shortest, time);
        group->longest = MAX(group->longest, time);
    }
    vt_map_clear(&positions);
    SORT_ARRAY(&groups, compare_groups);
    return groups;
}

static void put_ranks(struct table *table, const struct rank_set *set)
{
    struct rank_text text = rank_set_text(set);
    table_text(table, set->count > 0 ? strchr(text.text, ' ') + 1 : NULL);
}

static void put_group(struct table *table, const struct status *status, const struct group *group)
{
    const struct trace *trace = status->trace;
    const struct status_rank *is = &status->ranks[group->first];
    struct rank_set members = {0}, others = {0};
    for (size_t i = 0; i < group->ranks.count; i++)
        rank_set_add(&members, group->ranks.items[i]);
    bool *awaited = awaited_by(status, group->ranks.items, group->ranks.count);
    for (uint32_t rank = 0; rank < trace->processes.count; rank++) {
        if (awaited[rank])
            rank_set_add(&others, rank);
    }
    free(awaited);
    put_ranks(table, &members);
    table_text(table, state_names[is->state]);
    struct duration_text shortest = verdict_duration(group->shortest);
    struct duration_text longest = verdict_duration(group->longest);
    if (is->is_untimed)
        table_blank(table);
    else
        put_owned(table, strcmp(shortest.text, longest.text) == 0
                             ? must_format("%s", longest.text)
                             : must_format("%s to %s", shortest.text, longest.text));
    put_ranks(table, &others);

    const struct site *level = verdict_level(status, group->first);
    char *activity = is->is_silent ? must_format("no answer, news %s old;",
                                                 verdict_duration(status->now - is->news).text)
                                   : verdict_activity(status, group->first);
    char *path = site_text_path(trace, (uint32_t)(level - trace->sites.items), PATH_OUTLINE);
    bool path_says_more = *path != '\0' && strcmp(path, level->short_location) != 0;
    bool is_after = !is->has_stack && !is->waits;
    if (is->site == 0 || is->state == STATUS_ENDED)
        put_with_gpu_work(table, status, group->first, must_format("%s", activity));
    else
        put_with_gpu_work(table, status, group->first,
                          must_format("%s %s %s%s%s", activity,
                                      is_after ? "after its call at" : "at", level->short_location,
                                      path_says_more ? " in " : "", path_says_more ? path : ""));
    free(activity);
    free(path);
}

static void print_text_line(const char *indent, const char *text)
{
    fputs(indent, stdout);
    vt_escape_terminal(stdout, text);
    putchar('\n');
}

static void print_levels(const struct trace *trace, uint32_t site)
{
    for (; site != 0; site = trace->sites.items[site].caller)
        print_text_line("    ", trace->sites.items[site].short_level);
}

static void print_stack(const struct status *status, uint32_t rank)
{
    const struct trace *trace = status->trace;
    const struct status_rank *is = &status->ranks[rank];
    const struct process *process = &trace->processes.items[rank];
    char *activity = verdict_activity(status, rank);
    char *title = must_format("Rank %u (process %lld on %s), %s%s", rank, (long long)process->pid,
                              process->host, activity,
                              is->has_stack || is->waits ? ":" : "; its last MPI call was at:");
    print_text_line("\n", title);
    free(title);
    free(activity);
    print_levels(trace, is->site);
    const struct tail *tail = &status->tails[rank];
    if (is->has_stack && !is->is_untimed && tail->site != 0) {
        char *call = must_format("%s at %s", trace->functions.items[tail->function].name,
                                 trace->sites.items[tail->site].short_location);
        print_text_line("  Its last MPI call: ", call);
        free(call);
    }
    if (!is->has_stack && is->doing != NULL && is->doing->activity == STF_RUNNING &&
        *is->doing->detail)
        print_text_line("  There is no stack: ", is->doing->detail);
    int shown = 0;
    for (size_t i = 0; i < trace->thread_statuses.count && shown < MOST_OTHER_THREADS; i++) {
        const struct thread_status *other = &trace->thread_statuses.items[i];
        if (other->rank != rank || other == is->doing || other->site == 0)
            continue;
        printf("  Its thread %lld:\n", (long long)other->tid);
        print_levels(trace, other->site);
        shown++;
    }
}

static void print_text(const struct reading *reading, const struct status *status)
{
    char *sentence = verdict_sentence(status);
    print_text_line("", sentence);
    free(sentence);
    putchar('\n');
    group_list groups = find_groups(reading, status);
    struct table *table = reading_table(reading, "ranks state #for waits_for where");
    size_t left_out = 0;
    for (size_t i = 0; i < groups.count; i++) {
        if (i < MOST_GROUPS)
            put_group(table, status, &groups.items[i]);
        else
            left_out += groups.items[i].ranks.count;
    }
    table_end(table);
    if (left_out > 0)
        printf("%zu more ranks are in other places; see --ranks, or --format csv.\n", left_out);
    for (size_t i = 0; i < groups.count; i++) {
        const struct group *group = &groups.items[i];
        bool is_chosen = status->verdict == VERDICT_QUIET || status->verdict == VERDICT_UNKNOWN ||
                         reading->selection.ranks != NULL;
        if (i < MOST_STACKS && (group->holds_up || is_chosen))
            print_stack(status, group->first);
        free(group->ranks.items);
    }
    free(groups.items);
}

static bool is_running;

static int show(struct reading *reading)
{
    struct status status = status_examine(reading->trace, flag_given(reading->arguments, "whole"));
    reading_end_progress();
    if (flag_given(reading->arguments, "watch") && reading->format == TABLE_TEXT)
        fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : is_running ? "\n" : "", stdout);
    (reading->format == TABLE_TEXT ? print_text : print_rows)(reading, &status);
    is_running = reading->trace->is_running;
    status_release(&status);
    return EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    int status = reading_run(arguments, show);
    while (status == EXIT_SUCCESS && is_running && flag_given(arguments, "watch") &&
           !ferror(stdout)) {
        sleep(WATCH_SECONDS);
        status = reading_run(arguments, show);
    }
    return status;
}

const struct command status_command = {
    .name = "status",
    .summary = "Ask a running job what it is doing, and who holds it up",
    .operands = "TRACE",
    .description =
        "Prints a verdict, the ranks grouped by where they are, and the stack of a rank that "
        "holds up the others. It works from any host that may write the trace's folder, and "
        "does not interrupt the job. For a job that has ended, it shows how and where.",
    .flags =
        (const struct flag[]){
            {"watch", 0, NULL, "Ask again every few seconds, until the job ends"},
            {"whole", 0, NULL, "Count all messages of a long run too, to prove a deadlock"},
            {"ranks", 0, "LIST", "Show only these ranks, with their stacks"},
            PATH_FLAGS,
            TABLE_FORMAT_FLAG,
            {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
    .shows_paths = true,
    .asks_for_stacks = true,
};
