/* Gives each thread a stream. That of a thread that has ended goes to the next new one, so memory
 * follows the number of threads alive at once. */
#include "collector/definitions.h"
#include "collector/filter/filter.h"
#include "collector/record.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

VT_THREAD_LOCAL struct vt_thread *vt_current_thread;

static VT_THREAD_LOCAL bool refused;
static struct vt_thread *idle;
static pthread_key_t exit_key;

static void at_thread_exit(void *value)
{
    struct vt_thread *thread = value;
    vt_filter_settle(thread);
    vt_reserve(thread);
    vt_current_thread = NULL;
    vt_lock();
    thread->next_idle = idle;
    idle = thread;
    vt_unlock();
}

static void create_exit_key(void)
{
    pthread_key_create(&exit_key, at_thread_exit);
}

static struct vt_thread *take_thread(void)
{
    struct vt_thread *thread = idle;
    if (thread != NULL) {
        idle = thread->next_idle;
        return thread;
    }
    thread = calloc(1, sizeof *thread);
    if (thread != NULL && vt_stream_add(&thread->stream))
        return thread;
    free(thread);
    return NULL;
}

struct vt_thread *vt_thread_register(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (refused)
        return NULL;
    vt_lock();
    pthread_once(&once, create_exit_key);
    struct vt_thread *thread = take_thread();
    if (thread != NULL) {
        pthread_setspecific(exit_key, thread);
        VT_DEFINE(STF_THREAD, NULL, thread->stream.id, gettid());
    }
    vt_unlock();
    refused = thread == NULL;
    return vt_current_thread = thread;
}
