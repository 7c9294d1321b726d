#include "collector/cupti/library.h"

#include "config/config.h"
#include "util/compiler.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

struct cupti_library cupti;

static char problem[PATH_MAX + 256];

#define PROBLEM(...) (snprintf(problem, sizeof problem, __VA_ARGS__), problem)

static const char no_driver[] = "there is no NVIDIA driver (libcuda.so.1)";

static bool has_driver(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
}

/* `folder` is empty or ends with a slash. */
static void *open_in(const char *root, const char *folder, int flags)
{
    static const char *const versions[] = {".13", ".12", "", ".11.8", ".11.7", ".11.6"};
    void *library = NULL;
    for (size_t i = 0; i < VT_COUNT_OF(versions) && library == NULL; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%slibcupti.so%s", root, folder, versions[i]);
        library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
    }
    return library;
}

/* One that the program has loaded comes first: two copies would compete for the driver. */
static void *search(void)
{
    static const char *const folders[] = {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"};
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *library = open_in("", "", RTLD_NOLOAD);
    if (library == NULL)
        library = open_in("", "", 0);
    for (size_t i = 0; i < VT_COUNT_OF(roots); i++) {
        for (size_t j = 0; j < VT_COUNT_OF(folders) && library == NULL && roots[i] != NULL; j++)
            library = open_in(roots[i], folders[j], 0);
    }
    return library;
}

const char *cupti_load(void)
{
    const char *given = vt_config()->cupti_library;
    void *library = given ? dlopen(given, RTLD_LAZY | RTLD_LOCAL) : search();
    if (library == NULL && given != NULL)
        return PROBLEM("cannot load CUPTI-LIBRARY: %s", dlerror());
    if (library == NULL)
        return has_driver() ? "libcupti.so was not found; set CUDA_HOME or VT_CUPTI_LIBRARY"
                            : no_driver;

#define LOOK_UP(name, parameters)                             \
    if ((cupti.name = dlsym(library, "cupti" #name)) == NULL) \
        return "the CUPTI library has no cupti" #name "; that of CUDA 11.6 or later is needed";
    CUPTI_FUNCTIONS(LOOK_UP)
#undef LOOK_UP

    uint32_t version = 0;
    cupti.GetVersion(&version);
    if (version >= CUPTI_FIRST_UNKNOWN_VERSION)
        return PROBLEM("the records of CUPTI %u are newer than this VeriTrace", version);
    return NULL;
}

/* Without a driver CUPTI only says "unknown error". */
const char *cupti_explain(int result)
{
    if (result == CUPTI_HAS_SUBSCRIBER)
        return "another tool is using CUPTI, which serves only one";
    if (!has_driver())
        return no_driver;
    const char *text = NULL;
    cupti.GetResultString(result, &text);
    return PROBLEM("CUPTI says %s (%d)", text ? text : "no", result);
}
