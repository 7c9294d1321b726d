#include "collector/core/monitor.h"

#include "util/clock.h"
#include "util/inexact.h"
#include "util/log.h"

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_TASKS = 8,
    LONGEST_SLEEP_SECONDS = 3600
};

static struct task {
    void (*run)(void);
    double period, due;
} tasks[MOST_TASKS];
static size_t task_count;
static struct task *running;

static pthread_t thread;
static pid_t owner; /* a forked child has no monitor */
static sem_t end;

void vt_monitor_add(void (*task)(void), double seconds)
{
    if (task_count < MOST_TASKS)
        tasks[task_count++] = (struct task){task, seconds, vt_clock_seconds() + seconds};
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
        for (struct task *task = tasks; task < tasks + task_count; task++) {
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

int vt_start_own_thread(pthread_t *started, void *(*run)(void *unused))
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* see vt_live_file_rescue() */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(started, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        pthread_setname_np(*started, "veritrace");
    return error;
}

void vt_monitor_start(void)
{
    if (task_count == 0 || owner != 0)
        return;
    sem_init(&end, 0, 0);
    int error = vt_start_own_thread(&thread, run_tasks);
    if (error != 0) {
        vt_log_warn("cannot start a thread: %s; OS counters, USAGE, SAMPLE, STOPFILE-NAME and "
                    "DEADLOCK-TIMEOUT do "
                    "not work in this process",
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
