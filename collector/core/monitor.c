#include "collector/core/monitor.h"

#include "util/array.h"
#include "util/clock.h"
#include "util/inexact.h"
#include "util/log.h"

#include <assert.h>
#include <link.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_SLEEP_SECONDS = 3600,
    STACK_SIZE = 4 << 20
};

struct task {
    void (*run)(void);
    double period, due;
};

static VT_ARRAY(struct task) tasks;
static struct task *running;

static pthread_t thread;
static pid_t owner; /* a forked child has no monitor */
static sem_t end;

void vt_monitor_add(void (*task)(void), double seconds)
{
    assert(owner == 0);
    if (!VT_ARRAY_PUSH(&tasks, (struct task){task, seconds, vt_clock_seconds() + seconds}))
        vt_log_warn("out of memory, so some periodic work is not done in this process");
}

void vt_monitor_set_pause(double seconds)
{
    running->period = seconds;
}

/* False if the monitor is to end. */
static bool sleep_until(double time)
{
    double whole = floor(time);
    struct timespec deadline = {(time_t)whole, (long)((time - whole) * 1e9)};
    return sem_clockwait(&end, CLOCK_MONOTONIC, &deadline) != 0;
}

static void *run_tasks(void *unused)
{
    VT_HIDE_INEXACT();
    double next;
    do {
        next = vt_clock_seconds() + LONGEST_SLEEP_SECONDS;
        for (struct task *task = tasks.items; task < tasks.items + tasks.count; task++) {
            if (vt_clock_seconds() >= task->due) {
                running = task;
                task->run();
                task->due = vt_clock_seconds() + task->period;
            }
            next = fmin(next, task->due);
        }
    } while (sleep_until(next));
    return unused;
}

static int add_thread_local_size(struct dl_phdr_info *module, size_t info_size, void *sum)
{
    (void)info_size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)sum += module->dlpi_phdr[i].p_memsz + 2 * module->dlpi_phdr[i].p_align;
    }
    return 0;
}

/* The C library takes the program's thread-local variables out of a thread's stack, and would leave
 * only a page beside large ones, such as Fortran's threadprivate arrays. */
int vt_start_own_thread(pthread_t *started, void *(*run)(void *unused))
{
    size_t stack_size = STACK_SIZE;
    dl_iterate_phdr(add_thread_local_size, &stack_size);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    pthread_sigmask(SIG_SETMASK, NULL, &before);
    if (!sigismember(&before, SIGBUS))
        sigdelset(&blocked, SIGBUS); /* see vt_live_file_rescue() */
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    int error = pthread_create(started, &attributes, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error == 0)
        pthread_setname_np(*started, "veritrace");
    return error;
}

void vt_monitor_start(void)
{
    if (tasks.count == 0 || owner != 0)
        return;
    sem_init(&end, 0, 0);
    int error = vt_start_own_thread(&thread, run_tasks);
    if (error != 0) {
        vt_log_warn("cannot start a thread: %s; this process does not answer veritrace status, and "
                    "USAGE, OS counters, SAMPLE, STOPFILE-NAME and DEADLOCK-TIMEOUT do not work",
                    strerror(error));
        return;
    }
    owner = getpid();
}

void vt_monitor_stop(void)
{
    if (owner != getpid())
        return;
    sem_post(&end);
    pthread_join(thread, NULL);
    owner = 0;
}
