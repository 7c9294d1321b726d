/* USAGE: what the process takes of its machine, through the run. The monitor thread looks ever less
 * often, so that a long run has few records. The thread opens no file, since that would take a
 * descriptor that the program is about to get. */
#include "collector/core/monitor.h"
#include "collector/core/source.h"
#include "collector/core/streams/definitions.h"
#include "config/config.h"
#include "stf/format.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/own_stack.h"
#include "util/process_state.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    SHORTEST_PAUSE_NS = 25000000,
    LONGEST_PAUSE_NS = 500000000,
    PAUSES_PER_AGE =
        64, /* a pause is this part of the time so far, and so is a gap between records */
    THREAD_LOOKS_PER_AGE = 8, /* to list the threads costs most */
    LONGEST_GAP_S = 5,
    NOTABLE_GROWTH = 32, /* a new peak of memory, by this part, is written at once */
    IDLE_THREAD_NS = 10000000,
    MOST_THREADS = 1024,
    MOST_CPUS = 8192
};

/* A file of /proc. The program may close its descriptor, and get that number for another. */
struct proc_file {
    int descriptor;
    struct stat status;
};

/* What was last written of a thread. */
struct known_thread {
    pid_t tid;
    bool alive;
    int64_t cpu_ns;
};

static _Atomic pid_t watched_process;
static pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER; /* guards all that follows */
static pid_t first_thread, own_thread;
static struct proc_file memory_file, schedule_file, thread_folder;
static int64_t start_ns, written_ns, written_peak, listed_ns;
static struct known_thread threads[MOST_THREADS];
static size_t thread_count;

static struct proc_file open_file(const char *path)
{
    struct proc_file file = {vt_descriptor_set_aside(open(path, O_RDONLY | O_CLOEXEC)), {0}};
    fstat(file.descriptor, &file.status);
    return file;
}

static bool is_still_ours(const struct proc_file *file)
{
    return vt_descriptor_is_on(file->descriptor, &file->status);
}

static void close_file(const struct proc_file *file)
{
    if (is_still_ours(file))
        close(file->descriptor);
}

/* The file's first three numbers; zeros if it cannot be read. */
static void read_numbers(const struct proc_file *file, int64_t numbers[3])
{
    char text[128];
    ssize_t size = is_still_ours(file) ? pread(file->descriptor, text, sizeof text - 1, 0) : 0;
    text[MAX(size, 0)] = '\0';
    char *next = text;
    for (int i = 0; i < 3; i++)
        numbers[i] = strtoll(next, &next, 10);
}

/* "0-3,8". */
static void describe_affinity(pid_t tid, char *text, size_t size)
{
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
    size_t used = 0;
    int left = sched_getaffinity(tid, sizeof cpus, cpus) == 0 ? CPU_COUNT_S(sizeof cpus, cpus) : 0;
    text[0] = '\0';
    for (int cpu = 0; left > 0 && used < size; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof cpus, cpus))
            continue;
        int first = cpu;
        while (CPU_ISSET_S(cpu + 1, sizeof cpus, cpus))
            cpu++;
        left -= cpu - first + 1;
        used += (size_t)snprintf(text + used, size - used, "%s%d", used > 0 ? "," : "", first);
        if (cpu > first && used < size)
            used += (size_t)snprintf(text + used, size - used, "-%d", cpu);
    }
    if (used >= size)
        text[0] = '\0';
}

/* A thread is written again when its CPU time has grown by half. */
static void write_thread(pid_t tid, int64_t ticks, bool is_last)
{
    struct known_thread *known = threads;
    while (known < threads + thread_count && known->tid != tid)
        known++;
    if (known == threads + MOST_THREADS)
        return;
    if (known == threads + thread_count)
        threads[thread_count++] = (struct known_thread){.tid = tid};
    known->alive = true;
    int64_t cpu_ns = vt_thread_cpu_ns(tid);
    bool has_grown = cpu_ns > known->cpu_ns + (is_last ? 0 : known->cpu_ns / 2);
    if (!has_grown || (cpu_ns < IDLE_THREAD_NS && tid != first_thread))
        return;
    known->cpu_ns = cpu_ns;
    char affinity[STF_MAX_TEXT];
    describe_affinity(tid, affinity, sizeof affinity);
    VT_DEFINE(STF_THREAD_USAGE, affinity, tid, ticks, cpu_ns, tid == first_thread);
}

static void write_threads(int64_t ticks, bool is_last)
{
    if (!is_still_ours(&thread_folder) || lseek(thread_folder.descriptor, 0, SEEK_SET) != 0)
        return;
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size;
         (size = getdents64(thread_folder.descriptor, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (tid > 0 && tid != own_thread)
                write_thread(tid, ticks, is_last);
            at += entry->d_reclen;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < thread_count; i++) {
        if (threads[i].alive)
            threads[kept++] = (struct known_thread){threads[i].tid, false, threads[i].cpu_ns};
    }
    thread_count = kept;
}

static int64_t nanoseconds_of(struct timeval time)
{
    return time.tv_sec * (int64_t)1000000000 + time.tv_usec * 1000;
}

enum occasion {
    FIRST_LOOK,
    LATER_LOOK,
    LAST_LOOK
};

static void look(enum occasion occasion)
{
    enum {
        RESIDENT_PAGES = 1, /* the columns of statm, */
        SHARED_PAGES = 2,
        QUEUED_NS = 1 /* and of schedstat */
    };
    int64_t now = vt_clock_ns(CLOCK_MONOTONIC);
    int64_t memory[3];
    read_numbers(&memory_file, memory);
    int64_t gap = MIN((written_ns - start_ns) / PAUSES_PER_AGE, LONGEST_GAP_S * 1000000000LL);
    if (occasion == LATER_LOOK && now - written_ns < gap &&
        memory[RESIDENT_PAGES] <= written_peak + written_peak / NOTABLE_GROWTH)
        return;
    written_ns = now;
    written_peak = MAX(written_peak, memory[RESIDENT_PAGES]);
    int64_t schedule[3];
    read_numbers(&schedule_file, schedule);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    int64_t ticks = (int64_t)vt_clock_sample().ticks;
    int64_t page = getpagesize();
    VT_DEFINE(STF_USAGE, NULL, ticks,
              nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime), usage.ru_nivcsw,
              schedule[QUEUED_NS], memory[RESIDENT_PAGES] * page, memory[SHARED_PAGES] * page);
    if (occasion == LATER_LOOK && now - listed_ns < (now - start_ns) / THREAD_LOOKS_PER_AGE)
        return;
    listed_ns = now;
    write_threads(ticks, occasion == LAST_LOOK);
}

static void look_again(void)
{
    pthread_mutex_lock(&busy);
    own_thread = gettid();
    if (watched_process != 0)
        look(LATER_LOOK);
    pthread_mutex_unlock(&busy);
    int64_t pause = (vt_clock_ns(CLOCK_MONOTONIC) - start_ns) / PAUSES_PER_AGE;
    vt_monitor_set_pause(1e-9 * (double)MIN(MAX(pause, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS));
}

static void look_first(void *unused)
{
    (void)unused;
    memory_file = open_file("/proc/thread-self/statm");
    schedule_file = open_file("/proc/thread-self/schedstat");
    thread_folder = open_file("/proc/self/task");
    look(FIRST_LOOK);
}

static void look_last(void *unused)
{
    (void)unused;
    look(LAST_LOOK);
    close_file(&memory_file);
    close_file(&schedule_file);
    close_file(&thread_folder);
}

static void resume(void)
{
    if (!vt_config()->usage)
        return;
    watched_process = getpid();
    first_thread = gettid();
    vt_on_own_stack(look_first, NULL);
}

static void start(const struct vt_process *process)
{
    (void)process;
    start_ns = vt_clock_ns(CLOCK_MONOTONIC);
    resume();
    if (watched_process != 0)
        vt_monitor_add(look_again, SHORTEST_PAUSE_NS * 1e-9);
}

/* If the monitor is looking just now, its record is the last. */
static void stop(enum stf_ending how)
{
    (void)how;
    if (watched_process != getpid())
        return;
    watched_process = 0;
    if (pthread_mutex_trylock(&busy) != 0)
        return;
    vt_on_own_stack(look_last, NULL);
    pthread_mutex_unlock(&busy);
}

const struct vt_source vt_usage_source = {.start = start, .stop = stop, .resume = resume};
