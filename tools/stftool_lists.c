/* stftool's requests, lists and summaries. */
#include "analyzer/export/components.h"
#include "analyzer/export/fields.h"
#include "analyzer/export/outfile.h"
#include "analyzer/model/cursor.h"
#include "config/scan.h"
#include "tools/commands.h"
#include "tools/stftool.h"
#include "util/escape.h"
#include "util/failure.h"
#include "util/rank_list.h"

#include <sys/wait.h>
#include <unistd.h>

static bool means_all(const char *field)
{
    return field == NULL || *field == '\0' || vt_same_word(field, "ALL");
}

static bool parse_window(const char *text, struct ascii_request *request)
{
    char *end = NULL;
    request->end = INT64_MAX;
    if (means_all(text))
        return true;
    request->start = strtoll(text, &end, 10);
    if (*end++ != ':')
        return false;
    if (*end != '\0')
        request->end = strtoll(end, &end, 10);
    return *end == '\0';
}

static bool parse_request(struct stftool *tool, char *text)
{
    static const char *const topics[] = {"ENTEREXIT", "MESSAGES", "COLLOPS", "COUNTERS", "FILEIO",
                                         "SCOPES",    "ERRORS",   "RMA",     "ALL"};
    const char *topic = strsep(&text, ",");
    const char *ranks = strsep(&text, ",");
    const char *class_name = strsep(&text, ",");
    struct ascii_request request = {0};
    while (request.topic <= ASCII_ALL && !vt_same_word(topic, topics[request.topic]))
        request.topic++;
    if (request.topic > ASCII_ALL || !(means_all(ranks) || vt_triplets_valid(ranks)) ||
        !parse_window(text, &request))
        return false;
    int64_t count = (int64_t)tool->reading.trace->processes.count;
    request.ranks = must_allocate((size_t)count, sizeof *request.ranks);
    for (int64_t rank = 0; rank < count; rank++)
        request.ranks[rank] = means_all(ranks) || vt_triplets_contain(ranks, rank, count);
    request.class_name = means_all(class_name) ? NULL : must_format("%s", class_name);
    MUST_PUSH(&tool->ascii.requests, request);
    return true;
}

bool stftool_parse_requests(struct stftool *tool)
{
    const struct arguments *arguments = tool->reading.arguments;
    bool valid = true;
    for (int i = 0; valid && i < arguments->use_count; i++) {
        const struct flag_use *use = &arguments->uses[i];
        char *text = must_format("%s", use->value);
        valid = strcmp(use->flag->name, "request") != 0 || parse_request(tool, text);
        if (!valid)
            command_error("--request takes %s, such as MESSAGES,0:3, not '%s'", use->flag->argument,
                          use->value);
        free(text);
    }
    return valid;
}

static char *print_files(const struct stftool *tool)
{
    const struct stf_archive *archive = tool->reading.trace->archive;
    for (size_t i = 0; i < archive->files.count; i++) {
        if (components_include(archive, i))
            puts(archive->files.items[i].path);
    }
    return NULL;
}

static char *print_threads(const struct stftool *tool)
{
    const struct trace *trace = tool->reading.trace;
    struct table *table = table_begin(stdout, TABLE_TEXT, "#rank #thread name host #pid #tid");
    for (size_t i = 0; i < trace->threads.count; i++) {
        const struct thread *thread = &trace->threads.items[i];
        char *name = fields_thread_name(thread);
        table_integer(table, thread->rank);
        table_integer(table, thread->number);
        table_text(table, name);
        table_text(table, trace->processes.items[thread->rank].host);
        table_integer(table, trace->processes.items[thread->rank].pid);
        table_integer(table, thread->tid);
        free(name);
    }
    table_end(table);
    return NULL;
}

static char *print_statistics(const struct stftool *tool)
{
    if (ascii_write_statistics(&tool->ascii))
        return NULL;
    return must_format("%s has no statistics: record with VT_STATISTICS=ON, or profile its events "
                       "with 'veritrace functions'",
                       tool->reading.trace->path);
}

static void print_report(const struct cursor *cursor, const struct event *event)
{
    const char *const *labels = cursor->trace->labels.items;
    printf("[%u] %.9f ", cursor->thread->rank, (double)event->time / 1e9);
    vt_escape_terminal(stdout, labels[event->keys->at[0]]);
    printf(": %s\n", fields_severity(event->keys->at[1]));
    char *text = must_format("%s", labels[event->keys->at[2]]);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && (*line || rest);) {
        printf("[%u]    ", cursor->thread->rank);
        vt_escape_terminal(stdout, line);
        putchar('\n');
    }
    free(text);
}

static void print_from_severity(struct trace *trace, enum stf_severity least)
{
    struct stf_scratch scratch = {0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct cursor cursor;
        cursor_open(&cursor, trace, &trace->threads.items[i], &scratch);
        for (const struct event *event; (event = cursor_next(&cursor)) != NULL;) {
            if (event->kind == STF_REPORT && event->keys->at[1] >= least)
                print_report(&cursor, event);
        }
        cursor_close(&cursor);
    }
    stf_scratch_release(&scratch);
}

static char *print_errors(const struct stftool *tool)
{
    print_from_severity(tool->reading.trace, STF_SEVERITY_ERROR);
    return NULL;
}

static char *print_reports(const struct stftool *tool)
{
    print_from_severity(tool->reading.trace, STF_SEVERITY_WARNING);
    return NULL;
}

char *stftool_print_lists(const struct stftool *tool, bool *printed)
{
    static const struct {
        const char *flag;
        char *(*print)(const struct stftool *tool);
    } lists[] = {
        {"print-files", print_files},           {"print-threads", print_threads},
        {"print-statistics", print_statistics}, {"print-errors", print_errors},
        {"print-reports", print_reports},
    };
    char *error = NULL;
    for (size_t i = 0; i < VT_COUNT_OF(lists) && error == NULL; i++) {
        if (flag_given(tool->reading.arguments, lists[i].flag)) {
            *printed = true;
            error = lists[i].print(tool);
        }
    }
    return error;
}

static bool write_summary(const struct command *command, const char *trace, const char *path,
                          char **error)
{
    struct outfile file;
    if (!outfile_open(&file, path, error))
        return false;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(file.stream), STDOUT_FILENO);
        _exit(command_run(command, "stftool",
                          (char *[]){"stftool", "--format=csv", "--", (char *)trace, NULL}));
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        vt_fail(error, "%s was not written", path);
    return outfile_close(&file, error);
}

bool stftool_write_summaries(const char *trace, const char *name, char **error)
{
    static const struct {
        const char *suffix;
        const struct command *command;
    } summaries[] = {
        {"fnc", &functions_command},
        {"msg", &messages_command},
        {"cop", &collectives_command},
    };
    for (size_t i = 0; i < VT_COUNT_OF(summaries) && *error == NULL; i++) {
        char *path = must_format("%s.sum.%s", *name ? name : trace, summaries[i].suffix);
        write_summary(summaries[i].command, trace, path, error);
        free(path);
    }
    return *error == NULL;
}
