#include "checker/engine/lock.h"

#include <pthread.h>
#include <stdlib.h>

VT_THREAD_LOCAL struct checker_holder checker_holder;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int contenders;

void checker_lock_mutex(void)
{
    if (pthread_mutex_trylock(&mutex) != 0) {
        contenders++;
        pthread_mutex_lock(&mutex);
        contenders--;
    }
    checker_holder.has_mutex = true;
}

void checker_unlock_fully(void)
{
    struct checker_holder holder = checker_holder;
    checker_holder = (struct checker_holder){0};
    if (holder.has_mutex)
        pthread_mutex_unlock(&mutex);
    if (holder.after_unlock)
        holder.after_unlock();
}

int checker_lock_contenders(void)
{
    return contenders;
}

const void *checker_lock_address(void)
{
    return &mutex;
}
