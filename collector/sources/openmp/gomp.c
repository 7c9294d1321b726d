/* GCC's libgomp has no interface for tools. The body of a region or task is a function that the
 * program hands to it, so it gets a stub of the trampoline in that function's place. */
#include "collector/core/interpose/imports.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/id_cache.h"
#include "collector/sources/openmp/openmp.h"
#include "config/match.h"
#include "util/map.h"
#include "util/modules.h"

#include <stdatomic.h>
#include <string.h>

static bool is_libgomp; /* LLVM's run time has these functions too, but reports by itself */
static int (*_Atomic team_size)(void), (*_Atomic active_level)(void);
static VT_THREAD_LOCAL bool has_started_team;
static struct vt_map bodies; /* their hooks, under vt_lock() */
static void (*region_observer)(struct vt_call *call);

/* A body's first instruction has the line of its directive. */
static bool begin_body(struct vt_call *call)
{
    struct vt_hook *hook = call->hook;
    call->caller = (const char *)hook->target + 1;
    if (VT_UNLIKELY(__atomic_load_n(&hook->function, __ATOMIC_RELAXED) == 0) && vt_thread() != NULL)
        __atomic_store_n(&hook->function, openmp_function(hook->name, call->caller),
                         __ATOMIC_RELAXED);
    return vt_call_enter(call);
}

static bool begin_region(struct vt_call *call)
{
    if (!has_started_team && vt_thread() != NULL)
        openmp_name_worker(active_level != NULL && atomic_load(&active_level)() > 1);
    begin_body(call);
    return true; /* every thread must come to the barrier, with or without a recorder */
}

/* The run time's own barrier comes after the body has returned, where no thread but the first can
 * be seen again. So the threads wait in one more, just before it. `detail` is GOMP_barrier. */
static void wait_for_team(struct vt_call *call)
{
    static _Atomic uint32_t function;
    if (call->hook->detail == NULL || atomic_load(&team_size)() == 1)
        return;
    if (VT_UNLIKELY(function == 0))
        function = vt_define_function(STF_OPENMP_CLASS, NULL, "implicit barrier");
    struct vt_thread *thread = call->thread;
    if (thread != NULL)
        vt_enter(thread, function, call->caller);
    ((void (*)(void))call->hook->detail)();
    if (thread != NULL)
        vt_leave(thread);
}

static const struct vt_hook_kind task_body = {.begin = begin_body};
static const struct vt_hook_kind region_body = {.begin = begin_region,
                                                .after_return = wait_for_team};

/* NULL if there are no more stubs. */
static VT_COLD struct vt_hook *find_body(const struct vt_hook *starter, void *body,
                                         const struct vt_hook_kind *kind)
{
    /* A thread that cancels a region does not come to the barrier. */
    int (*cancels)(void) = (int (*)(void))starter->detail;
    bool waits = kind == &region_body && cancels != NULL && !cancels();
    void *barrier = waits ? vt_function_beside(starter->detail, "GOMP_barrier") : NULL;
    if (barrier != NULL) {
        team_size = (int (*)(void))vt_function_beside(barrier, "omp_get_num_threads");
        active_level = (int (*)(void))vt_function_beside(barrier, "omp_get_active_level");
    }
    vt_lock();
    struct vt_hook *hook = vt_map_get(&bodies, (uintptr_t)body);
    if (hook == NULL || hook->kind != kind) {
        hook = vt_hook_add(
            (struct vt_hook){body, kind, STF_OPENMP_CLASS, starter->name, .detail = barrier});
        if (hook != NULL)
            vt_map_put(&bodies, (uintptr_t)body, hook);
    }
    vt_unlock();
    return hook;
}

static void replace_body(struct vt_call *call, const struct vt_hook_kind *kind)
{
    static struct vt_hook *recent[VT_ID_CACHE_SIZE];
    void *body = (void *)call->registers[0];
    struct vt_hook **entry = &recent[vt_hash_add(0, (uintptr_t)body) % VT_ID_CACHE_SIZE];
    struct vt_hook *hook = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
    if (VT_UNLIKELY(hook == NULL || hook->target != body || hook->kind != kind)) {
        hook = find_body(call->hook, body, kind);
        __atomic_store_n(entry, hook, __ATOMIC_RELEASE);
    }
    if (hook != NULL)
        call->registers[0] = (uintptr_t)vt_hook_stub(hook);
}

static bool begin_parallel(struct vt_call *call)
{
    has_started_team = true;
    if (region_observer != NULL)
        region_observer(call);
    replace_body(call, &region_body);
    return false;
}

bool vt_gomp_observe_regions(void (*observer)(struct vt_call *call))
{
    region_observer = observer;
    return openmp_is_wanted();
}

static bool begin_task(struct vt_call *call)
{
    replace_body(call, &task_body);
    return false;
}

/* Python packages bring copies of libgomp. With several, a team's own is not known. */
static void *only_get_cancellation;

static void scan_modules(const vt_images *images)
{
    size_t count = 0;
    for (size_t i = 0; i < images->count; i++) {
        const struct vt_image *image = &images->items[i];
        if (vt_image_function(image, "GOMP_parallel") == NULL ||
            vt_image_function(image, "omp_get_cancellation") == NULL)
            continue;
        if (count == 0)
            is_libgomp = vt_image_function(image, "__kmpc_fork_call") == NULL;
        only_get_cancellation = count++ ? NULL : vt_image_function(image, "omp_get_cancellation");
    }
}

static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind parallel = {.begin = begin_parallel};
    static const struct vt_hook_kind task = {.begin = begin_task};
    static const struct vt_hook_kind wait = {.begin = vt_call_enter};
    static const struct {
        const char *pattern, *name;
        const struct vt_hook_kind *kind;
    } table[] = {{"GOMP_parallel_*start", NULL, NULL}, /* before GCC 4.9 */
                 {"GOMP_parallel_end", NULL, NULL},
                 {"GOMP_parallel*", "parallel", &parallel},
                 {"GOMP_task", "task", &task},
                 {"GOMP_taskloop*", "task", &task},
                 {"GOMP_barrier*", "barrier", &wait},
                 {"GOMP_loop_end", "implicit barrier", &wait},
                 {"GOMP_sections_end", "implicit barrier", &wait},
                 {"GOMP_*_end_cancel", "implicit barrier", &wait},
                 {"GOMP_taskwait*", "taskwait", &wait},
                 {"GOMP_taskgroup_end", "taskgroup wait", &wait},
                 {"GOMP_critical_*start", "critical wait", &wait},
                 {"GOMP_ordered_start", "ordered wait", &wait}};
    if (!is_libgomp || strncmp(hook->name, "GOMP_", strlen("GOMP_")) != 0 ||
        vt_image_function(importer, "GOMP_parallel") != NULL)
        return false;
    size_t i = 0;
    while (i < VT_COUNT_OF(table) && !vt_pattern_match(table[i].pattern, hook->name))
        i++;
    if (i == VT_COUNT_OF(table) || table[i].kind == NULL)
        return false;
    *hook = (struct vt_hook){NULL, table[i].kind, STF_OPENMP_CLASS, table[i].name,
                             .detail = only_get_cancellation};
    return true;
}

/* A hook serves the next body at its address too, under that one's name. */
static void forget_names(const struct vt_unloaded *unloaded)
{
    vt_lock();
    for (size_t i = 0; i < bodies.capacity; i++) {
        struct vt_hook *hook = bodies.entries[i].pointer;
        if (hook != NULL && vt_unloaded_held(unloaded, hook->target))
            __atomic_store_n(&hook->function, 0, __ATOMIC_RELAXED);
    }
    vt_unlock();
}

void gomp_begin_recording(void)
{
    static const struct vt_import_rule rule = {scan_modules, choose, false};
    vt_modules_on_unload(forget_names);
    vt_imports_add(&rule);
}
