#include "checker/sessions.h"

#include "checker/checks/collective/collective.h"
#include "checker/engine/frame.h"
#include "checker/engine/handles/comm.h"
#include "checker/engine/job.h"
#include "checker/engine/options.h"
#include "checker/engine/progress/wait.h"
#include "checker/engine/report/outcome.h"
#include "checker/engine/report/stack.h"
#include "checker/engine/report/stop.h"
#include "checker/engine/transport/control.h"
#include "checker/facts/threads/threads.h"
#include "checker/lifecycle.h"
#include "checker/nothing_checked.h"
#include "collector/core/files/launch.h"
#include "pmpi/comms.h"
#include "util/clock.h"
#include "util/log.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#pragma weak veritrace_before_exit

static _Atomic bool were_used, began_job, has_had_world;
static _Atomic int open_count;
static struct checker_comm *members; /* all ranks, for the end of the job */

#ifdef HAVE_MPI_Session_init
/* The program may close the session of its communicator before its last. */
static MPI_Session own_session = MPI_SESSION_NULL;
static _Atomic bool is_exiting;

/* The call that closed the last session. It stands for the wait at exit in reports. */
static struct pmpi_call last_call;
static const struct checker_path *last_path;
#endif

bool checker_sessions_were_used(void)
{
    return were_used;
}

bool checker_sessions_began_job(void)
{
    return began_job;
}

int checker_session_open(struct pmpi_call *call)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    if (checker_job.phase == CHECKER_FINALIZED && checker_job.rank == 0 &&
        !atomic_flag_test_and_set(&has_warned))
        vt_log_warn("MPI is started again after it was finalized; the rest is not checked");
    vt_launch_note_checking();
    were_used = true;
    checker_job.threaded = true;
    checker_job.is_unusual = true;
    checker_threads_before_init();
    int code = pmpi_forward(call);
    checker_threads_after_init();
    open_count += code == MPI_SUCCESS;
    return code;
}

#ifdef HAVE_MPI_Session_init

/* The other ranks may have hours of work left. */
static void yield_processor(void)
{
    enum {
        PAUSE_MS = 5
    };
    poll(NULL, 0, PAUSE_MS);
}

static bool all_arrive_in_time(MPI_Request *arrival)
{
    double deadline = vt_clock_seconds() + checker_options.timeout;
    int done = 0;
    while (PMPI_REAL(Test)(arrival, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
           vt_clock_seconds() < deadline) {
        checker_control_poll();
        checker_progress_poll(0);
    }
    return done;
}

/* A process that fails makes the launcher end the others, which may be waiting for it where we do
 * not see them. So it does not wait for them for long. */
static void end_job(const struct pmpi_call *call, bool is_failing)
{
    static atomic_flag has_ended = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_ended))
        return;
    int saved_errno = errno;
    MPI_Request arrival = MPI_REQUEST_NULL;
    PMPI_REAL(Ibarrier)(checker_job_comm, &arrival);
    if (is_failing && !all_arrive_in_time(&arrival)) {
        checker_stop_for_abort();
        return;
    }
    struct pmpi_call last = *call; /* all ranks must name one function, whichever is their last */
    last.function = pmpi_functions[PMPI_ID_MPI_Session_finalize];
    checker_lifecycle_end(&last, members);
    checker_job.phase = CHECKER_FINALIZED;
    PMPI_REAL(Wait)(&arrival, MPI_STATUS_IGNORE);
    PMPI_REAL(Comm_free)(&checker_job_comm);
    PMPI_REAL(Session_finalize)(&own_session);
    errno = saved_errno;
}

static void end_at_exit(int status)
{
    if (!checker_job_is_own_process() || checker_is_stopping() || checker_frame.call)
        return;
    is_exiting = true;
    if (open_count > 0 || checker_job.phase != CHECKER_RUNNING)
        return;
    checker_job.undecided |= CHECKER_BIT(CHECK_DEADLOCK_NO_PROGRESS);
    checker_progress_add_poll(yield_processor);
    checker_frame = (struct checker_frame){.call = &last_call, .path = last_path};
    end_job(&last_call, (status & 0xff) != 0);
    checker_frame = (struct checker_frame){0};
}

static void exit_handler(int status, void *unused)
{
    (void)unused;
    end_at_exit(status);
}

/* The handler runs before the destructors of MPI's libraries. */
static void await_exit(const struct pmpi_call *call)
{
    static atomic_flag is_awaited = ATOMIC_FLAG_INIT;
    checker_stack_capture(call->caller);
    last_call = *call;
    last_path = checker_frame.path;
    if (atomic_flag_test_and_set(&is_awaited))
        return;
    on_exit(exit_handler, NULL);
    if (&veritrace_before_exit)
        veritrace_before_exit = end_at_exit;
}

#endif

static void close_one(const struct pmpi_call *call)
{
    if (--open_count > 0 || !began_job)
        return;
#ifdef HAVE_MPI_Session_init
    if (has_had_world || is_exiting)
        end_job(call, false);
    else
        await_exit(call);
#else
    (void)call, (void)members;
#endif
}

int checker_session_close(struct pmpi_call *call)
{
#ifdef HAVE_MPI_Session_init
    const MPI_Session *session =
        pmpi_argument(call, pmpi_position_of(call->function, PMPI_IS_SESSION)).pointer;
    if (session && *session != MPI_SESSION_NULL)
        close_one(call);
#endif
    return pmpi_forward(call);
}

void checker_sessions_add_world(void)
{
    has_had_world = true;
    open_count++;
}

void checker_sessions_remove_world(const struct pmpi_call *call)
{
    close_one(call);
}

static void begin_job(const struct pmpi_call *call)
{
#ifdef HAVE_MPI_Session_init
    MPI_Group all;
    PMPI_REAL(Session_init)(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own_session);
    PMPI_REAL(Group_from_session_pset)(own_session, "mpi://WORLD", &all);
    PMPI_REAL(Comm_create_from_group)
    (all, "veritrace", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &checker_job_comm);
    PMPI_REAL(Group_free)(&all);
#endif
    began_job = true;
    checker_lifecycle_begin(call);
    members = checker_comm_for_object(checker_comm_add(*call->args.newcomm, false), "session");
}

bool checker_sessions_admit(const struct pmpi_call *call)
{
    enum {
        IS_CHECKED = 1,
        CAN_BEGIN = 2
    };
    static _Atomic bool is_beginning; /* on some thread */
    MPI_Comm handle = *call->args.newcomm;
    const struct pmpi_comm *comm = pmpi_comm_get(handle);
    bool is_inter = comm->remote_size > 0;
    int own = checker_job.phase == CHECKER_RUNNING ? IS_CHECKED : 0;
    if (checker_job.phase == CHECKER_BEFORE_INIT && !is_inter && comm->size == pmpi_world.size &&
        !atomic_exchange(&is_beginning, true))
        own = CAN_BEGIN;
    int saved_errno = errno;
    int all = own;
    /* On an intercommunicator, each round gives a group the other's result. */
    for (int round = 0; round <= is_inter; round++) {
        int given = all;
        PMPI_REAL(Allreduce)(&given, &all, 1, MPI_INT, MPI_BAND, handle);
        all &= given;
    }
    if (all == CAN_BEGIN)
        begin_job(call);
    else if (own == CAN_BEGIN)
        is_beginning = false;
    errno = saved_errno;
    return all != 0;
}
