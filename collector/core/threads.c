/* Gives each thread a stream. That of a thread that has ended goes to the next new one, so memory
 * follows the number of threads alive at once. */
#include "collector/core/events/counters.h"
#include "collector/core/events/filter.h"
#include "collector/core/events/record.h"
#include "collector/core/interpose/trampoline.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "util/map.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

VT_THREAD_LOCAL struct vt_thread *vt_current_thread;

static VT_THREAD_LOCAL bool refused;
static struct vt_map idle;   /* by the id of the stream */
static struct vt_map in_use; /* by the kernel's id of the thread */
static pthread_key_t exit_key;

static void at_thread_exit(void *value)
{
    struct vt_thread *thread = value;
    vt_trampoline_end_thread();
    VT_SOURCES_CALL(end_thread, thread)
    thread->next_site = 0;
    vt_filter_settle(thread);
    vt_reserve(thread);
    vt_counters_end_thread(thread);
    vt_current_thread = NULL;
    vt_lock();
    vt_map_put(&idle, thread->stream.id, thread);
    vt_map_remove(&in_use, (uint64_t)gettid());
    vt_unlock();
}

static void create_exit_key(void)
{
    pthread_key_create(&exit_key, at_thread_exit);
}

static bool is_free(uint32_t id)
{
    return vt_map_find(&idle, id) != NULL || !vt_stream_exists(id);
}

static struct vt_thread *take_thread(uint32_t id)
{
    struct vt_thread *thread = vt_map_remove(&idle, id);
    if (thread != NULL || (thread = calloc(1, sizeof *thread)) == NULL)
        return thread;
    thread->stream.id = id;
    if (vt_stream_add(&thread->stream))
        return thread;
    free(thread);
    return NULL;
}

/* With vt_lock() held. */
static void adopt_stream(uint32_t id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    struct vt_thread *thread = take_thread(id);
    if (thread != NULL) {
        pthread_setspecific(exit_key, thread);
        vt_map_put(&in_use, (uint64_t)gettid(), thread);
        VT_DEFINE(STF_THREAD, NULL, id, gettid());
    }
    refused = thread == NULL;
    vt_current_thread = thread;
    if (thread != NULL)
        vt_counters_begin_thread(thread);
}

struct vt_thread *vt_thread_register(void)
{
    if (refused)
        return NULL;
    vt_lock();
    uint32_t id = 1;
    while (!is_free(id))
        id++;
    adopt_stream(id);
    vt_unlock();
    return vt_current_thread;
}

bool vt_thread_register_as(int index)
{
    vt_lock();
    bool available = is_free((uint32_t)index + 1);
    if (available)
        adopt_stream((uint32_t)index + 1);
    vt_unlock();
    return available;
}

bool vt_thread_is_registered(int tid)
{
    vt_lock();
    bool found = vt_map_find(&in_use, (uint64_t)tid) != NULL;
    vt_unlock();
    return found;
}
