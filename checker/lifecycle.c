#include "checker/lifecycle.h"

#include "checker/checks/collective/collective.h"
#include "checker/checks/deadlock/connection.h"
#include "checker/checks/potential/potential.h"
#include "checker/checks/threads/threading.h"
#include "checker/dispatch.h"
#include "checker/engine/cut_short.h"
#include "checker/engine/frame.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/report/host_state.h"
#include "checker/engine/report/origin.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/report.h"
#include "checker/engine/report/shortage.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/leaks/attributes.h"
#include "checker/facts/threads/threads.h"
#include "checker/sessions.h"
#include "checker/setup.h"
#include "collector/core/files/launch.h"
#include "pmpi/world.h"
#include "util/log.h"
#include "util/own_stack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_called_init;
static struct checker_origin initialized_at, finalized_at;
static const struct pmpi_call *_Atomic finalizing; /* while MPI is in MPI_Finalize */

void checker_lifecycle_start(void)
{
    checker_job.process = getpid();
    if (vt_launch_rank() > 0)
        checker_job.rank = vt_launch_rank();
}

static void start_checking(void *call)
{
    vt_launch_note_checking();
    checker_setup();
    checker_origin_capture(&initialized_at, call);
    checker_job.phase = CHECKER_RUNNING;
    checker_families_start();
}

void checker_lifecycle_begin(const struct pmpi_call *call)
{
    vt_on_own_stack(start_checking, (void *)call);
}

struct ending {
    const struct pmpi_call *call;
    struct checker_comm *members;
};

static void finish_checking(void *context)
{
    const struct ending *ending = context;
    checker_shortage_poll();
    checker_connections_finish(ending->call);
    checker_collective_finalize(ending->call, ending->members);
    checker_job.phase = CHECKER_FINALIZING;
    checker_families_finish();
}

void checker_lifecycle_end(const struct pmpi_call *call, struct checker_comm *members)
{
    vt_on_own_stack(finish_checking, &(struct ending){call, members});
}

#define LEFTOVERS                                                            \
    (CHECKER_BIT(CHECK_MSG_PENDING) | CHECKER_BIT(CHECK_REQUEST_NOT_FREED) | \
     CHECKER_BIT(CHECK_DATATYPE_NOT_FREED))

/* What is pending may belong to a session that stays open. */
static void leave_sessions_unchecked(void)
{
    checker_job.undecided = LEFTOVERS;
    CHECKER_CUT_SHORT(LEFTOVERS, "a session stayed open after MPI_Finalize, where checking ends");
}

/* In a job that a session began. MPICH deletes the attributes of MPI_COMM_SELF only once no session
 * is open, and ours is. Their callbacks would run after checking has ended, and find MPI finalized.
 */
static void close_world(void)
{
    if (pmpi_world.sessions == 0)
        checker_attributes_delete_on_self();
    if (checker_attributes_remain(MPI_COMM_SELF)) {
        checker_job.undecided = LEFTOVERS;
        CHECKER_CUT_SHORT(LEFTOVERS, "callbacks of MPI_COMM_SELF may run after checking has ended");
    }
    checker_errors_release_world();
}

/* MPI_COMM_SELF's attributes are deleted last in, first out, and their callbacks may communicate.
 * Ours is the oldest, so this is the last moment of MPI_Finalize at which MPI fully works. */
static int finish(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)value, (void)state;
    if (checker_job.phase != CHECKER_RUNNING)
        return MPI_SUCCESS;
    /* Open MPI's shmem_finalize() ends MPI without a call that we could see. */
    const struct pmpi_call unseen = {.function = pmpi_functions[PMPI_ID_MPI_Finalize]};
    if (!finalizing)
        checker_origin_capture(&finalized_at, &unseen);
    if (pmpi_world.sessions > 0)
        leave_sessions_unchecked();
    else if (finalizing)
        checker_threading_finalize(finalizing);
    checker_lifecycle_end(finalizing ? finalizing : &unseen, checker_comm_of(MPI_COMM_WORLD));
    if (!finalizing)
        checker_job.phase = CHECKER_FINALIZED;
    return MPI_SUCCESS;
}

static void finish_in_finalize(void)
{
    int keyval = MPI_KEYVAL_INVALID;
    PMPI_REAL(Comm_create_keyval)(MPI_COMM_NULL_COPY_FN, finish, &keyval, NULL);
    PMPI_REAL(Comm_set_attr)(MPI_COMM_SELF, keyval, NULL);
    PMPI_REAL(Comm_free_keyval)(&keyval);
}

/* Returns if the report is switched off or hidden. */
static void report_out_of_place(const struct pmpi_call *call, const char *when,
                                const struct checker_origin *earlier)
{
    struct checker_report *report = checker_report_new(CHECK_CALL_FAILED);
    checker_report_text(report, "%s was called %s.", call->function->name, when);
    checker_report_call(report, call, "Error occurred at:");
    if (earlier)
        checker_report_origin(report, earlier, "MPI was %s at:",
                              earlier == &finalized_at ? "finalized" : "initialized");
    if (checker_report_emit(report))
        checker_stop("MPI cannot run this call");
}

/* Other ranks can wait for a communicator only once it has its record. */
static void open_world(int client)
{
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_REAL(Comm_get_parent)(&parent);
    checker_job.is_unusual |= parent != MPI_COMM_NULL;
    checker_comm_of(MPI_COMM_WORLD);
    checker_comm_of(MPI_COMM_SELF);
    checker_connections_after_init(client, parent);
    checker_errors_adopt_world();
}

static int initialize(struct pmpi_call *call)
{
    if (has_called_init) {
        if (checker_errors_are_fatal(call))
            report_out_of_place(call, "a second time", &initialized_at);
        return pmpi_forward(call);
    }
    int client = checker_connections_before_init();
    checker_threads_before_init();
    int code = pmpi_forward(call);
    checker_threads_after_init();
    if (code != MPI_SUCCESS)
        return code;
    int saved_errno = errno;
    has_called_init = true;
    if (checker_sessions_began_job()) {
        checker_sessions_add_world();
    } else {
        checker_job_comm = MPI_COMM_WORLD;
        checker_lifecycle_begin(call);
        finish_in_finalize();
    }
    open_world(client);
    errno = saved_errno;
    return code;
}

static int finalize(struct pmpi_call *call)
{
    if (finalizing || checker_job.phase != CHECKER_RUNNING || !has_called_init)
        return pmpi_forward(call);
    checker_origin_capture(&finalized_at, call);
    finalizing = call;
    if (checker_sessions_began_job())
        close_world();
    int code = pmpi_forward(call);
    /* While a session is open MPICH stays at work, and leaves the attributes for later. */
    if (!checker_sessions_began_job() && pmpi_world.sessions > 0)
        finish(MPI_COMM_SELF, MPI_KEYVAL_INVALID, NULL, NULL);
    finalizing = NULL;
    checker_frame.raised = false; /* MPI can no longer explain an error code */
    if (checker_sessions_began_job())
        checker_sessions_remove_world(call); /* our own session keeps MPI at work */
    else
        checker_job.phase = CHECKER_FINALIZED;
    return code;
}

/* A signal handler or a watchdog's thread may abort while the checker is in the middle of a call.
 */
static int abort_job(struct pmpi_call *call)
{
    if (!checker_frame.nested)
        checker_potential_examine_last_waits(true);
    checker_stop_for_abort();
    return pmpi_forward(call);
}

pmpi_interceptor *checker_lifecycle_handler_for(const struct pmpi_function *function)
{
    switch (function->family) {
    case PMPI_FAMILY_init:
        return initialize;
    case PMPI_FAMILY_finalize:
        return finalize;
    case PMPI_FAMILY_abort:
        return abort_job;
    case PMPI_FAMILY_session_init:
        return checker_session_open;
    case PMPI_FAMILY_session_finalize:
        return checker_session_close;
    default:
        return NULL;
    }
}

/* The standard forbids clocks and handle conversions outside MPI, but they work. */
static bool needs_mpi(const struct pmpi_call *call)
{
    const struct pmpi_function *function = call->function;
    return !(function->flags & (PMPI_ANYTIME | PMPI_NO_CODE | PMPI_CONVERTS)) && !call->hidden &&
           function->family != PMPI_FAMILY_pcontrol && function->family != PMPI_FAMILY_abort;
}

bool checker_lifecycle_allows(const struct pmpi_call *call)
{
    bool starts = call->function->family == PMPI_FAMILY_init;
    bool before = checker_job.phase == CHECKER_BEFORE_INIT;
    if (finalizing || (starts ? before : pmpi_is_usable()))
        return true;
    if (needs_mpi(call) && !checker_sessions_were_used())
        report_out_of_place(call, before ? "before MPI_Init" : "after MPI_Finalize",
                            before ? NULL : &finalized_at);
    return !starts && checker_lifecycle_handler_for(call->function) != NULL;
}

static void report_early_exit(int status)
{
    checker_outcome_begin_dying();
    checker_report_emit_held_back();
    struct checker_report *report = checker_report_new(CHECK_EXIT_BEFORE_FINALIZE);
    checker_report_text(report, "The process exits with status %d without calling %s.", status,
                        checker_sessions_began_job()
                            ? "MPI_Session_finalize or MPI_Finalize for all that it has opened"
                            : "MPI_Finalize");
    checker_report_stack(report, checker_stack_of_program(), "exit() was called at:");
    checker_report_origin(report, &initialized_at, "MPI was initialized at:");
    checker_report_emit(report);
    checker_potential_examine_last_waits(false); /* the destructors of MPI have run */
    checker_outcome_close(false);
}

/* glibc lets an exit handler call exit() again: the remaining handlers run, and streams are
 * flushed. */
static void last_exit_handler(int status, void *unused)
{
    (void)unused;
    if (!checker_job_is_own_process() || checker_is_stopping())
        return;
    /* If no communicator has held all ranks they cannot meet: rank 0 and those with findings sum up
     * their own.
     */
    bool only_sessions = checker_job.phase == CHECKER_BEFORE_INIT && checker_sessions_were_used();
    if (checker_job.phase == CHECKER_RUNNING && !checker_host_state_shows(CHECKER_NOTICE_CLOSED))
        report_early_exit(status);
    else if (only_sessions && (checker_job.rank == 0 || checker_outcome_failed()))
        checker_outcome_publish_own(pmpi_world.sessions == 0);
    if ((status & 0xff) != 0 || !checker_outcome_failed())
        return;
    /* At the first failure the launcher kills the other ranks, which may still be at work. */
    if (checker_job.phase == CHECKER_FINALIZED)
        checker_host_state_await_others();
    exit(EXIT_FAILURE);
}

/* A static destructor may still call MPI_Finalize. A handler that is registered while the
 * destructors of libraries run comes after all of them. */
__attribute__((destructor)) static void await_other_destructors(void)
{
    on_exit(last_exit_handler, NULL);
}
