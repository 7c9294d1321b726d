#include "collector/core/collector.h"

#include "autoconfig.h"
#include "collector/core/environment.h"
#include "collector/core/events/control.h"
#include "collector/core/events/filter.h"
#include "collector/core/events/record.h"
#include "collector/core/events/statistics.h"
#include "collector/core/files/data_file.h"
#include "collector/core/files/index_file.h"
#include "collector/core/files/launch.h"
#include "collector/core/files/live_file.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/timesync.h"
#include "config/config.h"
#include "util/inexact.h"
#include "util/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pid_t owner; /* the process that opened the trace */

/* A forked child shares the live blocks with its parent, so it must leave them at once. A child of
 * a process that has no trace yet may still become an MPI process, and keeps its own copy. */
static void after_fork_in_child(void)
{
    vt_lock_reset();
    if (owner == 0)
        return;
    vt_streams_abandon(vt_current_thread ? &vt_current_thread->stream : NULL);
    vt_data_file_close();
    vt_index_release();
}

static void start(void)
{
    VT_HIDE_INEXACT();
    int saved_errno = errno;
    vt_timer_start();
    pthread_atfork(vt_lock, vt_unlock, after_fork_in_child);
    vt_streams_start();
    vt_trace_start_control();
    vt_define_clock_sample();
    VT_SOURCES_CALL(prepare)
    errno = saved_errno;
}

void vt_collector_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

void vt_collector_disable(void)
{
    vt_launch_note_mpi();
    vt_streams_stop();
}

/* rocprofv3 counts from boot, including the time for which the host slept. */
static void define_suspended_time(void)
{
    enum {
        NOISE_NS = 10000000
    };
    int64_t since_boot = vt_clock_ns(CLOCK_BOOTTIME);
    int64_t suspended = since_boot - vt_clock_ns(CLOCK_MONOTONIC);
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)suspended);
    if (suspended > NOISE_NS)
        vt_define_property("suspended", text);
}

static void define_process(int world_size)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    VT_DEFINE(STF_PROCESS, host, getpid(), world_size, (int64_t)vt_timer_identity());
    vt_define_property("program", vt_program_name());
    vt_define_property("veritrace", PACKAGE_VERSION);
    vt_define_property("timer", vt_timer_name());
    if (vt_clock.skip > 0)
        vt_define_property("timer-skip", "on");
    define_suspended_time();
    vt_define_clock_sample();
}

void vt_collector_open(const struct vt_trace_plan *plan, struct vt_node_position position,
                       const struct vt_process *process)
{
    int rank = process->rank;
    vt_launch_note_mpi();
    vt_trace_place(rank, process->world_size);
    vt_lock();
    if (plan->path[0] != '\0' && vt_data_file_open(plan, position, rank)) {
        owner = getpid();
        define_process(process->world_size);
        if (rank == 0 && vt_config()->environment)
            vt_define_environment();
        if (vt_live_file_create(plan, position, rank))
            vt_define_property("live-file", vt_live_file_path());
        if (vt_live_file_is_temporary())
            vt_define_property("live-copy", "1");
        vt_streams_open(plan->run, (uint32_t)rank,
                        vt_current_thread ? &vt_current_thread->stream : NULL);
    } else {
        vt_streams_stop();
    }
    vt_unlock();
    if (owner == 0)
        return;
    vt_live_file_start_copier();
    VT_SOURCES_CALL(start, process)
}

void vt_collector_end(enum stf_ending how, int code)
{
    VT_HIDE_INEXACT();
    if (owner != getpid())
        return;
    int saved_errno = errno;
    if (how == STF_END_ABORTED)
        VT_SOURCES_CALL(flush)
    if (how != STF_END_STOPPED)
        VT_SOURCES_CALL(stop, how)
    errno = saved_errno;
    if (how == STF_END_EXITED || how == STF_END_ABORTED)
        vt_filter_settle(vt_current_thread);
    vt_statistics_write();
    vt_define_clock_sample();
    vt_lock();
    VT_DEFINE(STF_END, NULL, how, code, (int64_t)vt_clock_ticks());
    if (how == STF_END_ABORTED)
        vt_streams_save_when_dying();
    vt_unlock();
}

void vt_collector_resume(void)
{
    VT_HIDE_INEXACT();
    if (owner != getpid())
        return;
    const bool takes_back = true;
    VT_DEFINE(STF_END, NULL, STF_END_FINALIZED, takes_back, (int64_t)vt_clock_ticks());
    VT_SOURCES_CALL(resume)
}

void vt_collector_note_signal(int number)
{
    VT_SOURCES_CALL(flush)
    if (owner != getpid() || !vt_lock_briefly())
        return;
    struct stf_encoder *encoder = vt_definitions_encoder_when_dying();
    if (encoder != NULL) {
        const int64_t keys[] = {STF_END_SIGNALLED, number, (int64_t)vt_clock_sample().ticks};
        stf_encoder_literal(encoder, STF_END, keys, NULL, 0);
        stf_encoder_publish(encoder);
    }
    vt_streams_save_when_dying();
    vt_unlock();
}

void vt_collector_halt(enum stf_stop_cause cause)
{
    enum {
        SETTLING_US = 20000 /* for a record that is being written */
    };
    VT_SOURCES_CALL(flush)
    vt_lock();
    if (owner != getpid())
        return;
    vt_streams_freeze();
    usleep(SETTLING_US);
    vt_collector_end(STF_END_STOPPED, (int)cause);
    if (vt_streams_close() && vt_data_file_conclude())
        vt_live_file_leave();
}

static void close_trace(int status, void *unused)
{
    (void)unused;
    vt_launch_report_no_trace();
    if (owner != getpid())
        return;
    vt_live_file_inspect(); /* by now MPI may have reset the signal handlers */
    vt_collector_end(STF_END_EXITED, status & 0xff);
    vt_lock();
    if (vt_streams_close() && vt_data_file_conclude())
        vt_live_file_leave();
    vt_data_file_finish();
    vt_unlock();
}

/* A handler that is registered during exit() runs after the destructors of all other libraries,
 * which may still call MPI_Finalize. The library is linked so that it cannot be unloaded. */
static __attribute__((destructor)) void close_trace_last(void)
{
    on_exit(close_trace, NULL);
}
