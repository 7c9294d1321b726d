#include "checker/facts/threads/threads.h"

#include "checker/facts/threads/thread_starts.h"
#include "collector/core/interpose/imports.h"
#include "util/compiler.h"
#include "util/map.h"
#include "util/modules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma weak veritrace_thread_starts

/* In seconds of CPU time: twice and more what these take, so that polling never passes for work. */
#define COST_OF_POLL 5e-6
#define COST_OF_REQUEST 0.5e-6
#define COST_OF_SLEEP 200e-6
#define COST_OF_PREEMPTION 20e-6

#define SHORTEST_SAMPLE 0.05 /* seconds */

static VT_THREAD_LOCAL bool was_alone;
static struct vt_map of_mpi;
static void (*_Atomic follower)(void);
static void (*_Atomic delayer)(const void *function);

static bool list_threads(struct vt_map *threads)
{
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return false;
    bool complete = true;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            complete &= vt_map_put_number(threads, strtoull(entry->d_name, NULL, 10), 1);
    }
    closedir(folder);
    return complete;
}

void checker_threads_before_init(void)
{
    int saved = errno;
    struct vt_map threads = {0};
    was_alone = list_threads(&threads) && threads.count == 1;
    vt_map_clear(&threads);
    if (&veritrace_thread_starts)
        veritrace_thread_starts.by_mpi(true);
    errno = saved;
}

/* A thread that was alone has started all the others, also those that we did not see start. */
void checker_threads_after_init(void)
{
    int saved = errno;
    if (&veritrace_thread_starts)
        veritrace_thread_starts.by_mpi(false);
    if (was_alone) {
        list_threads(&of_mpi);
        vt_map_remove(&of_mpi, (uint64_t)gettid());
    }
    errno = saved;
}

static bool read_file(uint64_t thread, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", (int)thread, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static enum checker_thread_state state_of(uint64_t thread, const struct vt_map *threads,
                                          const void *lock)
{
    char text[256];
    if (!read_file(thread, "syscall", text, sizeof text))
        return CHECKER_THREAD_UNKNOWN;
    if (text[0] == 'r' || text[0] == '-') /* "running", or -1 for a page fault */
        return CHECKER_THREAD_RUNNING;
    uint64_t words[5]; /* the call's number; then address, operation, value, time limit */
    char *next = text;
    for (size_t i = 0; i < VT_COUNT_OF(words); i++)
        words[i] = strtoull(next, &next, 0);
    if (words[0] == SYS_nanosleep || words[0] == SYS_clock_nanosleep)
        return CHECKER_THREAD_TIMED;
    uint64_t operation = words[2] & (uint32_t)FUTEX_CMD_MASK;
    if (words[0] != SYS_futex || (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET))
        return CHECKER_THREAD_IN_KERNEL;
    if (words[4] != 0)
        return CHECKER_THREAD_TIMED;
    if (words[1] == (uintptr_t)lock)
        return CHECKER_THREAD_RUNNING;
    /* pthread_join() waits on a shared futex, for as long as that holds the other thread's id. */
    return (words[2] & FUTEX_PRIVATE_FLAG) != 0 || vt_map_find(threads, (uint32_t)words[3])
               ? CHECKER_THREAD_PARKED
               : CHECKER_THREAD_IN_KERNEL;
}

/* The file holds the time on a CPU in ns, the time in a run queue, and the number of turns. */
static bool add_usage(struct checker_threads *survey, uint64_t thread)
{
    char text[128];
    if (!read_file(thread, "schedstat", text, sizeof text))
        return false;
    uint64_t nanoseconds = strtoull(text, NULL, 10);
    survey->cpu_seconds += (double)nanoseconds * 1e-9;
    survey->wakeups += vt_hash_text(thread, text);
    return nanoseconds > 0;
}

static bool has_timer(void)
{
    static const int kinds[] = {ITIMER_REAL, ITIMER_VIRTUAL};
    struct itimerval timer;
    for (size_t i = 0; i < VT_COUNT_OF(kinds); i++) {
        if (getitimer(kinds[i], &timer) == 0 && timerisset(&timer.it_value))
            return true;
    }
    char first = '\0';
    int list = open("/proc/self/timers", O_RDONLY | O_CLOEXEC); /* those of timer_create() */
    if (list < 0)
        return false;
    bool has_entry = read(list, &first, 1) == 1;
    close(list);
    return has_entry;
}

static bool awaits_child(void)
{
    struct sigaction action;
    siginfo_t child;
    return sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
           action.sa_handler != SIG_IGN &&
           waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Threads of the checker and of the collector never act for the program. */
static bool is_ours(const void *function)
{
    const char *module = function ? vt_module_at(function).name : NULL;
    return module && (module == vt_module_at(&of_mpi).name ||
                      strstr(basename(module), "libVTcore.so") != NULL);
}

static struct checker_thread_start start_of(int thread)
{
    return &veritrace_thread_starts ? veritrace_thread_starts.find(thread)
                                    : (struct checker_thread_start){0};
}

/* MPI may also start threads long after MPI_Init, as for its first window. */
bool checker_thread_is_programs(int thread)
{
    struct checker_thread_start start = start_of(thread);
    const char *module = start.function ? vt_module_at(start.function).name : NULL;
    return !vt_map_find(&of_mpi, (uint64_t)thread) && !start.by_mpi && !is_ours(start.function) &&
           !(module && vt_image_is_of_mpi(&(struct vt_image){.name = basename(module)}));
}

int checker_threads_visit(void (*visit)(int thread))
{
    int saved = errno;
    int count = 0;
    struct vt_map threads = {0};
    list_threads(&threads);
    for (size_t i = 0; i < threads.capacity; i++) {
        int id = (int)threads.entries[i].key;
        if (threads.entries[i].number == 0 || !checker_thread_is_programs(id))
            continue;
        count++;
        if (visit)
            visit(id);
    }
    vt_map_clear(&threads);
    errno = saved;
    return count;
}

bool checker_threads_are_several(void)
{
    return !&veritrace_thread_starts || *veritrace_thread_starts.has_started_any;
}

static void note_start(void)
{
    if (!checker_thread_is_programs(gettid()))
        return;
    const void *function = start_of(gettid()).function;
    if (delayer && function)
        delayer(function);
    void (*started)(void) = follower;
    if (started)
        started();
}

static void listen_for_starts(void)
{
    if (&veritrace_thread_starts)
        *veritrace_thread_starts.on_start = follower || delayer ? note_start : NULL;
}

void checker_threads_follow(void (*started)(void))
{
    follower = started;
    listen_for_starts();
}

void checker_threads_delay(void (*delay)(const void *function))
{
    delayer = delay;
    listen_for_starts();
}

bool checker_thread_is_of_openmp(int thread)
{
    const void *function = start_of(thread).function;
    return function && checker_is_openmp_runtime(vt_module_at(function).name);
}

bool checker_is_openmp_runtime(const char *module)
{
    static const char *const names[] = {"libgomp", "libomp.", "libomp-", "libiomp", "libnvomp"};
    for (size_t i = 0; module && i < VT_COUNT_OF(names); i++) {
        if (strncmp(basename(module), names[i], strlen(names[i])) == 0)
            return true;
    }
    return false;
}

static void add_named(struct checker_threads *survey, struct checker_thread thread)
{
    if (survey->named_count == CHECKER_MOST_THREADS_NAMED)
        return;
    read_file((uint64_t)thread.id, "comm", thread.name, sizeof thread.name);
    thread.name[strcspn(thread.name, "\n")] = '\0';
    survey->named[survey->named_count++] = thread;
}

struct checker_threads checker_threads_survey(bool (*is_waiting)(int thread), const void *lock)
{
    int saved = errno;
    struct vt_map threads = {0};
    struct checker_threads survey = {.parked = list_threads(&threads)};
    bool signal_is_due = has_timer() || awaits_child();
    for (size_t i = 0; i < threads.capacity; i++) {
        uint64_t id = threads.entries[i].key;
        if (threads.entries[i].number == 0 || vt_map_find(&of_mpi, id) || is_waiting((int)id))
            continue;
        struct checker_thread_start start = start_of((int)id);
        if (start.by_mpi || is_ours(start.function))
            continue;
        enum checker_thread_state state = state_of(id, &threads, lock);
        if (!add_usage(&survey, id) && state == CHECKER_THREAD_PARKED)
            state = CHECKER_THREAD_UNKNOWN;
        if (signal_is_due && state == CHECKER_THREAD_PARKED)
            state = CHECKER_THREAD_WAKEABLE;
        if (state == CHECKER_THREAD_PARKED)
            continue;
        survey.parked = false;
        add_named(&survey, (struct checker_thread){(int)id, state, .function = start.function});
    }
    vt_map_clear(&threads);
    errno = saved;
    return survey;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

bool checker_polls_show_work(struct checker_polls *polls, bool whole_process, double now)
{
    struct rusage usage;
    if (now - polls->since < SHORTEST_SAMPLE ||
        getrusage(whole_process ? RUSAGE_SELF : RUSAGE_THREAD, &usage) != 0)
        return false;
    double cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    double of_polling = (double)polls->calls * COST_OF_POLL +
                        (double)polls->requests * COST_OF_REQUEST +
                        (double)(usage.ru_nvcsw - polls->sleeps) * COST_OF_SLEEP +
                        (double)(usage.ru_nivcsw - polls->preemptions) * COST_OF_PREEMPTION;
    bool has_worked = polls->since > 0 && cpu_seconds - polls->cpu_seconds > of_polling;
    *polls = (struct checker_polls){0, 0, now, cpu_seconds, usage.ru_nvcsw, usage.ru_nivcsw};
    return has_worked;
}
