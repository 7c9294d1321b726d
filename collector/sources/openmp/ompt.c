/* A tool for OMPT, the interface of OpenMP 5. Its few types and numbers are declared here, since
 * GCC has no omp-tools.h. The run time may start it long before the trace is open. */
#include "collector/core/events/record.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/openmp/openmp.h"
#include "config/config.h"
#include "util/array.h"
#include "util/log.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    ON_THREAD_END = 2,
    ON_PARALLEL_BEGIN = 3,
    ON_PARALLEL_END = 4,
    ON_TASK_CREATE = 5,
    ON_TASK_SCHEDULE = 6,
    ON_IMPLICIT_TASK = 7,
    ON_SYNC_REGION_WAIT = 16,
    ON_MUTEX_ACQUIRE = 26,
    ON_MUTEX_ACQUIRED = 27
};
enum {
    SCOPE_BEGIN = 1
};
enum {
    TASK_INITIAL = 1,
    TASK_EXPLICIT = 4,
    TASK_UNTIED = 0x10000000
};
enum {
    STATUS_YIELD = 2,
    STATUS_EARLY_FULFILL = 5,
    STATUS_LATE_FULFILL = 6,
    STATUS_SWITCH = 7
};
enum {
    SYNC_BARRIER = 1,
    SYNC_BARRIER_EXPLICIT = 3,
    SYNC_TASKWAIT = 5,
    SYNC_TASKGROUP = 6
};
enum {
    MUTEX_CRITICAL = 5,
    MUTEX_ORDERED = 7
};

typedef void callback(void);

/* The word that the run time keeps for us with an explicit task: its code address and these. */
#define IS_EXPLICIT (UINT64_C(1) << 63)
#define IS_UNTIED (UINT64_C(1) << 62)

enum {
    RECENT_REGIONS = 1024
};

/* The word of a region is its number, from 1. */
static struct region {
    _Atomic uint64_t number, end;
    const void *_Atomic code;
    atomic_bool is_nested;
} regions[RECENT_REGIONS];
static _Atomic uint64_t region_count;

enum construct {
    REGION,
    TASK,
    SYNC,
    MUTEX
};

struct scope {
    enum construct construct;
    uint64_t key; /* a region's number, or the address of a task's word */
    const void *code;
    bool is_worker;
};

/* Only what has been entered in the trace. */
static VT_THREAD_LOCAL VT_ARRAY(struct scope) scopes;

static atomic_bool is_recording;
static const char *rival; /* what has kept us from being the tool */
static int own_rank;

static VT_COLD bool grow_scopes(void)
{
    vt_lock();
    bool grown = VT_ARRAY_RESERVE(&scopes, scopes.count + 1);
    vt_unlock();
    return grown;
}

static struct vt_thread *recorder(void)
{
    return atomic_load_explicit(&is_recording, memory_order_relaxed) ? vt_thread() : NULL;
}

static void enter(struct vt_thread *thread, uint32_t function, struct scope scope)
{
    if (VT_UNLIKELY(scopes.count == scopes.capacity) && !grow_scopes())
        return;
    scopes.items[scopes.count++] = scope;
    vt_enter(thread, function, scope.code);
}

/* Also leaves what is above: the run time does not report every end of an untied task. */
static void leave_down_to(size_t depth, uint64_t ticks)
{
    for (; scopes.count > depth; scopes.count--) {
        if (vt_current_thread != NULL)
            VT_RECORD_AT(vt_current_thread, STF_LEAVE, ticks, 0);
    }
}

/* 1 + the position of the innermost such scope, or 0. */
static size_t find_scope(enum construct construct, uint64_t key)
{
    size_t depth = scopes.count;
    while (depth > 0 && (scopes.items[depth - 1].construct != construct ||
                         (key != 0 && scopes.items[depth - 1].key != key)))
        depth--;
    return depth;
}

static void leave(enum construct construct, uint64_t key)
{
    size_t depth = find_scope(construct, key);
    if (depth > 0)
        leave_down_to(depth - 1, VT_NOW);
}

/* A worker hears that a region is over only when it is woken for the next one. */
static void leave_region(void)
{
    size_t depth = find_scope(REGION, 0);
    if (depth == 0)
        return;
    const struct scope *scope = &scopes.items[depth - 1];
    const struct region *region = &regions[scope->key % RECENT_REGIONS];
    uint64_t end = scope->is_worker ? region->end : VT_NOW;
    leave_down_to(depth - 1, region->number == scope->key ? end : VT_NOW);
}

static void on_parallel_begin(void *task, void *frame, uint64_t *word, unsigned size, int flags,
                              const void *code)
{
    (void)task, (void)frame, (void)size, (void)flags;
    *word = is_recording ? ++region_count : 0;
    struct region *region = &regions[*word % RECENT_REGIONS];
    if (*word == 0)
        return;
    atomic_store_explicit(&region->number, *word, memory_order_relaxed);
    atomic_store_explicit(&region->end, VT_NOW, memory_order_release);
    atomic_store_explicit(&region->code, code, memory_order_relaxed);
    atomic_store_explicit(&region->is_nested, find_scope(REGION, 0) > 0, memory_order_relaxed);
}

static void on_parallel_end(const uint64_t *word)
{
    struct region *region = &regions[*word % RECENT_REGIONS];
    if (*word != 0 && region->number == *word)
        atomic_store_explicit(&region->end, vt_clock_ticks(), memory_order_release);
}

/* The task's word says whether its region is in the trace. */
static void on_implicit_task(int endpoint, const uint64_t *region, uint64_t *task, unsigned size,
                             unsigned index, int flags)
{
    (void)size;
    if (flags & TASK_INITIAL)
        return;
    if (endpoint != SCOPE_BEGIN) {
        if (*task != 0)
            leave_region();
        return;
    }
    struct vt_thread *thread = *region != 0 ? recorder() : NULL;
    *task = thread != NULL;
    if (thread == NULL)
        return;
    if (index > 0)
        openmp_name_worker(regions[*region % RECENT_REGIONS].is_nested);
    const void *code = regions[*region % RECENT_REGIONS].code;
    enter(thread, openmp_function("parallel", code),
          (struct scope){REGION, *region, code, index > 0});
}

static uint32_t known_function(uint32_t *id, const char *name)
{
    if (VT_UNLIKELY(*id == 0))
        *id = vt_define_function(STF_OPENMP_CLASS, NULL, name);
    return *id;
}

static uint32_t sync_function(int kind)
{
    static uint32_t barrier;
    static uint32_t implicit_barrier;
    static uint32_t taskwait;
    static uint32_t taskgroup;
    switch (kind) {
    case SYNC_BARRIER:
    case SYNC_BARRIER_EXPLICIT:
        return known_function(&barrier, "barrier");
    case SYNC_TASKWAIT:
        return known_function(&taskwait, "taskwait");
    case SYNC_TASKGROUP:
        return known_function(&taskgroup, "taskgroup wait");
    default:
        return known_function(&implicit_barrier, "implicit barrier");
    }
}

/* The barrier that ends a region comes without that region, and is left with it. */
static void on_wait(int kind, int endpoint, const uint64_t *region, void *task, const void *code)
{
    (void)task;
    if (endpoint != SCOPE_BEGIN) {
        size_t depth = find_scope(REGION, 0);
        if (region != NULL || depth == 0)
            leave(SYNC, 0);
        return;
    }
    struct vt_thread *thread = recorder();
    if (thread == NULL)
        return;
    size_t depth = code == NULL ? find_scope(REGION, 0) : 0;
    enter(thread, sync_function(kind),
          (struct scope){SYNC, .code = depth > 0 ? scopes.items[depth - 1].code : code});
}

static void on_task_create(void *parent, void *frame, uint64_t *task, int flags, int depends,
                           const void *code)
{
    (void)parent, (void)frame, (void)depends;
    if (flags & TASK_EXPLICIT)
        *task = (uintptr_t)code | IS_EXPLICIT | (flags & TASK_UNTIED ? IS_UNTIED : 0);
}

/* An untied task that is suspended switches back to a task that is still open, or to an implicit
 * one. Any other switch puts a task on top. */
static void on_task_schedule(const uint64_t *prior, int status, const uint64_t *next)
{
    if (status == STATUS_EARLY_FULFILL || status == STATUS_LATE_FULFILL)
        return;
    bool starts = (status == STATUS_SWITCH || status == STATUS_YIELD) && next != NULL &&
                  *next & IS_EXPLICIT &&
                  !(*prior & IS_UNTIED && find_scope(TASK, (uintptr_t)next) > 0);
    struct vt_thread *thread = starts ? recorder() : NULL;
    if (thread != NULL) {
        const void *code = (const void *)(*next & ~(IS_EXPLICIT | IS_UNTIED));
        enter(thread, openmp_function("task", code),
              (struct scope){TASK, (uintptr_t)next, .code = code});
    } else if (!starts && prior != next) {
        leave(TASK, (uintptr_t)prior);
    }
}

static void on_mutex_acquire(int kind, unsigned hint, unsigned method, uint64_t id,
                             const void *code)
{
    static uint32_t critical;
    static uint32_t ordered;
    (void)hint, (void)method, (void)id;
    struct vt_thread *thread = kind == MUTEX_CRITICAL || kind == MUTEX_ORDERED ? recorder() : NULL;
    if (thread != NULL)
        enter(thread,
              kind == MUTEX_CRITICAL ? known_function(&critical, "critical wait")
                                     : known_function(&ordered, "ordered wait"),
              (struct scope){MUTEX, .code = code});
}

static void on_mutex_acquired(int kind)
{
    if (kind == MUTEX_CRITICAL || kind == MUTEX_ORDERED)
        leave(MUTEX, 0);
}

static void on_thread_end(void)
{
    free(scopes.items);
    scopes = (__typeof__(scopes)){0};
}

/* A callback may leave out the last of its parameters. */
static int initialize(callback *(*look_up)(const char *))
{
    static const struct {
        int event;
        callback *function;
    } callbacks[] = {{ON_THREAD_END, on_thread_end},
                     {ON_PARALLEL_BEGIN, (callback *)on_parallel_begin},
                     {ON_PARALLEL_END, (callback *)on_parallel_end},
                     {ON_TASK_CREATE, (callback *)on_task_create},
                     {ON_TASK_SCHEDULE, (callback *)on_task_schedule},
                     {ON_IMPLICIT_TASK, (callback *)on_implicit_task},
                     {ON_SYNC_REGION_WAIT, (callback *)on_wait},
                     {ON_MUTEX_ACQUIRE, (callback *)on_mutex_acquire},
                     {ON_MUTEX_ACQUIRED, (callback *)on_mutex_acquired}};
    int (*set)(int, callback *) = (int (*)(int, callback *))look_up("ompt_set_callback");
    for (size_t i = 0; set != NULL && i < VT_COUNT_OF(callbacks); i++)
        set(callbacks[i].event, callbacks[i].function);
    return set != NULL;
}

static void finalize(void)
{
}

static void report_rival(void)
{
    if (is_recording && rival != NULL && own_rank == 0 && vt_config()->verbose >= 1)
        vt_log_info("OpenMP regions are not recorded: the run time's one place for a tool goes to "
                    "%s",
                    rival);
}

void *vt_ompt_tool(void *other)
{
    static struct {
        callback *initialize, *finalize;
        uint64_t word;
    } tool = {(callback *)initialize, finalize, 0};
    if (other == &tool || !openmp_is_wanted())
        return other;
    const char *named = getenv("OMP_TOOL_LIBRARIES");
    if (other != NULL)
        rival = "another library";
    else if (named != NULL && named[0] != '\0')
        rival = "OMP_TOOL_LIBRARIES";
    else if (dlsym(RTLD_DEFAULT, "__tsan_init") != NULL)
        rival = "ThreadSanitizer";
    report_rival();
    return rival ? other : &tool;
}

static void stop_recording(void)
{
    is_recording = false;
    scopes.count = 0;
}

void ompt_begin_recording(int rank)
{
    own_rank = rank;
    is_recording = true;
    pthread_atfork(NULL, NULL, stop_recording);
    report_rival();
}
