#include "checker/checks/deadlock/watchdog.h"

#include "checker/checks/deadlock/wait_graph.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/outcome.h"
#include "collector/core/monitor.h"
#include "pmpi/families.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PERIOD_MS = 250
};

struct timed_call {
    struct timed_call *next;
    double waited; /* as the watchdog has counted, so a suspended job does not age */
    bool is_reported;
    struct checker_origin origin;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct timed_call *calls;

static bool take_overdue(struct checker_origin *origin)
{
    bool found = false;
    pthread_mutex_lock(&lock);
    for (struct timed_call *call = calls; call; call = call->next) {
        if (call->waited >= checker_options.deadlock_warning && !call->is_reported && !found) {
            found = call->is_reported = true;
            *origin = call->origin;
        }
        call->waited += PERIOD_MS * 1e-3;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

/* This thread must not use MPI, so a report that ends the job ends this process. */
static void *watch(void *unused)
{
    for (;;) {
        poll(NULL, 0, PERIOD_MS);
        struct checker_origin origin;
        if (!take_overdue(&origin))
            continue;
        checker_outcome_begin_dying();
        checker_report_emit(checker_report_unfollowed(&origin));
        if (checker_outcome_must_stop()) {
            checker_outcome_close(false);
            _exit(EXIT_FAILURE);
        }
    }
    return unused;
}

static void start_thread(void)
{
    pthread_t thread;
    if (vt_start_own_thread(&thread, watch) == 0)
        pthread_detach(thread);
    else
        CHECKER_CUT_SHORT(CHECKER_BIT(CHECK_DEADLOCK_NO_PROGRESS),
                          "no thread could be started to watch calls that reach other jobs");
}

static bool is_foreign(const struct pmpi_call *call)
{
    if (!PMPI_HAS(call->function, comm))
        return true;
    const struct checker_comm *comm = checker_comm_of(call->args.comm);
    return comm && comm->foreign;
}

static bool is_unfollowed(const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    if (function->flags & (PMPI_POLL | PMPI_NONBLOCKING))
        return false;
    switch (function->family) {
    case PMPI_FAMILY_completion:
        return checker_job.phase == CHECKER_BEFORE_INIT;
    case PMPI_FAMILY_send:
    case PMPI_FAMILY_recv:
    case PMPI_FAMILY_sendrecv:
    case PMPI_FAMILY_probe:
        return is_foreign(call) && !checker_comm_is_followed(checker_comm_of(call->args.comm));
    case PMPI_FAMILY_collective:
    case PMPI_FAMILY_comm_create:
    case PMPI_FAMILY_win_create:
    case PMPI_FAMILY_file_open:
        return is_foreign(call);
    default:
        return false;
    }
}

static void withdraw(const struct timed_call *call)
{
    pthread_mutex_lock(&lock);
    struct timed_call **link = &calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    pthread_mutex_unlock(&lock);
}

static int run_timed(struct pmpi_call *call, pmpi_interceptor *run)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!checker_on(CHECK_DEADLOCK_NO_PROGRESS) || checker_options.deadlock_warning <= 0)
        return run(call);
    pthread_once(&once, start_thread);
    __attribute__((cleanup(withdraw))) struct timed_call timed = {0};
    checker_origin_capture(&timed.origin, call);
    pthread_mutex_lock(&lock);
    timed.next = calls;
    calls = &timed;
    pthread_mutex_unlock(&lock);
    return run(call);
}

int checker_watchdog_run(struct pmpi_call *call, pmpi_interceptor *run)
{
    return is_unfollowed(call) ? run_timed(call, run) : run(call);
}

int checker_watchdog_forward(struct pmpi_call *call)
{
    bool is_timed = checker_job.is_unusual && is_unfollowed(call);
    return is_timed ? pmpi_forward(call) : run_timed(call, pmpi_forward);
}
