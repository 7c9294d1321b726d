#include "util/loader.h"

#include "util/compiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

/* glibc keeps the error in a thread-local pointer. That lies at the same distance from `landmark`
 * in every thread, as both are in the static block. */
static VT_THREAD_LOCAL char landmark;
static _Atomic intptr_t distance; /* 0 if there is no such pointer */
static _Atomic bool is_measured;

/* Before 2.34 the pointer is the value of a pthread key: the one without which an error is gone. */
static _Atomic int key = -1;

static void find_key(void)
{
    for (int each = 0; each < PTHREAD_KEYS_MAX && key < 0; each++) {
        void *value = pthread_getspecific((pthread_key_t)each);
        if (value == NULL || dlvsym(RTLD_DEFAULT, "dlerror", "NO_SUCH_VERSION") != NULL)
            continue;
        pthread_setspecific((pthread_key_t)each, NULL);
        if (dlerror() == NULL)
            key = each;
        pthread_setspecific((pthread_key_t)each, value);
    }
    dlerror();
}

/* At load time, since to look for the pointer clears it. */
static __attribute__((constructor)) void measure(void)
{
    if (is_measured)
        return;
    int saved_errno = errno;
    void *result = dlvsym(RTLD_DEFAULT, "__libc_dlerror_result", "GLIBC_PRIVATE");
    if (result != NULL)
        distance = (intptr_t)result - (intptr_t)&landmark;
    else
        find_key();
    is_measured = true;
    errno = saved_errno;
}

/* Returns what the pointer held. */
static void *replace_result(void *result)
{
    measure();
    if (key >= 0) {
        void *held = pthread_getspecific((pthread_key_t)key);
        pthread_setspecific((pthread_key_t)key, result);
        return held;
    }
    if (distance == 0)
        return NULL;
    void *volatile *place = (void *volatile *)((intptr_t)&landmark + distance);
    void *held = *place;
    *place = result;
    return held;
}

struct vt_dlerror vt_dlerror_hide(void)
{
    return (struct vt_dlerror){replace_result(NULL), errno};
}

void vt_dlerror_restore(const struct vt_dlerror *kept)
{
    while (dlerror() != NULL) /* the call after an error frees its text */
        continue;
    void *own = replace_result(kept->result);
    if (own != NULL) /* glibc before 2.34 would free it as the thread ends */
        free(own);
    errno = kept->saved_errno;
}

/* A sanitizer's run time calls dlsym() before it is ready to check anything. */
__attribute__((no_sanitize("address", "thread", "undefined"))) vt_dlsym *vt_libc_dlsym(void)
{
    static vt_dlsym *volatile found;
    if (found == NULL)
        found = (vt_dlsym *)dlvsym(RTLD_DEFAULT, "dlsym", FIRST_GLIBC);
    return found;
}
