/* When CUPTI starts, and when it is asked for its records. It starts inside cuInit() if the driver
 * finds us in its variable, and else at the end of MPI_Init. From then on a thread flushes
 * regularly, so that a job that is killed keeps all but its last moments. */
#include "collector/core/collector.h"
#include "collector/core/events/control.h"
#include "collector/core/monitor.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/cupti/activity.h"
#include "collector/sources/cupti/buffers.h"
#include "collector/sources/cupti/calls.h"
#include "collector/sources/cupti/cupti.h"
#include "collector/sources/cupti/library.h"
#include "collector/sources/cupti/timeline.h"
#include "config/config.h"
#include "util/clock.h"
#include "util/loader.h"
#include "util/log.h"
#include "util/modules.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FLUSH_PERIOD_NS = 200000000,
    PATIENCE_MS = 2000 /* of a process that is dying */
};

enum {
    UNTRIED,
    STARTING,
    TRIED
};

static atomic_int progress;
static const char *problem;    /* why it has not started */
static _Atomic pid_t recorder; /* the process in which CUPTI is running, or 0 */
static pthread_mutex_t flushing = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool has_flusher;
static sem_t dying;             /* asks the flusher for a last flush */
static atomic_int last_flushes; /* that it has made */

/* Returns whether CUPTI is still running. */
static bool flush(bool is_ending)
{
    if (recorder != getpid())
        return false;
    int saved_errno = errno;
    pthread_mutex_lock(&flushing);
    if (recorder != 0)
        cupti_activity_flush(is_ending);
    pthread_mutex_unlock(&flushing);
    errno = saved_errno;
    return true;
}

void vt_cupti_flush(void)
{
    flush(false);
}

/* Gives up the work that is still running. The dying thread may hold a lock of CUDA's, or of ours.
 */
static void flush_dying(void)
{
    if (recorder != getpid() || !has_flusher)
        return;
    int before = last_flushes;
    sem_post(&dying);
    for (int waited = 0; waited < PATIENCE_MS && last_flushes == before; waited++)
        poll(NULL, 0, 1);
}

/* CUDA is taken down after this, so no flush may follow. */
static void finish(void)
{
    if (recorder != getpid())
        return;
    int saved_errno = errno;
    pthread_mutex_lock(&flushing);
    cupti_activity_flush(true);
    recorder = 0;
    pthread_mutex_unlock(&flushing);
    if (timeline_losses() > 0 && has_flusher)
        vt_log_warn("%zu GPU activity records were dropped; veritrace gpu gives the causes",
                    timeline_losses());
    errno = saved_errno;
}

static void *flush_regularly(void *unused)
{
    for (;;) {
        int64_t next = vt_clock_ns(CLOCK_REALTIME) + FLUSH_PERIOD_NS;
        bool is_dying =
            sem_timedwait(&dying, &(struct timespec){next / 1000000000, next % 1000000000}) == 0;
        bool is_running = flush(is_dying);
        last_flushes += is_dying;
        if (!is_running)
            return unused;
    }
}

static void start_flusher(void)
{
    pthread_t thread;
    sem_init(&dying, 0, 0);
    if (vt_start_own_thread(&thread, flush_regularly) == 0) {
        pthread_detach(thread);
        has_flusher = true;
    }
}

/* Subscribing comes first: it fails if another tool has CUPTI, whose buffers must stay its own. */
static int enable(void)
{
    int result = cupti_calls_subscribe();
    if (result == CUPTI_OK)
        result = cupti_activity_enable();
    if (result != CUPTI_OK)
        cupti_calls_unsubscribe();
    return result;
}

/* It does not wait for a thread that is at it: that may be waiting for the caller's cuInit(). */
static void start_once(void)
{
    int expected = UNTRIED;
    if (!atomic_compare_exchange_strong(&progress, &expected, STARTING))
        return;
    VT_KEEP_DLERROR();
    cupti_buffers_start();
    if ((problem = cupti_load(enable)) == NULL) {
        recorder = getpid();
        atexit(finish);
    }
    progress = TRIED;
}

static void start(const struct vt_process *process)
{
    if (vt_trace_state() == VT_TRACE_DISABLED) {
        timeline_close();
        return;
    }
    if (!vt_config()->cuda)
        return;
    start_once();
    while (progress != TRIED)
        poll(NULL, 0, 1);
    if (problem == NULL) {
        start_flusher();
    } else {
        VT_DEFINE(STF_GPU_LOSS, problem, 0);
        if (process->rank == 0)
            vt_log_warn("CUDA activity is not recorded: %s", problem);
    }
}

static void stop(enum stf_ending how)
{
    if (how == STF_END_FINALIZED)
        flush(false);
}

const struct vt_source vt_cupti_source = {.start = start, .flush = flush_dying, .stop = stop};

/* cuInit() calls this in the library that CUDA_INJECTION64_PATH names. */
int InitializeInjection(void);
int InitializeInjection(void)
{
    int saved_errno = errno;
    if (vt_config()->cuda && vt_trace_state() != VT_TRACE_DISABLED) {
        vt_collector_start();
        start_once();
    }
    errno = saved_errno;
    return true;
}

/* The settings must not be read this early, since main() may still change them. */
static __attribute__((constructor)) void offer_library(void)
{
    const char *self = vt_module_at((void *)offer_library).name;
    if ((getenv("VT_CUDA") || getenv("VT_CONFIG")) && self != NULL && self[0] != '\0')
        setenv("CUDA_INJECTION64_PATH", self, false);
}

void vt_cupti_name_device(int device, const char *name)
{
    timeline_name_device((uint32_t)device, name);
}

void vt_cupti_name_stream(void *stream, const char *name)
{
    int saved_errno = errno;
    uint32_t id;
    if (recorder == getpid() && cupti.GetStreamIdEx(NULL, stream, false, &id) == CUPTI_OK)
        timeline_name_stream(id, name);
    errno = saved_errno;
}
