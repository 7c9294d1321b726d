/* `veritrace import` and otf2-to-stf. */
#include "analyzer/import/import.h"
#include "analyzer/export/copy.h"
#include "autoconfig.h"
#include "stf/chunk.h"
#include "stf/names.h"
#include "tools/commands.h"
#include "tools/reading.h"
#include "util/failure.h"

#include <unistd.h>

#define OTF2_SUFFIX ".otf2"

static bool is_otf2(const char *path)
{
    return stf_name_ends_in(path, OTF2_SUFFIX);
}

static bool from_otf2(const struct import_request *request, char **error)
{
    if (request->into != NULL || request->code_object_count > 0)
        return vt_fail(error,
                       "--into and --code-object are for rocprofv3's files; to join %s to a "
                       "trace, import it and use 'veritrace merge'",
                       request->paths[0]);
#ifdef HAVE_OTF2
    return import_otf2(request, error);
#else
    return vt_fail(error, "cannot read %s: this build lacks libotf2", request->paths[0]);
#endif
}

/* The first that recognises a file gets it. */
static const struct import_source sources[] = {
    {"the anchor file of an OTF2 archive (NAME" OTF2_SUFFIX ")", is_otf2, from_otf2},
    {"a database, CSV or JSON from rocprofv3", import_is_rocprof, import_rocprof},
};

static bool refuse(const char *path, char **error)
{
    struct must_text kinds;
    must_text_begin(&kinds);
    for (size_t i = 0; i < VT_COUNT_OF(sources); i++)
        fprintf(kinds.out, "%s %s", i > 0 ? ", nor" : "", sources[i].description);
    vt_fail(error, "%s is not%s", path, must_text_end(&kinds));
    free(kinds.text);
    return false;
}

static void print_note(const char *text)
{
    reading_end_progress();
    reading_print_message("note: ", text);
}

static bool import(struct import_request request, char **error)
{
    size_t chosen = 0;
    for (size_t i = 0; i < request.path_count; i++) {
        const char *path = request.paths[i];
        size_t source = 0;
        if (access(path, R_OK) != 0)
            return vt_fail(error, "cannot open %s: %s", path, strerror(errno));
        while (source < VT_COUNT_OF(sources) && !sources[source].recognises(path))
            source++;
        if (source == VT_COUNT_OF(sources))
            return refuse(path, error);
        if (i > 0 && source != chosen)
            return vt_fail(error,
                           "%s and %s are of different formats; import them apart, and merge "
                           "the traces",
                           request.paths[0], path);
        chosen = source;
    }
    request.note = print_note;
    request.report_progress = reading_begin_work();
    return sources[chosen].run(&request, error);
}

static int run(const struct arguments *arguments)
{
    long long rank = -1;
    if (!flag_integer(arguments, "rank", 0, STF_MAX_RANKS, &rank))
        return EXIT_USAGE;
    if ((rank >= 0 || flag_given(arguments, "align")) && !flag_given(arguments, "into")) {
        command_error("--rank and --align need the trace to add to: --into TRACE");
        return EXIT_USAGE;
    }
    char *output = reading_output_trace(arguments);
    if (output == NULL)
        return EXIT_USAGE;
    struct import_request request = {
        arguments->operands,
        (size_t)arguments->operand_count,
        output,
        .into = flag_value(arguments, "into", NULL),
        .rank = rank,
        .aligns_starts = strcmp(flag_value(arguments, "align", ""), "start") == 0,
        .code_objects = must_allocate((size_t)arguments->use_count, sizeof(char *))};
    for (int i = 0; i < arguments->use_count; i++) {
        if (strcmp(arguments->uses[i].flag->name, "code-object") == 0)
            request.code_objects[request.code_object_count++] = arguments->uses[i].value;
    }
    char *error = NULL;
    import(request, &error);
    free(request.code_objects);
    free(output);
    return reading_conclude(error);
}

static const struct flag flags[] = {
    {"output", 'o', "TRACE", "The trace to write"},
    {"into", 0, "TRACE", "Add rocprofv3's records to a copy of this trace, on its clock"},
    {"rank", 0, "N", "The rank that they belong to; by default, the one with their process id"},
    {"align", 0, "clock|start",
     "Place them as they ran, which is the default, or at the rank's start"},
    {"code-object", 0, "FILE",
     "A GPU code object, for the samples' lines and instructions; ID=FILE says which one it is. "
     "May be repeated."},
    {0},
};

const struct command import_command = {
    .name = "import",
    .summary = "Make a trace from OTF2, or from rocprofv3's samples, kernels and markers",
    .operands = "FILE... -o TRACE",
    .description = "FILE is the anchor file of an OTF2 archive, such as EZTrace writes; or the "
                   "database, CSV or JSON files of rocprofv3, with PC samples, kernels, copies and "
                   "markers. Those may be gzipped.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = OPERANDS_UNLIMITED,
    .run = run,
};

static bool split_into_files(const char *path, char **error)
{
    enum {
        RANKS_PER_FILE = 16
    };
    struct trace *trace = trace_open(path, error);
    if (trace == NULL)
        return false;
    struct copy *copy = copy_begin(path, (uint32_t)trace->processes.count, false,
                                   (struct copy_layout){RANKS_PER_FILE, .codec = stf_best_codec()});
    copy_trace(copy, trace, 0, NULL);
    trace_close(trace);
    return copy_finish(copy, error);
}

static int run_front(const struct arguments *arguments)
{
    const char *input = arguments->operands[0];
    bool single = !flag_given(arguments, "singlestf-no");
    size_t stem = strlen(input) - (is_otf2(input) ? strlen(OTF2_SUFFIX) : 0);
    char *output = must_format("%.*s%s", (int)stem, input, single ? STF_SINGLE_SUFFIX : STF_SUFFIX);
    char *error = NULL;
    if (import((struct import_request){arguments->operands, 1, output,
                                       .only_mpi = !flag_given(arguments, "user-func")},
               &error) &&
        (single || split_into_files(output, &error)))
        puts(output);
    free(output);
    return reading_conclude(error);
}

const struct command otf2_to_stf_command = {
    .name = "otf2-to-stf",
    .summary = "Convert an OTF2 archive to a trace",
    .operands = "NAME.otf2",
    .description = "Writes NAME.single.stf beside the input, and prints that name.",
    .flags =
        (const struct flag[]){
            {"user-func", 0, NULL,
             "Keep the functions that are not MPI's, instead of one User_Code."},
            {"singlestf-no", 0, NULL, "Write NAME.stf, as a set of files."},
            {"p2p", 0, NULL, "No effect: the functions that send and receive are always kept."},
            {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run_front,
};
