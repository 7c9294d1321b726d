/* LOCAL:THREAD:PARALLEL_REGION: OpenMP regions under MPI_THREAD_SINGLE.
 *
 * It looks at the calls by which the program's own code opens a region. The start of a thread would
 * not do, since a library, or a region before MPI_Init, may have started the run time's threads. */
#include "checker/checks/threads/openmp_calls.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/family.h"
#include "checker/engine/frame.h"
#include "checker/engine/job.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/modules.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/report.h"
#include "checker/facts/threads/threads.h"
#include "collector/sources/openmp/openmp.h"
#include "config/config.h"
#include "config/match.h"

#include <stdatomic.h>

enum {
    TEAM_SIZE_ARGUMENT = 2 /* of GOMP_parallel and its relatives, and of __kmpc_push_num_threads */
};

static struct checker_origin initialized_at;
static _Atomic bool has_runtime;
static bool is_libgomp, is_traced;
static int (*max_threads)(void), (*thread_limit)(void), (*is_dynamic)(void);
static int (*active_level)(void), (*max_active_levels)(void);
static const void *_Atomic first_region;
static _Atomic bool is_team_sure;
static VT_THREAD_LOCAL int pushed_team_size;

/* A `team_size` of 0 leaves the choice to the run time. */
static void note_region(const struct vt_call *call, int team_size)
{
    if (first_region || (team_size > 0 ? team_size : max_threads()) < 2 || thread_limit() < 2 ||
        active_level() >= max_active_levels())
        return;
    is_team_sure = !is_dynamic();
    first_region = call->caller;
}

static bool begin_gcc_region(struct vt_call *call)
{
    note_region(call, (int)vt_argument(call, TEAM_SIZE_ARGUMENT));
    return false;
}

static void observe_traced_region(struct vt_call *call)
{
    if (has_runtime && !first_region &&
        checker_openmp_calls_count_in(checker_module_name(call->caller)))
        begin_gcc_region(call);
}

static bool push_team_size(struct vt_call *call)
{
    pushed_team_size = (int)vt_argument(call, TEAM_SIZE_ARGUMENT);
    return false;
}

static bool begin_llvm_region(struct vt_call *call)
{
    note_region(call, pushed_team_size);
    pushed_team_size = 0;
    return false;
}

/* The clause `if` has left the region to one thread, after its size was pushed. */
static bool begin_serial_region(struct vt_call *call)
{
    (void)call;
    pushed_team_size = 0;
    return false;
}

static bool find(const struct vt_image *image, const char *name, int (**function)(void))
{
    *function = (int (*)(void))vt_image_function(image, name);
    return *function != NULL;
}

static void scan_modules(const vt_images *images)
{
    for (size_t i = 0; i < images->count && !has_runtime; i++) {
        const struct vt_image *image = &images->items[i];
        is_libgomp = !vt_image_function(image, "__kmpc_fork_call");
        has_runtime = checker_is_openmp_runtime(image->name) &&
                      find(image, "omp_get_max_threads", &max_threads) &&
                      find(image, "omp_get_thread_limit", &thread_limit) &&
                      find(image, "omp_get_dynamic", &is_dynamic) &&
                      find(image, "omp_get_active_level", &active_level) &&
                      find(image, "omp_get_max_active_levels", &max_active_levels);
    }
}

static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind gcc_region = {.begin = begin_gcc_region};
    static const struct vt_hook_kind llvm_region = {.begin = begin_llvm_region};
    static const struct vt_hook_kind team_size = {.begin = push_team_size};
    static const struct vt_hook_kind serial_region = {.begin = begin_serial_region};
    if (!has_runtime || !checker_openmp_calls_count_in(importer->name))
        return false;
    if (strcmp(hook->name, "__kmpc_fork_call") == 0) {
        hook->kind = &llvm_region;
    } else if (strcmp(hook->name, "__kmpc_push_num_threads") == 0) {
        hook->kind = &team_size;
    } else if (strcmp(hook->name, "__kmpc_serialized_parallel") == 0) {
        hook->kind = &serial_region;
    } else if (!vt_pattern_match("GOMP_parallel*", hook->name) ||
               strcmp(hook->name, "GOMP_parallel_end") == 0) {
        return false;
    } else {
        hook->kind = &gcc_region;
        return !(is_traced && is_libgomp);
    }
    return true;
}

static void start(void)
{
    static const struct vt_import_rule rule = {scan_modules, choose, false};
    int level = MPI_THREAD_MULTIPLE;
    if (!checker_job.threaded)
        PMPI_REAL(Query_thread)(&level);
    if (level != MPI_THREAD_SINGLE)
        return;
    checker_origin_capture(&initialized_at, checker_frame.call);
    is_traced = vt_config()->check_tracing && vt_gomp_observe_regions(observe_traced_region);
    if (!checker_openmp_calls_intercept(&rule))
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_THREAD_REGION),
                          "regions are seen only on x86-64, and by the shared libVTmc");
}

static void look_for_worker(int thread)
{
    if (checker_thread_is_of_openmp(thread))
        is_team_sure = true;
}

/* Under OMP_DYNAMIC the run time may have given a region fewer threads than it asked for. */
static void finish(void)
{
    const void *region = first_region;
    if (!region || checker_job.threaded || checker_threads_visit(look_for_worker) < 2 ||
        !is_team_sure)
        return;
    struct checker_report *report = checker_report_new(CHECK_THREAD_REGION);
    checker_report_text(report, "An OpenMP region has several threads, under MPI_THREAD_SINGLE.\n"
                                "Ask MPI_Init_thread for MPI_THREAD_FUNNELED or more.");
    checker_report_stack(report, checker_stack_intern(&region, 1), "The first such region is at:");
    checker_report_origin(report, &initialized_at, "The level was set at:");
    checker_report_emit(report);
}

const struct checker_family checker_regions_family = {.start = start, .finish = finish};
