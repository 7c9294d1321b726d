#include "collector/sources/cupti/library.h"

#include "config/config.h"
#include "util/array.h"
#include "util/compiler.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

struct cupti_library cupti;

struct search {
    int (*enable)(void);
    VT_ARRAY(void *) tried;
    bool is_over;
    const char *problem;
};

static const char no_driver[] = "there is no NVIDIA driver (libcuda.so.1)";

static bool has_driver(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

static VT_PRINTF(2, 3) void note_problem(struct search *search, const char *format, ...)
{
    static char text[PATH_MAX + 256];
    if (search->problem != NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    search->problem = text;
}

static bool look_up_functions(struct search *search, void *library)
{
#define LOOK_UP(name, parameters)                                       \
    if ((cupti.name = dlsym(library, "cupti" #name)) == NULL) {         \
        note_problem(search, "the CUPTI library has no cupti" #name     \
                             "; that of CUDA 11.6 or later is needed"); \
        return false;                                                   \
    }
    CUPTI_FUNCTIONS(LOOK_UP)
#undef LOOK_UP

    uint32_t version = 0;
    cupti.GetVersion(&version);
    if (version >= CUPTI_FIRST_UNKNOWN_VERSION)
        note_problem(search, "the records of CUPTI %u are newer than this VeriTrace", version);
    return version < CUPTI_FIRST_UNKNOWN_VERSION;
}

/* A library that fails stays loaded, since it may have started threads. */
static void try_library(struct search *search, void *library)
{
    for (size_t i = 0; i < search->tried.count; i++) {
        if (search->tried.items[i] == library)
            return;
    }
    if (!VT_ARRAY_PUSH(&search->tried, library) || !look_up_functions(search, library))
        return;
    int result = search->enable();
    search->is_over = result == CUPTI_OK || result == CUPTI_HAS_SUBSCRIBER;
    if (search->is_over) {
        search->problem = result ? "another tool is using CUPTI, which serves only one" : NULL;
    } else if (has_driver()) {
        const char *text = NULL;
        cupti.GetResultString(result, &text);
        note_problem(search, "CUPTI says %s (%d)", text ? text : "no", result);
    } else { /* CUPTI only says "unknown error" */
        note_problem(search, "%s", no_driver);
    }
}

/* `folder` is empty or ends with a slash. */
static void try_folder(struct search *search, const char *root, const char *folder, int flags)
{
    static const char *const versions[] = {".13", ".12", "", ".11.8", ".11.7", ".11.6"};
    for (size_t i = 0; i < VT_COUNT_OF(versions) && !search->is_over; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%slibcupti.so%s", root, folder, versions[i]);
        void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
        if (library != NULL)
            try_library(search, library);
    }
}

static void try_toolkit(struct search *search, const char *root)
{
    static const char *const folders[] = {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"};
    for (size_t i = 0; i < VT_COUNT_OF(folders) && root != NULL; i++)
        try_folder(search, root, folders[i], 0);
}

/* One that the program has loaded comes first: two copies would compete for the driver. */
static void try_everywhere(struct search *search)
{
    try_folder(search, "", "", RTLD_NOLOAD);
    try_folder(search, "", "", 0);
    try_toolkit(search, getenv("CUDA_HOME"));
    try_toolkit(search, getenv("CUDA_PATH"));
    try_toolkit(search, "/usr/local/cuda");
    glob_t toolkits;
    if (search->is_over || glob("/usr/local/cuda-*", 0, NULL, &toolkits) != 0)
        return;
    for (size_t i = toolkits.gl_pathc; i-- > 0;)
        try_toolkit(search, toolkits.gl_pathv[i]);
    globfree(&toolkits);
}

const char *cupti_load(int (*enable)(void))
{
    struct search search = {.enable = enable};
    const char *given = vt_config()->cupti_library;
    void *library = given ? dlopen(given, RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (library != NULL)
        try_library(&search, library);
    else if (given != NULL)
        note_problem(&search, "cannot load CUPTI-LIBRARY: %s", dlerror());
    else
        try_everywhere(&search);
    if (!search.is_over && search.problem == NULL)
        search.problem = has_driver()
                             ? "libcupti.so was not found; set CUDA_HOME or VT_CUPTI_LIBRARY"
                             : no_driver;
    free(search.tried.items);
    return search.problem;
}
