#include "collector/sources/papi/library.h"

#include "autoconfig.h"
#include "util/loader.h"

#ifdef HAVE_PAPI
#include <dlfcn.h>
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(add_named_event) X(cleanup_eventset) X(create_eventset) X(destroy_eventset) X(enum_event) \
    X(event_name_to_code) X(get_component_info) X(get_event_component) \
    X(get_event_info) X(library_init) X(read) X(start) X(stop) X(strerror) X(thread_init) \
    X(unregister_thread)
/* clang-format on */

#define MEMBER(name) __typeof__(&PAPI_##name) name; // NOLINT(bugprone-macro-parentheses)
static struct {
    FUNCTIONS(MEMBER)
} papi;
#undef MEMBER

static const char *reason_of(int code)
{
    if (code == PAPI_OK)
        return NULL;
    const char *text = papi.strerror(code);
    return text ? text : "PAPI gives no reason";
}

static void each_preset(void (*visit)(const char *name))
{
    int code = PAPI_PRESET_MASK;
    for (int status = papi.enum_event(&code, PAPI_ENUM_FIRST); status == PAPI_OK;
         status = papi.enum_event(&code, PAPI_PRESET_ENUM_AVAIL)) {
        PAPI_event_info_t info;
        if (papi.get_event_info(code, &info) == PAPI_OK && info.count > 0)
            visit(info.symbol);
    }
}

/* Where the CPU's component is switched off, PAPI says no more of an event than that it is not
 * there. The component knows why. */
static const char *explain(int code)
{
    static char text[PAPI_HUGE_STR_LEN + 64];
    const PAPI_component_info_t *cpu = papi.get_component_info(0);
    if (code != PAPI_ENOEVNT || cpu == NULL || !cpu->disabled || cpu->disabled_reason[0] == '\0')
        return reason_of(code);
    snprintf(text, sizeof text, "%s; the CPU component is off: %s", reason_of(code),
             cpu->disabled_reason);
    return text;
}

static const char *describe(const char *name, struct vt_papi_event *event)
{
    int code = 0;
    int status = papi.event_name_to_code(name, &code);
    if (status != PAPI_OK)
        return explain(status);
    *event =
        (struct vt_papi_event){.component = papi.get_event_component(code), .accumulates = true};
    PAPI_event_info_t info;
    if (papi.get_event_info(code, &info) == PAPI_OK) {
        event->is_double = info.data_type == PAPI_DATATYPE_FP64;
        event->accumulates = info.value_type == PAPI_VALUETYPE_RUNNING_SUM;
        snprintf(event->unit, sizeof event->unit, "%s", info.units);
    }
    return NULL;
}

static const char *add(int *set, const char *name)
{
    int status = *set == VT_PAPI_NO_SET ? papi.create_eventset(set) : PAPI_OK;
    return explain(status == PAPI_OK ? papi.add_named_event(*set, name) : status);
}

static const char *start(int set)
{
    return reason_of(papi.start(set));
}

static bool read_set(int set, long long *values)
{
    return papi.read(set, values) == PAPI_OK;
}

static void destroy(int *set)
{
    if (*set == VT_PAPI_NO_SET)
        return;
    papi.stop(*set, NULL);
    papi.cleanup_eventset(*set);
    papi.destroy_eventset(set);
    *set = VT_PAPI_NO_SET;
}

static void end_thread(void)
{
    papi.unregister_thread();
}

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

static bool bind_functions(void *handle)
{
    bool complete = true;
#define BIND(name) complete &= (papi.name = dlsym(handle, "PAPI_" #name)) != NULL;
    FUNCTIONS(BIND)
#undef BIND
    return complete;
}

const char *vt_papi_load(const struct vt_papi_library **library)
{
    static const struct vt_papi_library functions = {each_preset, describe, add,       start,
                                                     read_set,    destroy,  end_thread};
    static char problem[512];
    VT_KEEP_DLERROR();
    char name[32];
    snprintf(name, sizeof name, "libpapi.so.%d.%d", PAPI_VERSION_MAJOR(PAPI_VERSION),
             PAPI_VERSION_MINOR(PAPI_VERSION));
    /* A thread can run one set of events at a time, so the program's PAPI_start() would fail. */
    if (dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != NULL || dlsym(RTLD_DEFAULT, "PAPI_start") != NULL)
        return "the program uses PAPI itself";
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL)
        handle = dlopen("libpapi.so", RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL || !bind_functions(handle)) {
        const char *error = dlerror();
        snprintf(problem, sizeof problem, "cannot load %s: %s", name,
                 error ? error : "a function is missing");
        return problem;
    }
    int version = papi.library_init(PAPI_VER_CURRENT);
    if (version != PAPI_VER_CURRENT)
        return version < 0 && version != PAPI_EINVAL
                   ? reason_of(version)
                   : "the PAPI library is not of the version that VeriTrace was built with";
    *library = &functions;
    return reason_of(papi.thread_init(thread_id));
}
#else
const char *vt_papi_load(const struct vt_papi_library **library)
{
    (void)library;
    return "VeriTrace was built without PAPI";
}
#endif
