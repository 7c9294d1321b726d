/* The span in which the API works, control over recording, and the numbers of threads. */
#include "collector/api/api.h"
#include "collector/core/events/control.h"
#include "collector/core/events/record.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/timesync.h"
#include "config/config.h"
#include "util/loader.h"
#include "util/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct vt_api_process vt_api_process;

static VT_Callback_t finalize_callback;

/* 1 + the index of a thread that has no recorder, as under the checker. */
static VT_THREAD_LOCAL int unrecorded_number;

static void load_plugin(const char *name, size_t length)
{
    VT_KEEP_DLERROR();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)length, name);
    if (dlopen(path, RTLD_NOW | RTLD_LOCAL) != NULL)
        return;
    const char *cause = dlerror();
    if (vt_api_process.rank == 0 || vt_config()->verbose >= 2)
        vt_log_warn("cannot load the PLUGIN %s: %s; the job runs without it", path, cause);
}

static void load_plugins(void)
{
    const vt_word_lists *lines = &vt_config()->plugins;
    for (size_t line = 0; line < lines->count; line++) {
        for (size_t word = 0; word < lines->items[line].count; word++) {
            const char *name = lines->items[line].words[word];
            for (; *(name += strspn(name, ",")) != '\0'; name += strcspn(name, ","))
                load_plugin(name, strcspn(name, ","));
        }
    }
}

/* With sessions, MPI can start several times. */
void vt_api_start(int rank, int world_size)
{
    vt_lock();
    bool is_first = vt_api_process.world_size == 0;
    if (is_first) {
        vt_api_process.rank = rank;
        vt_api_process.world_size = world_size;
        unrecorded_number = 1;
        vt_api_define_configured_groups();
        if (!vt_config()->enter_usercode)
            vt_define_property("user-code", "off");
    }
    vt_api_process.mpi_running = true;
    __atomic_store_n(&vt_api_process.running, true, __ATOMIC_RELEASE);
    vt_unlock();
    int saved_errno = errno;
    if (is_first)
        load_plugins();
    errno = saved_errno;
}

void vt_api_run_finalize_callback(void)
{
    VT_Callback_t callback = __atomic_exchange_n(&finalize_callback, NULL, __ATOMIC_ACQ_REL);
    if (callback != NULL)
        callback();
}

void vt_api_stop(void)
{
    vt_api_process.mpi_running = false;
    __atomic_store_n(&vt_api_process.running, false, __ATOMIC_RELEASE);
}

static void end_thread(struct vt_thread *thread)
{
    (void)thread;
    vt_api_close_scopes();
    vt_api_close_regions();
}

const struct vt_source vt_api_source = {.end_thread = end_thread};

int vt_api_finalize(void)
{
    if (!vt_api_is_running())
        return vt_api_process.world_size > 0 ? VT_OK : VT_ERR_NOTINITIALIZED;
    vt_api_run_finalize_callback();
    vt_api_flush();
    __atomic_store_n(&vt_api_process.running, false, __ATOMIC_RELEASE);
    vt_trace_set_all_paused(true);
    return VT_OK;
}

int vt_api_set_finalize_callback(VT_Callback_t callback)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    __atomic_store_n(&finalize_callback, callback, __ATOMIC_RELEASE);
    return VT_OK;
}

int vt_api_rank(void)
{
    return vt_api_is_running() ? vt_api_process.rank : -VT_ERR_NOTINITIALIZED;
}

int vt_api_flush(void)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    struct vt_thread *thread = vt_current_thread;
    if (thread != NULL) {
        vt_reserve(thread);
        vt_stream_flush(&thread->stream);
    }
    return VT_OK;
}

int vt_api_timesync(void)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    vt_timesync(); /* a process without a trace has no clock to set, and that is no error */
    return VT_OK;
}

int vt_api_trace_state(void)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    return (int)(vt_thread() != NULL ? vt_trace_state() : VT_TRACE_DISABLED);
}

int vt_api_thread_index(void)
{
    static int last_number = 1;
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    const struct vt_thread *thread = vt_thread();
    if (thread != NULL)
        return (int)thread->stream.id - 1;
    if (unrecorded_number == 0)
        unrecorded_number = __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
    return unrecorded_number - 1;
}

int vt_api_register_thread(const char *name, bool prefixed, int index)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (index > VT_LAST_THREAD_INDEX)
        return VT_ERR_BADINDEX;
    if (index >= 0 && vt_current_thread == NULL && unrecorded_number == 0) {
        if (!vt_thread_register_as(index))
            return VT_ERR_BADINDEX;
        unrecorded_number = index + 1;
    }
    int own_index = vt_api_thread_index();
    if (index >= 0 && own_index != index)
        return VT_ERR_BADARG;
    if (name != NULL && vt_current_thread != NULL) {
        char full[STF_MAX_TEXT];
        snprintf(full, sizeof full, "Process %d:%s", vt_api_process.rank, name);
        VT_DEFINE(STF_THREAD, prefixed ? full : name, vt_current_thread->stream.id, gettid());
    }
    return VT_OK;
}
