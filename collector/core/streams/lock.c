#include "collector/core/streams/lock.h"

#include "util/inexact.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;
static int saved_errno;
static int saved_cancel_state;
static struct vt_inexact saved_inexact;

static void enter(void)
{
    if (depth++ == 0) {
        saved_errno = errno;
        saved_inexact = vt_inexact_hide();
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state);
    }
}

void vt_lock(void)
{
    pthread_mutex_lock(&mutex);
    enter();
}

bool vt_lock_briefly(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    if (pthread_mutex_timedlock(&mutex, &deadline) != 0)
        return false;
    enter();
    return true;
}

bool vt_lock_is_held(void)
{
    return depth > 0;
}

void vt_unlock(void)
{
    assert(depth > 0);
    if (--depth == 0) {
        pthread_setcancelstate(saved_cancel_state, NULL);
        vt_inexact_restore(&saved_inexact);
        errno = saved_errno;
    }
    pthread_mutex_unlock(&mutex);
}

void vt_lock_reset(void)
{
    mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    depth = 0;
    vt_inexact_restore(&saved_inexact);
    pthread_setcancelstate(saved_cancel_state, NULL);
}
