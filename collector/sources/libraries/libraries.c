/* Calls into the shared libraries that LIBRARY names. */
#include "collector/core/interpose/imports.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "config/config.h"
#include "util/log.h"
#include "util/symbols.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One name of one LIBRARY line. */
struct request {
    const char *library;
    struct vt_word_list functions; /* patterns; none is all */
    bool is_loaded, is_called;
};

/* A loaded library that a request names. */
struct match {
    struct request *request;
    const struct vt_image *image;
};

static VT_ARRAY(struct request) requests;
static VT_ARRAY(struct match) matches;
static VT_ARRAY(const struct vt_image *) basics;
static VT_ARRAY(char *) class_names;
static bool reports;

/* "blas" for libblas.so.3. */
static void find_stem(const char *file, char stem[NAME_MAX + 1])
{
    const char *start = strncmp(file, "lib", strlen("lib")) == 0 ? file + strlen("lib") : file;
    snprintf(stem, NAME_MAX + 1, "%.*s", (int)strcspn(start, "."), start);
}

static bool names(const struct request *request, const struct vt_image *image)
{
    char stem[NAME_MAX + 1];
    char wanted[NAME_MAX + 1];
    find_stem(image->name, stem);
    find_stem(basename(request->library), wanted);
    return image->name[0] != '\0' && vt_pattern_valid(wanted) && vt_pattern_match(wanted, stem);
}

/* Lasts longer than the image, and is made once. */
static const char *class_of(const struct vt_image *image)
{
    char stem[NAME_MAX + 1];
    find_stem(image->name, stem);
    for (size_t i = 0; i < class_names.count; i++) {
        if (strcmp(class_names.items[i], stem) == 0)
            return class_names.items[i];
    }
    char *copy = strdup(stem);
    if (copy != NULL && VT_ARRAY_PUSH(&class_names, copy))
        return copy;
    free(copy);
    return "Library";
}

static void scan_modules(const vt_images *images)
{
    matches.count = basics.count = 0;
    for (size_t i = 0; i < images->count; i++) {
        const struct vt_image *image = &images->items[i];
        if (vt_image_is_basic(image)) {
            /* NOLINTNEXTLINE(bugprone-sizeof-expression) */
            VT_ARRAY_PUSH(&basics, image);
            continue;
        }
        for (struct request *request = requests.items; request < requests.items + requests.count;
             request++) {
            if (names(request, image))
                request->is_loaded |= VT_ARRAY_PUSH(&matches, (struct match){request, image});
        }
    }
}

/* Some of these depend on who calls them or return twice, and MPI's are recorded anyway. Intel's
 * compilers have two conventions that keep more registers than the trampoline does. */
static bool must_stay(const char *function)
{
    for (size_t i = 0; i < basics.count; i++) {
        if (vt_image_function(basics.items[i], function) != NULL)
            return true;
    }
    return vt_pattern_match("__svml_*", function) || vt_pattern_match("__regcall*", function);
}

/* We call these while a record is being written. */
static bool serves_us(const struct vt_image *image)
{
    static const char *const stems[] = {"z", "lzma", "bz2", "m", "stdc++"};
    char stem[NAME_MAX + 1];
    find_stem(image->name, stem);
    size_t i = 0;
    while (i < VT_COUNT_OF(stems) && strcmp(stem, stems[i]) != 0)
        i++;
    return i < VT_COUNT_OF(stems);
}

/* A library's calls to itself count only if the function is asked for by name. */
static bool wants(const struct match *match, const struct vt_image *importer, const char *function)
{
    const struct vt_word_list *patterns = &match->request->functions;
    bool wanted = patterns->count == 0 && match->image != importer;
    for (size_t i = 0; i < patterns->count && !wanted; i++)
        wanted = vt_pattern_match(patterns->words[i], function);
    return wanted && vt_image_function(match->image, function) != NULL;
}

static VT_COLD void define_function(struct vt_hook *hook)
{
    char *readable = vt_config()->demangle ? vt_demangle(hook->name) : NULL;
    hook->function = vt_define_function(hook->class_name, NULL, readable ? readable : hook->name);
    free(readable);
}

static bool begin(struct vt_call *call)
{
    if (!vt_thread_in_program())
        return false;
    if (VT_UNLIKELY(call->hook->function == 0))
        define_function(call->hook);
    return vt_call_enter(call);
}

static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind kind = {.begin = begin, .has_wide_vectors = true};
    bool chosen = false;
    for (const struct match *match = matches.items; match < matches.items + matches.count;
         match++) {
        if (!wants(match, importer, hook->name) || must_stay(hook->name) || serves_us(importer))
            continue;
        match->request->is_called = true;
        if (!chosen)
            *hook = (struct vt_hook){NULL, &kind, class_of(match->image), .name = hook->name};
        chosen = true;
    }
    return chosen;
}

static void read_requests(const vt_word_lists *lines)
{
    for (const struct vt_word_list *line = lines->items; line < lines->items + lines->count;
         line++) {
        const char *name = line->words[0];
        for (; *(name += strspn(name, ",")) != '\0'; name += strcspn(name, ",")) {
            char *copy = strndup(name, strcspn(name, ","));
            struct request request = {copy, .functions = {line->words + 1, line->count - 1}};
            if (copy != NULL && !VT_ARRAY_PUSH(&requests, request))
                free(copy);
        }
    }
}

static void start(const struct vt_process *process)
{
    static const struct vt_import_rule rule = {scan_modules, choose, false};
    if (vt_config()->libraries.count == 0)
        return;
    read_requests(&vt_config()->libraries);
    reports = vt_imports_add_for("LIBRARY", &rule, process->rank) && process->rank == 0;
}

static void stop(enum stf_ending how)
{
    for (size_t i = 0; how == STF_END_EXITED && reports && i < requests.count; i++) {
        const struct request *request = &requests.items[i];
        if (!request->is_called)
            vt_log_warn("LIBRARY %s has recorded nothing: %s", request->library,
                        request->is_loaded
                            ? "no module imports such a function from it"
                            : "no such shared library was loaded, or it is the C library");
    }
}

const struct vt_source vt_libraries_source = {.start = start, .stop = stop};
