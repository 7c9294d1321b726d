/* Preloaded into MPICH's ranks by the tests. MPICH spins while it waits, so with more ranks than
 * cores every message costs a time slice. This gives the core away when a poll found nothing. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>

#define IDLE_POLLS_PER_YIELD 8

typedef unsigned progress_function(void *worker);

/* By name, since RTLD_NEXT does not see a library that Python loaded. */
static progress_function *find_real_progress(void)
{
    void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    return (progress_function *)dlsym(library ? library : RTLD_NEXT, "ucp_worker_progress");
}

unsigned ucp_worker_progress(void *worker)
{
    static progress_function *_Atomic real;
    static _Thread_local unsigned idle_polls;
    if (!real)
        real = find_real_progress();
    unsigned events = real(worker);
    if (events == 0 && ++idle_polls % IDLE_POLLS_PER_YIELD == 0)
        sched_yield();
    return events;
}
