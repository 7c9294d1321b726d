#include "checker/checks/threads/head_start.h"

#include "checker/checks/threads/hold.h"
#include "checker/checks/threads/openmp_calls.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/modules.h"
#include "checker/facts/threads/threads.h"
#include "config/config.h"
#include "config/match.h"
#include "util/clock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Shares of CHECK-HOLD. A worker that may call MPI itself needs to be early as much as the main
 * thread does, so it waits only briefly. */
#define ALL_WAITS 2
#define BRIEF_WAIT 0.02

enum {
    PLACES = 4096,
    NAP_NANOSECONDS = 200000
};

static int main_thread;
static double longest_wait; /* in seconds */
static _Atomic int64_t nanoseconds_left;
static const void *_Atomic passed[PLACES]; /* the places at which workers have waited, by hash */

static const void *_Atomic *entry_of(const void *place)
{
    return &passed[vt_hash_add(0, (uintptr_t)place) % PLACES];
}

static bool is_first_time_at(const void *place)
{
    return nanoseconds_left > 0 && *entry_of(place) != place &&
           checker_job.phase == CHECKER_RUNNING;
}

static bool must_wait(struct vt_call *call)
{
    static VT_THREAD_LOCAL enum {
        UNKNOWN,
        WORKER,
        OTHER
    } role;
    if (role == OTHER || !is_first_time_at(call->caller))
        return false;
    if (role == UNKNOWN)
        role = checker_thread_is_of_openmp(gettid()) ? WORKER : OTHER;
    return role == WORKER && checker_job_is_own_process();
}

static bool is_not_main(int thread)
{
    return thread != main_thread;
}

static bool main_thread_can_run(void)
{
    struct checker_threads first = checker_threads_survey(is_not_main, NULL);
    return !first.parked || checker_threads_survey(is_not_main, NULL).wakeups != first.wakeups;
}

static void wait_at(const void *place)
{
    int saved_errno = errno, cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    const void *_Atomic *entry = entry_of(place);
    double start = vt_clock_seconds();
    while (checker_holds_waiting == 0 && *entry != place &&
           vt_clock_seconds() - start < longest_wait && main_thread_can_run())
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    if (atomic_exchange(entry, place) != place)
        nanoseconds_left -= (int64_t)((vt_clock_seconds() - start) * 1e9);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

static void wait_for_main_thread(struct vt_call *call)
{
    wait_at(call->caller);
}

/* A std::thread begins in the C++ library. */
static void delay_start(const void *function)
{
    if (!is_first_time_at(function) || !checker_job_is_own_process())
        return;
    const char *module = checker_module_name(function);
    if (*module == '\0' || vt_pattern_match("libstdc++.*", module))
        wait_at(function);
}

static bool begin_construct(struct vt_call *call)
{
    if (must_wait(call))
        wait_for_main_thread(call);
    return false;
}

/* GCC's code asks for the thread's number to share out a loop, and to find the master. */
static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind construct = {.begin = begin_construct};
    static const struct vt_hook_kind barrier = {.begin = must_wait,
                                                .after_return = wait_for_main_thread};
    static const struct {
        const char *pattern;
        const struct vt_hook_kind *kind;
    } table[] = {{"omp_get_thread_num", &construct}, {"omp_get_thread_num_", &construct},
                 {"GOMP_single_start", &construct},  {"__kmpc_for_static_init_*", &construct},
                 {"__kmpc_master", &construct},      {"__kmpc_single", &construct},
                 {"GOMP_barrier", &barrier},         {"GOMP_loop_end", &barrier}};
    if (!checker_openmp_calls_count_in(importer->name))
        return false;
    for (size_t i = 0; i < VT_COUNT_OF(table); i++) {
        bool is_for_trace = table[i].kind == &barrier && vt_config()->check_tracing;
        if (!is_for_trace && vt_pattern_match(table[i].pattern, hook->name)) {
            hook->kind = table[i].kind;
            return true;
        }
    }
    return false;
}

void checker_head_start_begin(int level)
{
    static const struct vt_import_rule rule = {NULL, choose, false};
    main_thread = gettid();
    longest_wait = checker_options.hold * (level <= MPI_THREAD_FUNNELED ? 1 : BRIEF_WAIT);
    nanoseconds_left = (int64_t)(checker_options.hold * ALL_WAITS * 1e9);
    checker_openmp_calls_intercept(&rule);
    if (level <= MPI_THREAD_FUNNELED)
        checker_threads_delay(delay_start);
}
