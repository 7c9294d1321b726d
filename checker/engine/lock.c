#include "checker/engine/lock.h"

#include "util/array.h"

#include <pthread.h>
#include <stdlib.h>

typedef VT_ARRAY(struct checker_report *) report_list;

VT_THREAD_LOCAL struct checker_holder checker_holder;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int contenders;
static report_list held_back; /* by the thread that has the lock */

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
    report_list reports = held_back;
    held_back = (report_list){0};
    if (checker_holder.has_mutex)
        pthread_mutex_unlock(&mutex);
    checker_holder = (struct checker_holder){0};
    for (size_t i = 0; i < reports.count; i++)
        checker_report_emit(reports.items[i]);
    free(reports.items);
}

void checker_report_on_unlock(struct checker_report *report)
{
    if (report && VT_ARRAY_PUSH(&held_back, report))
        checker_holder.has_reports = true;
}

int checker_lock_contenders(void)
{
    return contenders;
}

const void *checker_lock_address(void)
{
    return &mutex;
}
