/* The calls that start and end MPI. The trace is opened when the process learns its rank. */
#include "collector/api/api.h"
#include "collector/core/callpath/python.h"
#include "collector/core/collector.h"
#include "collector/core/events/control.h"
#include "collector/core/events/record.h"
#include "collector/core/failure/stop.h"
#include "collector/core/monitor.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/timesync.h"
#include "config/config.h"
#include "pmpi/clocks.h"
#include "pmpi/dispatch.h"
#include "pmpi/families.h"
#include "pmpi/fingerprints/fingerprints.h"
#include "pmpi/placement.h"
#include "pmpi/settings.h"
#include "pmpi/world.h"
#include "util/clock.h"
#include "util/inexact.h"
#include "util/log.h"
#include "util/own_stack.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 30
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_ended; /* the trace says that MPI is finalised */

/* Returns false if the process knew its place already. */
static bool take_place(int rank, int size)
{
    if (pmpi_world.size > 0)
        return false;
    pmpi_world.rank = rank;
    pmpi_world.size = size;
    vt_log_set_rank(rank);
    return true;
}

static void report_settings(void)
{
    static bool reported;
    if (pmpi_world.rank != 0 || reported)
        return;
    reported = true;
    vt_config_report();
    vt_timer_report();
    vt_python_report();
    if (!pmpi_tracing && vt_config()->sample)
        vt_log_warn("SAMPLE does nothing without a trace; add CHECK-TRACING");
    if (!pmpi_tracing && vt_config()->fingerprints)
        vt_log_warn("FINGERPRINTS does nothing without a trace; add CHECK-TRACING");
    if (!pmpi_tracing && vt_config()->cuda)
        vt_log_warn("CUDA does nothing without a trace; add CHECK-TRACING");
}

static void open_trace(const struct vt_trace_plan *plan, const struct pmpi_placement *placement)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    PMPI_REAL(Get_library_version)(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    vt_define_property("mpi", version);
    if (placement->node_count > 0)
        vt_trace_set_node(placement->node, placement->node_count);
    vt_collector_open(
        plan, placement->position,
        &(struct vt_process){pmpi_world.rank, pmpi_world.size, placement->first_on_node,
                             placement->first_with_counter_faults, pmpi_world.threaded});
    if (plan->path[0] == '\0')
        return;
    if (vt_config()->fingerprints)
        pmpi_fingerprints_start();
    vt_stop_watch_file(plan, pmpi_world.rank, pmpi_world.size);
    if (pmpi_variant.opened != NULL)
        pmpi_variant.opened();
    vt_monitor_start();
}

static void open_trace_alone(void)
{
    struct vt_trace_plan plan;
    vt_plan_alone(&plan, pmpi_world.rank, pmpi_world.size);
    struct pmpi_placement placement = pmpi_placement_alone();
    open_trace(&plan, &placement);
}

/* The first exchange of the job, so the place to notice a rank that runs without VeriTrace. */
static bool true_on_any_rank(bool own)
{
    int mine = own;
    int any = 0;
    MPI_Request request;
    PMPI_REAL(Iallreduce)(&mine, &any, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD, &request);
    double deadline = vt_clock_seconds() + PATIENCE_SECONDS;
    bool warned = false;
    for (int done = 0;
         PMPI_REAL(Test)(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) {
        if (!warned && vt_clock_seconds() > deadline) {
            warned = true;
            vt_log_warn("still waiting for the other ranks in MPI_Init after %d s; every rank of a "
                        "job must load VeriTrace",
                        PATIENCE_SECONDS);
        }
        sched_yield();
    }
    return any;
}

/* Every rank takes part whether it traces or not, and rank 0's settings name the trace. */
static void agree_on_trace(bool placed_by_session)
{
    bool apart = true_on_any_rank(placed_by_session);
    if (!apart)
        pmpi_share_settings();
    report_settings();
    if (apart) {
        if (pmpi_tracing && !placed_by_session)
            open_trace_alone();
        return;
    }
    struct vt_trace_plan plan = {0};
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_REAL(Comm_get_parent)(&parent);
    if (pmpi_tracing && pmpi_world.rank == 0)
        vt_plan_for_all(&plan, pmpi_world.size, parent != MPI_COMM_NULL);
    PMPI_REAL(Bcast)(&plan, sizeof plan, MPI_BYTE, 0, MPI_COMM_WORLD);
    struct pmpi_placement placement = pmpi_placement_exchange(&plan);
    if (pmpi_tracing)
        open_trace(&plan, &placement);
    pmpi_clocks_start(&placement);
}

/* Plug-ins are the program's code. */
static void start_api(void)
{
    int state = pmpi_callback_begin();
    vt_api_start(pmpi_world.rank, pmpi_world.size);
    pmpi_callback_end(state);
}

static void hide_own_arguments(const struct pmpi_call *call)
{
    int *argc = call->args.other[0].pointer;
    char ***argv = call->args.other[1].pointer;
    if (vt_config_has_arguments() && argc != NULL && argv != NULL && *argv != NULL)
        vt_config_remove_arguments(argc, *argv);
}

/* A session may begin after all others, and the world, have been finalised. */
static void resume_recording(void)
{
    if (!has_ended)
        return;
    has_ended = false;
    vt_collector_resume();
    vt_monitor_start();
}

static void join_world(void *unused)
{
    (void)unused;
    int rank;
    int size;
    int level;
    PMPI_REAL(Comm_rank)(MPI_COMM_WORLD, &rank);
    PMPI_REAL(Comm_size)(MPI_COMM_WORLD, &size);
    PMPI_REAL(Query_thread)(&level);
    pthread_mutex_lock(&lock);
    pmpi_world.initialized = true;
    pmpi_world.threaded |= level == MPI_THREAD_MULTIPLE;
    resume_recording();
    agree_on_trace(!take_place(rank, size));
    pthread_mutex_unlock(&lock);
}

static void note_start(void)
{
    int saved_errno = errno;
    vt_on_own_stack(join_world, NULL);
    start_api();
    errno = saved_errno;
}

int pmpi_trace_init(struct pmpi_call *call)
{
    VT_HIDE_INEXACT();
    int code = pmpi_proceed(call);
    if (code != MPI_SUCCESS || pmpi_world.initialized)
        return code;
    hide_own_arguments(call);
    note_start();
    return code;
}

static void end_recording(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    if (!has_ended && !pmpi_world.initialized && pmpi_world.sessions == 0) {
        has_ended = true;
        vt_api_stop();
        vt_monitor_stop();
        vt_stop_withdraw();
        vt_collector_end(STF_END_FINALIZED, 0);
    }
    pthread_mutex_unlock(&lock);
}

static void note_end(int code)
{
    VT_HIDE_INEXACT();
    if (code != MPI_SUCCESS || pmpi_world.initialized)
        return;
    int saved_errno = errno;
    vt_on_own_stack(end_recording, NULL);
    errno = saved_errno;
}

int pmpi_trace_finalize(struct pmpi_call *call)
{
    int state = pmpi_callback_begin();
    vt_api_run_finalize_callback();
    pmpi_callback_end(state);
    int code = pmpi_proceed(call);
    pmpi_world.initialized &= code != MPI_SUCCESS;
    note_end(code);
    return code;
}

/* An interceptor sets itself up in MPI_Init, so it cannot do without. */
bool pmpi_follow_foreign(enum vt_foreign_stage stage)
{
    VT_HIDE_INEXACT();
    if (stage == VT_FOREIGN_STARTING)
        return pmpi_tracing && (pmpi_world.initialized || pmpi_variant.intercept == NULL);
    int started = 0;
    int ended = 0;
    PMPI_REAL(Initialized)(&started);
    PMPI_REAL(Finalized)(&ended);
    if (started && !ended && !pmpi_world.initialized)
        note_start();
    if (ended && pmpi_world.initialized) {
        pmpi_world.initialized = false;
        note_end(MPI_SUCCESS);
    }
    return pmpi_world.initialized;
}

/* The threads of such a communicator are in MPI together, whatever the level. */
int pmpi_trace_thread_comm(struct pmpi_call *call)
{
    pmpi_world.threaded = true;
    return pmpi_proceed(call);
}

/* The MPI_Abort of MPICH 5.0 only tells the launcher, and returns. What the program did in the time
 * that it has left would be recorded and judged as if the job went on. */
int pmpi_trace_abort(struct pmpi_call *call)
{
    enum {
        LAUNCHER_DELAY_MS = 5000
    };
    vt_collector_end(STF_END_ABORTED, call->args.mode);
    int code = pmpi_proceed(call);
    if (code != MPI_SUCCESS)
        return code;
    poll(NULL, 0, LAUNCHER_DELAY_MS);
    _exit(call->args.mode);
}

/* The standard defines these levels. Others belong to other tools. */
int pmpi_trace_pcontrol(struct pmpi_call *call)
{
    enum {
        PAUSE,
        RESUME,
        FLUSH
    };
    int64_t level = pmpi_argument(call, 0).integer;
    if (call->thread != NULL && (level == PAUSE || level == RESUME)) {
        vt_trace_set_all_paused(level == PAUSE);
    } else if (call->thread != NULL && level == FLUSH) {
        vt_reserve(call->thread);
        vt_stream_flush(&call->thread->stream);
    }
    return pmpi_proceed(call);
}

#ifdef HAVE_MPI_Session_init
enum {
    INIT_SESSION_ARGUMENT = 2,
    FINALIZE_SESSION_ARGUMENT = 0
};

static void join_session(void *session)
{
    pthread_mutex_lock(&lock);
    pmpi_world_add_session(*(MPI_Session *)session);
    resume_recording();
    MPI_Group world = pmpi_world_group();
    if (world != MPI_GROUP_NULL) {
        int rank;
        int size;
        PMPI_REAL(Group_rank)(world, &rank);
        PMPI_REAL(Group_size)(world, &size);
        PMPI_REAL(Group_free)(&world);
        bool placed = take_place(rank, size);
        report_settings();
        if (placed && pmpi_tracing)
            open_trace_alone();
    }
    pthread_mutex_unlock(&lock);
}

/* Opening a session is local, and other processes may never open one: nothing can be exchanged. */
int pmpi_trace_session_init(struct pmpi_call *call)
{
    VT_HIDE_INEXACT();
    pmpi_world.threaded = true;
    int code = pmpi_proceed(call);
    if (code != MPI_SUCCESS)
        return code;
    int saved_errno = errno;
    vt_on_own_stack(join_session, call->args.other[INIT_SESSION_ARGUMENT].pointer);
    start_api();
    errno = saved_errno;
    return code;
}

int pmpi_trace_session_finalize(struct pmpi_call *call)
{
    const MPI_Session *variable = call->args.other[FINALIZE_SESSION_ARGUMENT].pointer;
    MPI_Session session = variable ? *variable : MPI_SESSION_NULL;
    int code = pmpi_proceed(call);
    if (code == MPI_SUCCESS)
        pmpi_world_remove_session(session);
    note_end(code);
    return code;
}
#endif
