#include "tools/reading.h"

#include "analyzer/export/components.h"
#include "analyzer/iterations/loop_finder.h"
#include "analyzer/model/site_text.h"
#include "stf/names.h"
#include "util/clock.h"
#include "util/escape.h"
#include "util/must.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

static double next_progress;
static bool progress_visible;

static void show_progress(const char *pass, double fraction)
{
    double now = vt_clock_seconds();
    if (now < next_progress)
        return;
    next_progress = now + 0.1;
    progress_visible = true;
    fprintf(stderr, "\r%s: %.0f%%\033[K", pass, 100 * fraction);
}

progress_report *reading_begin_work(void)
{
    /* An output that outgrows `ulimit -f` is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    next_progress = vt_clock_seconds() + 0.5;
    return isatty(STDERR_FILENO) ? show_progress : NULL;
}

void reading_end_progress(void)
{
    if (progress_visible)
        fputs("\r\033[K", stderr);
    progress_visible = false;
}

void reading_print_message(const char *prefix, const char *text)
{
    struct must_text message;
    must_text_begin(&message);
    vt_escape_terminal(message.out, text);
    char *escaped = must_text_end(&message);
    command_error("%s%s", prefix, escaped);
    free(escaped);
}

static bool refuse(const char *flag, char *error)
{
    char *prefix = must_format("--%s ", flag);
    reading_print_message(prefix, error);
    free(prefix);
    free(error);
    return false;
}

static bool parse_time(const struct arguments *arguments, const char *flag, int64_t *time)
{
    const char *text = flag_value(arguments, flag, NULL);
    char *error = NULL;
    return text == NULL || selection_parse_time(text, time, &error) || refuse(flag, error);
}

static bool parse_ranks(struct reading *reading)
{
    const char *list = flag_value(reading->arguments, "ranks", NULL);
    char *error = NULL;
    if (list != NULL)
        reading->selection.ranks = selection_parse_ranks(reading->trace, list, &error);
    return error == NULL || refuse("ranks", error);
}

static bool parse_filter(struct reading *reading)
{
    const char *text = flag_value(reading->arguments, "filter", NULL);
    struct filter_error error;
    if (text == NULL || (reading->selection.filter = filter_parse(text, &error)) != NULL)
        return true;
    command_error("--filter, column %zu: %s", error.column, error.message);
    if (reading->team->index > 0)
        return false;
    char *before = must_format("%.*s", (int)error.column - 1, text);
    fputs("  ", stderr);
    vt_escape_terminal(stderr, text);
    fprintf(stderr, "\n  %*s^\n", (int)vt_escape_terminal(NULL, before), "");
    free(before);
    return false;
}

static bool parse_interval(struct reading *reading)
{
    struct selection *selection = &reading->selection;
    if (!parse_time(reading->arguments, "start", &selection->start) ||
        !parse_time(reading->arguments, "end", &selection->end))
        return false;
    if (selection->end <= selection->start)
        command_error("--end must be later than --start");
    return selection->end > selection->start;
}

static bool parse_region(struct reading *reading)
{
    const struct trace *trace = reading->trace;
    const char *region = flag_value(reading->arguments, "region", NULL);
    bool found = region == NULL;
    for (size_t id = FUNCTION_USER_CODE + 1; id < trace->functions.count && !found; id++)
        found = loop_finder_names(region, &trace->functions.items[id]);
    if (!found)
        command_error("--region names '%s', which is no region, range or function that "
                      "'veritrace functions' lists",
                      region);
    reading->selection.step_region = region;
    return found;
}

const char **reading_values_of(const struct arguments *arguments, const char *name)
{
    const char **values = must_allocate((size_t)arguments->use_count + 1, sizeof *values);
    size_t count = 0;
    for (int i = 0; i < arguments->use_count; i++) {
        if (strcmp(arguments->uses[i].flag->name, name) == 0)
            values[count++] = arguments->uses[i].value;
    }
    return values;
}

static struct trace *open_as_asked(const struct reading *reading, const char *name, char **error)
{
    const struct arguments *arguments = reading->arguments;
    const char **skipped = reading_values_of(arguments, "skip");
    const char **folders = reading_values_of(arguments, "debug-dir");
    const char **unreadable = folders;
    while (*unreadable != NULL && access(*unreadable, R_OK) == 0)
        unreadable++;
    struct trace *trace = NULL;
    if (*unreadable != NULL)
        *error = must_format("--debug-dir: cannot read %s: %s", *unreadable, strerror(errno));
    else
        trace =
            trace_open_as(name,
                          (struct trace_opening){.with_paths = arguments->command->shows_paths,
                                                 .by_index = !arguments->command->checks_all_chunks,
                                                 .with_stacks = arguments->command->asks_for_stacks,
                                                 .skipped = skipped,
                                                 .debug_folders = folders,
                                                 .team = reading->team},
                          error);
    free(folders);
    free(skipped);
    return trace;
}

struct trace *reading_open_alone(const struct reading *reading, char **error)
{
    struct reading alone = {.arguments = reading->arguments, .team = &vt_team_alone};
    return open_as_asked(&alone, reading->trace->path, error);
}

static int open_trace(struct reading *reading, const char *name)
{
    if (!parse_interval(reading) || !parse_filter(reading))
        return EXIT_USAGE;
    char *error = NULL;
    progress_report *progress = reading_begin_work();
    reading->trace = open_as_asked(reading, name, &error);
    if (reading->trace == NULL) {
        reading_print_message("", error);
        free(error);
        return EXIT_FAILURE;
    }
    reading->trace->report_progress = reading->team->index == 0 ? progress : NULL;
    char *unknown = filter_find_unknown_name(reading->selection.filter, reading->trace);
    if (unknown != NULL)
        trace_note(reading->trace, NOTE_REMARK, "the filter %s", unknown);
    free(unknown);
    return parse_ranks(reading) && parse_region(reading) ? EXIT_SUCCESS : EXIT_USAGE;
}

int reading_open(struct reading *reading, const struct arguments *arguments, const char *name)
{
    *reading = (struct reading){
        .arguments = arguments, .selection = SELECTION_ALL, .format = table_format_of(arguments)};
    reading->team = flag_given(arguments, "parallel") ? parallel_join() : &vt_team_alone;
    int status = open_trace(reading, name);
    if (status != EXIT_SUCCESS)
        reading_close(reading);
    return status;
}

void reading_close(struct reading *reading)
{
    reading_end_progress();
    fflush(stdout);
    struct trace *trace = reading->trace;
    for (size_t i = 0; trace != NULL && !reading->notes_shown && i < trace->notes.count; i++)
        reading_print_message(trace->notes.items[i].level == NOTE_REMARK ? "note: " : "warning: ",
                              trace->notes.items[i].text);
    if (trace != NULL)
        trace_close(trace);
    filter_free((struct filter *)reading->selection.filter);
    free((bool *)reading->selection.ranks);
}

int reading_run(const struct arguments *arguments, int (*work)(struct reading *reading))
{
    struct reading reading;
    int status = reading_open(&reading, arguments, arguments->operands[0]);
    if (status != EXIT_SUCCESS)
        return status;
    status = work(&reading);
    reading_close(&reading);
    return status;
}

bool reading_refuses_output(const struct reading *reading, const char *path)
{
    bool held = components_hold(reading->trace->archive, path);
    if (held)
        command_error("%s belongs to the trace that is being read; choose another name", path);
    return held;
}

int reading_conclude(char *error)
{
    reading_end_progress();
    if (error == NULL)
        return EXIT_SUCCESS;
    reading_print_message("", error);
    free(error);
    return EXIT_FAILURE;
}

char *reading_output_trace(const struct arguments *arguments)
{
    const char *name = flag_value(arguments, "output", "");
    if (*name != '\0' && strcmp(name, "-") != 0)
        return must_format("%s%s", name, stf_name_ends_in(name, STF_SUFFIX) ? "" : STF_SUFFIX);
    command_error("name the trace to write: -o TRACE");
    return NULL;
}

struct table *reading_table(const struct reading *reading, const char *columns, ...)
{
    va_list arguments;
    va_start(arguments, columns);
    char *names = must_vformat(columns, arguments);
    va_end(arguments);
    reading_end_progress();
    struct table *table = table_begin(stdout, reading->format, names);
    free(names);
    return table;
}

enum process_grouping reading_grouping(const struct reading *reading,
                                       enum process_grouping fallback)
{
    if (flag_given(reading->arguments, "by-thread"))
        return BY_THREAD;
    if (flag_given(reading->arguments, "by-rank"))
        return BY_RANK;
    return flag_given(reading->arguments, "by-node") ? BY_NODE : fallback;
}

const char *reading_party_columns(enum process_grouping grouping)
{
    static const char *const columns[] = {"", "node ", "#rank ", "#rank #thread "};
    return columns[grouping];
}

void reading_put_party(const struct reading *reading, struct table *table,
                       enum process_grouping grouping, struct party party)
{
    if (grouping == BY_NODE)
        table_text(table,
                   party.rank >= 0 ? reading->trace->processes.items[party.rank].host : NULL);
    if (grouping >= BY_RANK)
        table_integer(table, MAX(party.rank, -1));
    if (grouping == BY_THREAD)
        table_integer(table, party.thread);
}

void reading_put_stack(const struct reading *reading, struct table *table, uint32_t site)
{
    bool has_callers = reading->trace->sites.items[site].caller != 0;
    char *text = site_text_stack(reading->trace, has_callers ? site : 0);
    table_text(table, text);
    free(text);
}

void reading_put_location(const struct reading *reading, struct table *table, uint32_t site)
{
    const struct site *entry = &reading->trace->sites.items[site];
    table_text(table, reading->format == TABLE_TEXT ? entry->short_location : entry->location);
}

void reading_put_path(const struct reading *reading, struct table *table, uint32_t site)
{
    const struct site *entry = &reading->trace->sites.items[site];
    bool is_path = entry->caller != 0 || *entry->routine != '\0';
    char *text = site_text_path(reading->trace, is_path ? site : 0,
                                reading->format == TABLE_TEXT ? PATH_BRIEF : PATH_WHOLE);
    table_text(table, text);
    free(text);
}

void reading_put_routine(const struct reading *reading, struct table *table, uint32_t site)
{
    const struct site *sites = reading->trace->sites.items;
    const struct site *own = &sites[sites[site].own];
    bool is_path = sites[site].caller != 0 || *own->routine != '\0';
    table_text(table, !is_path                        ? ""
                      : reading->format == TABLE_TEXT ? own->short_level
                                                      : own->level);
}

void reading_put_line(const struct reading *reading, struct table *table,
                      const struct instruction *at)
{
    const char *file = reading->format == TABLE_TEXT ? basename(at->file) : at->file;
    char *text = must_format("%s:%" PRId64, file, at->line);
    table_text(table, at->line > 0 ? text : "(no line)");
    free(text);
}
