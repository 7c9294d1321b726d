/* Runs two functions on two threads, in a chosen order or in none: with OpenMP if it is compiled
 * with that, else with plain threads. */
#ifndef PAIRS_H
#define PAIRS_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef _OPENMP
int omp_get_thread_num(void);
#endif

static void (*first)(void), (*second)(void);
static atomic_int first_thread, first_is_done;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void *run_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static void on_two_threads(void (*on_main)(void), void (*on_other)(void))
{
    first_thread = first_is_done = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    run_function(omp_get_thread_num() == 0 ? on_main : on_other);
#else
    pthread_t other;
    pthread_create(&other, NULL, run_function, on_other);
    on_main();
    pthread_join(other, NULL);
#endif
}

static void first_and_flag(void)
{
    first_thread = (int)syscall(SYS_gettid);
    first();
    first_is_done = 1;
}

static int sleeps(int thread)
{
    char path[64];
    int call = -1;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    FILE *file = fopen(path, "r");
    int is_read = file && fscanf(file, "%d", &call) == 1;
    if (file)
        fclose(file);
    return is_read && call == SYS_clock_nanosleep;
}

/* It stands for a thread that happens to be slow, in a way that no load on the machine upsets. */
static void second_but_late(void)
{
    while (!first_is_done && !sleeps(first_thread))
        usleep(1000);
    second();
}

static void by_nothing(void)
{
    on_two_threads(first_and_flag, second_but_late);
}

static void flag_and_second(void)
{
    while (!first_is_done)
        sched_yield();
    second();
}

static void by_flag(void)
{
    on_two_threads(first_and_flag, flag_and_second);
}

static void meet(void)
{
#ifdef _OPENMP
#pragma omp barrier
#else
    pthread_barrier_wait(&barrier);
#endif
}

static void first_and_barrier(void)
{
    first();
    meet();
}

static void barrier_and_second(void)
{
    meet();
    second();
}

static void by_barrier(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    on_two_threads(first_and_barrier, barrier_and_second);
    pthread_barrier_destroy(&barrier);
}

static void first_in_mutex(void)
{
    pthread_mutex_lock(&mutex);
    meet();
    first();
    pthread_mutex_unlock(&mutex);
}

static void second_in_mutex(void)
{
    meet();
    pthread_mutex_lock(&mutex);
    second();
    pthread_mutex_unlock(&mutex);
}

static void by_mutex(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    on_two_threads(first_in_mutex, second_in_mutex);
    pthread_barrier_destroy(&barrier);
}

static void idle(void)
{
}

static void by_join(void)
{
    on_two_threads(first, idle);
    on_two_threads(idle, second);
}

/* Either thread may run either task. */
static void by_task(void)
{
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task depend(out : first_is_done)
        first();
#pragma omp task depend(in : first_is_done)
        second();
    }
#else
    by_join();
#endif
}

#endif
