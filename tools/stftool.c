/* stftool and xstftool: list, convert, move and remove a trace, or print it as text. */
#include "tools/stftool.h"
#include "analyzer/export/components.h"
#include "analyzer/export/copy.h"
#include "analyzer/export/outfile.h"
#include "stf/chunk.h"
#include "stf/names.h"
#include "tools/commands.h"
#include "tools/option_flags.h"
#include "util/failure.h"

#include <sys/stat.h>

static bool is_set(const struct stftool *tool, const char *option)
{
    return vt_settings_last(&tool->settings, vt_option_find(option)) != NULL;
}

static bool is_flag(const struct stftool *tool, const char *option)
{
    const struct vt_assignment *last = vt_settings_last(&tool->settings, vt_option_find(option));
    return last != NULL && strcmp(last->source, "command line") == 0;
}

static bool acts_here(const struct vt_option *option)
{
    static const char *const names[] = {
        "LOGFILE-NAME",   "LOGFILE-PREFIX",     "LOGFILE-FORMAT",       "COMPRESSION",
        "COMPRESS-TRACE", "COMPRESS-RAW-DATA",  "STF-USE-HW-STRUCTURE", "EXTENDED-VTF",
        "VERBOSE",        "STF-PROCS-PER-FILE",
    };
    for (size_t i = 0; i < VT_COUNT_OF(names); i++) {
        if (strcmp(names[i], option->name) == 0)
            return true;
    }
    return false;
}

static void read_settings(struct stftool *tool)
{
    struct vt_settings *settings = &tool->settings;
    const char *path = getenv("VT_CONFIG");
    vt_settings_init(settings);
    if (path && *path)
        vt_settings_read_file(settings, path);
    vt_settings_read_variables(settings, environ);
    option_flags_apply(settings);
    for (size_t i = 0; i < settings->problems.count; i++) {
        if (settings->problems.items[i].is_fault)
            command_error("warning: %s", settings->problems.items[i].text);
    }
    for (const struct vt_option *option = NULL; (option = vt_option_next(option));) {
        if (is_flag(tool, option->name) && !acts_here(option))
            command_error("warning: %s acts on a run, and has no effect here", option->name);
    }
}

/* A flag beats the suffix, and a suffix that names one format beats the environment. */
static enum vt_logfile_format choose_format(const struct stftool *tool, const char *name)
{
    enum vt_logfile_format set = tool->settings.config.logfile_format;
    if (name == NULL || is_flag(tool, "LOGFILE-FORMAT"))
        return set;
    if (strcmp(name, "-") == 0 || stf_name_ends_in(name, STF_ASCII_SUFFIX) ||
        stf_name_ends_in(name, ".vtf"))
        return VT_FORMAT_ASCII;
    return stf_name_ends_in(name, STF_SINGLE_SUFFIX) ? VT_FORMAT_SINGLESTF : set;
}

/* `name` may be NULL, for one after the input's. */
static char *choose_path(const struct stftool *tool, const char *name,
                         enum vt_logfile_format format)
{
    static const char *const suffixes[] = {[VT_FORMAT_STF] = STF_SUFFIX,
                                           [VT_FORMAT_SINGLESTF] = STF_SINGLE_SUFFIX,
                                           [VT_FORMAT_ASCII] = STF_ASCII_SUFFIX};
    const char *input = tool->reading.trace->path;
    const char *prefix =
        is_flag(tool, "LOGFILE-PREFIX") ? tool->settings.config.logfile_prefix : NULL;
    if (name == NULL) {
        input = prefix ? basename(input) : input;
        return must_format("%s%s%.*s%s", prefix ? prefix : "", prefix ? "/" : "",
                           (int)stf_name_stem(input), input, suffixes[format]);
    }
    bool below = prefix != NULL && name[0] != '/' && strcmp(name, "-") != 0;
    bool complete = format == VT_FORMAT_ASCII || stf_name_ends_in(name, STF_SUFFIX);
    return must_format("%s%s%s%s", below ? prefix : "", below ? "/" : "", name,
                       complete ? "" : suffixes[format]);
}

static bool is_input(const struct stftool *tool, const char *path)
{
    char *input = realpath(tool->reading.trace->path, NULL);
    char *output = realpath(path, NULL);
    bool same = input && output && strcmp(input, output) == 0;
    free(input);
    free(output);
    return same;
}

/* Text can take the place of the index if it starts with one, and the blocks are elsewhere. */
static bool write_text(struct stftool *tool, const char *path, bool whole, char **error)
{
    const struct stf_archive *archive = tool->reading.trace->archive;
    bool in_place = strcmp(path, "-") != 0 && components_hold(archive, path);
    if (in_place && !(whole && archive->is_ascii && is_input(tool, path)))
        return vt_fail(error,
                       "%s is part of the trace, and text cannot be converted back; choose "
                       "another name",
                       path);
    struct outfile file;
    if ((strcmp(path, "-") != 0 && !components_claim(path, error)) ||
        !outfile_open(&file, path, error))
        return false;
    struct ascii ascii = tool->ascii;
    ascii.out = file.stream;
    ascii.requests.count = whole ? 0 : ascii.requests.count;
    if (in_place) {
        char line[STF_TEXT_INDEX_SIZE + 1];
        stf_index_encode_text(&archive->index, line);
        fputs(line, file.stream);
    }
    ascii_write_definitions(&ascii);
    ascii_write_events(&ascii, error);
    /* Without locks, a job may have taken the name. */
    if (in_place && !stf_is_index_of(path, (uint32_t)archive->index.run))
        vt_fail(error, "%s has been renamed meanwhile", path);
    return outfile_close(&file, error);
}

static struct copy_layout choose_layout(const struct stftool *tool, enum vt_logfile_format format)
{
    const struct vt_config *config = &tool->settings.config;
    struct copy_layout layout = {
        .ranks_per_file = format == VT_FORMAT_STF ? config->stf_procs_per_file : 0,
        .by_host = config->stf_use_hw_structure,
        .recompress = is_set(tool, "COMPRESSION") || !config->compress_raw_data,
        .codec = config->compression == VT_COMPRESSION_ZLIB ? STF_CODEC_ZLIB : stf_best_codec()};
    if (config->compression == VT_COMPRESSION_NONE || !config->compress_raw_data)
        layout.codec = STF_CODEC_NONE;
    return layout;
}

static bool write_copy(struct stftool *tool, const char *path, enum vt_logfile_format format,
                       char **error)
{
    struct trace *trace = tool->reading.trace;
    bool in_place = is_input(tool, path);
    bool deletes = flag_given(tool->reading.arguments, "delete-raw-data") && !in_place;
    if ((in_place || deletes) && trace_has_note(trace, NOTE_DAMAGE))
        return vt_fail(error,
                       "%s is damaged, and a copy would lack what cannot be read; convert it "
                       "to another name, and keep it",
                       trace->path);
    struct stat status;
    if (deletes && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return vt_fail(error, "%s is not a regular file, so the trace is not deleted for it", path);
    if (deletes && !components_claim_to_remove(trace->archive, error))
        return false;
    struct copy *copy = copy_begin(path, (uint32_t)trace->processes.count,
                                   trace->archive->index.incomplete, choose_layout(tool, format));
    copy_trace(copy, trace, 0, NULL);
    return copy_finish(copy, error) &&
           (!deletes || components_remove(trace->archive, false, error));
}

/* Sets `*path` to what it wrote. */
static bool convert(struct stftool *tool, char **path, char **error)
{
    const struct arguments *arguments = tool->reading.arguments;
    bool merges = flag_given(arguments, "merge");
    const char *name = flag_value(arguments, merges ? "merge" : "convert", "");
    if (*name == '\0')
        name = flag_given(arguments, "dump") ? "-" : tool->settings.config.logfile_name;
    enum vt_logfile_format format = choose_format(tool, name);
    *path = choose_path(tool, name, format);
    if (format != VT_FORMAT_ASCII && name != NULL && strcmp(name, "-") == 0)
        return vt_fail(error, "only ASCII can be written to standard output");
    if (format != VT_FORMAT_ASCII)
        return write_copy(tool, *path, format, error);
    if (flag_given(arguments, "delete-raw-data"))
        return vt_fail(error, "text cannot be converted back, so the trace is not deleted for it");
    return write_text(tool, *path, true, error);
}

/* A job script may have left the name of the run, and so of the input, in the environment. A name
 * from there counts only if it is that of a text. */
static bool extract(struct stftool *tool, char **error)
{
    const struct vt_config *config = &tool->settings.config;
    if (flag_given(tool->reading.arguments, "dump"))
        return write_text(tool, "-", false, error);
    const char *name = config->logfile_name;
    if (name == NULL ||
        (!is_flag(tool, "LOGFILE-NAME") && choose_format(tool, name) != VT_FORMAT_ASCII))
        name = "-";
    bool named_binary =
        stf_name_ends_in(name, STF_SUFFIX) && choose_format(tool, name) != VT_FORMAT_ASCII;
    if (named_binary ||
        (is_flag(tool, "LOGFILE-FORMAT") && config->logfile_format != VT_FORMAT_ASCII))
        return vt_fail(error, "without --convert, only ASCII can be written");
    char *path = choose_path(tool, name, VT_FORMAT_ASCII);
    write_text(tool, path, false, error);
    free(path);
    return *error == NULL;
}

static bool move(const struct stftool *tool, const char *name, char **error)
{
    const struct trace *trace = tool->reading.trace;
    struct stat status;
    bool is_folder =
        stf_name_ends_in(name, "/") || (stat(name, &status) == 0 && S_ISDIR(status.st_mode));
    const char *suffix = trace->path + stf_name_stem(trace->path);
    char *target = is_folder ? must_format("%s/%s", name, basename(trace->path))
                             : must_format("%s%s", name, name[stf_name_stem(name)] ? "" : suffix);
    components_move(trace->archive, target, error);
    free(target);
    return *error == NULL;
}

static bool act(struct stftool *tool, char **error)
{
    const struct arguments *arguments = tool->reading.arguments;
    const struct trace *trace = tool->reading.trace;
    bool printed = false;
    char *written = NULL;
    *error = stftool_print_lists(tool, &printed);
    if (*error == NULL && (flag_given(arguments, "convert") || flag_given(arguments, "merge")))
        convert(tool, &written, error);
    if (*error == NULL && flag_given(arguments, "sumdata"))
        stftool_write_summaries(written ? written : trace->path,
                                flag_value(arguments, "sumdata", ""), error);
    if (*error == NULL && flag_given(arguments, "move"))
        move(tool, flag_value(arguments, "move", ""), error);
    else if (*error == NULL && flag_given(arguments, "remove"))
        components_remove(trace->archive, true, error);
    else if (*error == NULL && written == NULL &&
             (flag_given(arguments, "dump") || !(printed || flag_given(arguments, "sumdata"))))
        extract(tool, error);
    free(written);
    return *error == NULL;
}

static bool check_flags(const struct arguments *arguments)
{
    int converts = flag_given(arguments, "convert") + flag_given(arguments, "merge");
    int changes = flag_given(arguments, "move") + flag_given(arguments, "remove");
    if (flag_given(arguments, "itflogfile"))
        command_error("there is no ITF format; STF is indexed already");
    else if (converts + changes > 1 || changes + flag_given(arguments, "dump") > 1)
        command_error("give only one of --convert, --merge, --move, --remove and --dump");
    else if (flag_given(arguments, "delete-raw-data") && converts == 0)
        command_error("--delete-raw-data needs --merge or --convert");
    else if (*flag_value(arguments, "move", "-") == '\0')
        command_error("--move needs a name");
    else
        return true;
    return false;
}

static int run(const struct arguments *arguments)
{
    struct stftool tool = {0};
    if (!check_flags(arguments))
        return EXIT_USAGE;
    int status = reading_open(&tool.reading, arguments, arguments->operands[0]);
    if (status != EXIT_SUCCESS)
        return status;
    read_settings(&tool);
    tool.ascii = (struct ascii){.out = stdout,
                                .trace = tool.reading.trace,
                                .extended = tool.settings.config.extended_vtf ||
                                            !is_set(&tool, "EXTENDED-VTF"),
                                .matched = flag_given(arguments, "matched-vtf"),
                                .names = arguments->command == &xstftool_command,
                                .ticks = flag_given(arguments, "ticks")};
    char *error = NULL;
    if (!stftool_parse_requests(&tool))
        status = EXIT_USAGE;
    else
        status = reading_conclude(act(&tool, &error) ? NULL : error);
    for (size_t i = 0; i < tool.ascii.requests.count; i++) {
        free(tool.ascii.requests.items[i].ranks);
        free(tool.ascii.requests.items[i].class_name);
    }
    free(tool.ascii.requests.items);
    vt_settings_free(&tool.settings);
    reading_close(&tool.reading);
    return status;
}

struct flag_visitor {
    void (*visit)(const struct flag *flag, void *context);
    void *context;
};

static void visit_if_it_acts(const struct flag *flag, void *context)
{
    const struct flag_visitor *visitor = context;
    if (acts_here(vt_option_find(flag->name)))
        visitor->visit(flag, visitor->context);
}

static void list_flags(void (*visit)(const struct flag *flag, void *context), void *context)
{
    option_flags_list(visit_if_it_acts, &(struct flag_visitor){visit, context});
}

static const struct flag flags[] = {
    {"dump", 0, NULL, "Print the trace as text. This is the default."},
    {"matched-vtf", 0, NULL, "One line for a whole message or collective."},
    {"request", 0, "TYPE,RANKS[,CLASS,START:END]",
     "Print only these events; may be repeated. TYPE is ENTEREXIT, MESSAGES, COLLOPS, COUNTERS, "
     "FILEIO, SCOPES, ERRORS, RMA or ALL. RANKS is start[:stop[:step]] or ALL. Times are in "
     "nanoseconds."},
    {"convert", 0, "[FILE]",
     "Copy the whole trace into the format that --logfile-format or the suffix gives: .stf, "
     ".single.stf or .avt."},
    {"merge", 0, "[FILE]",
     "The same: a trace needs no merging. 'veritrace merge' joins the traces of several jobs."},
    {"delete-raw-data", 0, NULL, "Remove the input once its copy is on the disk."},
    {"sumdata", 0, "[TRACE]", "Write the profiles as CSV, to TRACE.sum.fnc, .msg, .cop and so on."},
    {"move", 0, "TARGET", "Give all files of the trace this name, or move them to this directory."},
    {"remove", 0, NULL, "Remove all files of the trace."},
    {"print-files", 0, NULL, "List the files of the trace."},
    {"print-threads", 0, NULL, "List its threads."},
    {"print-statistics", 0, NULL, "Print what a run with VT_STATISTICS=ON has counted."},
    {"ticks", 0, NULL, "Give the times of statistics in nanoseconds, not in seconds."},
    {"print-errors", 0, NULL, "Print the checker's errors."},
    {"print-reports", 0, NULL, "Print its errors and warnings."},
    {"itflogfile", 0, NULL, "Not supported."},
    {0},
};

#define STFTOOL                                                                            \
    .operands = "TRACE", .flags = flags, .min_operands = 1, .max_operands = 1, .run = run, \
    .checks_all_chunks = true, .shows_paths = true, .take_flag = option_flags_take,        \
    .list_flags = list_flags

const struct command stftool_command = {
    .name = "stftool",
    .summary = "Convert, move or remove a trace, or print it as text",
    .description = "Name the trace first: stftool run.stf --convert one.single.stf\n\n"
                   "Settings come from VT_CONFIG, then VT_* variables, then the flags. A command "
                   "that fails halfway leaves the trace as it was.",
    STFTOOL,
};

const struct command xstftool_command = {
    .name = "xstftool",
    .summary = "Print a trace as text, with names in place of ids",
    STFTOOL,
};
