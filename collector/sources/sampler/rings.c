#include "collector/sources/sampler/rings.h"

#include "collector/core/callpath/perf_stack.h"
#include "collector/sources/sampler/stacks.h"
#include "util/array.h"
#include "util/compiler.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Rings count as locked memory, which MPI may need too. */
    LARGEST_RING = 1 << 18,
    RING_HOLDS_NS = 1000000000,
    RING_OF_STACKS = 1 << 20,
    SMALLEST_RING_OF_STACKS = 1 << 17,
    SHARE_OF_STACKS = 4 /* together they take at most this part of what may be locked */
};

/* A sample has the address, then the time. A loss has an id, then the count. */
struct record {
    struct perf_event_header header;
    uint64_t fields[STACKS_LARGEST_RECORD / sizeof(uint64_t)];
};

enum {
    PLAIN_RECORD = sizeof(struct perf_event_header) + 2 * sizeof(uint64_t)
};

struct ring {
    struct perf_event_mmap_page *page; /* NULL if there is none */
    size_t size;                       /* of the data after that page */
};

struct sampled_thread {
    pid_t tid;
    bool alive;
    bool has_run, stacks_tried; /* one that never runs needs no ring of stacks */
    struct ring plain, stacks;
};

static VT_ARRAY(struct sampled_thread) threads;
static size_t bytes_of_stacks;
static char problem[256];

static void explain_refusal(int error)
{
    char level[16] = "";
    FILE *file = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
    if (file != NULL && fscanf(file, "%15s", level) != 1)
        level[0] = '\0';
    if (file != NULL)
        fclose(file);
    bool forbidden = error == EACCES || error == EPERM;
    if (forbidden && strtol(level, NULL, 10) > 2)
        snprintf(problem, sizeof problem,
                 "perf_event_open is forbidden, as kernel.perf_event_paranoid is %s; it must be 2 "
                 "or less",
                 level);
    else if (forbidden)
        snprintf(problem, sizeof problem,
                 "perf_event_open is forbidden (%s), probably by a container's seccomp profile or "
                 "a security module; kernel.perf_event_paranoid would allow it",
                 strerror(error));
    else
        snprintf(problem, sizeof problem, "perf_event_open failed: %s", strerror(error));
}

static int open_event(struct perf_event_attr *event, pid_t tid)
{
    return (int)syscall(SYS_perf_event_open, event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The largest that can be had, from `size` down. It closes the descriptor: the mapping keeps the
 * event. */
static struct ring map_ring(int descriptor, size_t size, size_t smallest)
{
    struct ring ring = {0};
    for (; size >= smallest && ring.page == NULL; size /= 2) {
        void *memory = mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED,
                            descriptor, 0);
        if (memory != MAP_FAILED)
            ring = (struct ring){memory, size};
    }
    int error = errno;
    close(descriptor);
    errno = error;
    return ring;
}

/* False if there is a problem to tell. */
static bool open_plain(struct sampled_thread *thread, int64_t period_ns)
{
    struct perf_event_attr event = vt_perf_clock_event(period_ns, 0);
    int descriptor = open_event(&event, thread->tid);
    if (descriptor < 0) {
        bool has_ended = errno == ESRCH;
        if (!has_ended)
            explain_refusal(errno);
        return has_ended;
    }
    size_t page = (size_t)getpagesize();
    size_t size = page;
    while (size < LARGEST_RING && size < RING_HOLDS_NS / (size_t)period_ns * PLAIN_RECORD)
        size *= 2;
    thread->plain = map_ring(descriptor, size, page);
    if (thread->plain.page == NULL)
        snprintf(problem, sizeof problem,
                 "cannot map a buffer for perf events: %s; raise ulimit -l or "
                 "kernel.perf_event_mlock_kb",
                 strerror(errno));
    return thread->plain.page != NULL;
}

/* Each ring takes at most a quarter of what is left, so that later threads get one too. */
static void open_stacks(struct sampled_thread *thread, int64_t period_ns)
{
    thread->stacks_tried = true;
    struct rlimit lockable = {0};
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    size_t allowed = lockable.rlim_cur / SHARE_OF_STACKS;
    size_t left = allowed - MIN(allowed, bytes_of_stacks);
    size_t size = RING_OF_STACKS;
    while (size > SMALLEST_RING_OF_STACKS && size > left / 4)
        size /= 2;
    struct perf_event_attr event =
        vt_perf_clock_event(period_ns * STACKS_PERIODS, STACKS_COPIED_BYTES);
    int descriptor = size <= left || bytes_of_stacks == 0 ? open_event(&event, thread->tid) : -1;
    if (descriptor >= 0)
        thread->stacks = map_ring(descriptor, size, SMALLEST_RING_OF_STACKS);
    bytes_of_stacks += thread->stacks.size;
}

static struct sampled_thread *find_thread(pid_t tid)
{
    for (size_t i = 0; i < threads.count; i++) {
        if (threads.items[i].tid == tid)
            return &threads.items[i];
    }
    return NULL;
}

const char *rings_follow_threads(int64_t period_ns, pid_t spared)
{
    DIR *folder = opendir("/proc/self/task");
    if (folder == NULL)
        return threads.count == 0 ? "cannot list the threads in /proc/self/task" : NULL;
    bool sound = true;
    for (size_t i = 0; i < threads.count; i++)
        threads.items[i].alive = false;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct sampled_thread *thread = find_thread(tid);
        if (thread == NULL && tid > 0 && tid != spared &&
            VT_ARRAY_PUSH(&threads, (struct sampled_thread){tid, .has_run = tid == gettid()})) {
            thread = &threads.items[threads.count - 1];
            sound &= open_plain(thread, period_ns);
        }
        if (thread == NULL)
            continue;
        thread->alive = true;
        if (thread->has_run && !thread->stacks_tried && thread->plain.page != NULL)
            open_stacks(thread, period_ns);
    }
    closedir(folder);
    return sound ? NULL : problem;
}

/* Copies the record at `*tail` and moves past it. NULL after the last one before `head`. */
static const struct record *next_record(const struct ring *ring, uint64_t *tail, uint64_t head)
{
    static struct record record;
    if (*tail >= head)
        return NULL;
    const char *data = (const char *)ring->page + getpagesize();
    size_t at = *tail % ring->size;
    memcpy(&record.header, data + at, sizeof record.header);
    size_t size = record.header.size;
    if (size < sizeof record.header || size > MIN(sizeof record, ring->size))
        return NULL;
    size_t before_end = MIN(size, ring->size - at);
    memcpy(&record, data + at, before_end);
    memcpy((char *)&record + before_end, data, size - before_end);
    *tail += size;
    return &record;
}

static uint64_t head_of(const struct ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static void free_up_to(const struct ring *ring, uint64_t tail)
{
    __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
}

static uint64_t drain_plain(struct sampled_thread *thread, void (*take)(struct ring_sample sample))
{
    uint64_t head = head_of(&thread->plain);
    uint64_t tail = thread->plain.page->data_tail;
    uint64_t lost = 0;
    thread->has_run |= tail < head;
    for (const struct record *record; (record = next_record(&thread->plain, &tail, head));) {
        if (record->header.type == PERF_RECORD_SAMPLE)
            take((struct ring_sample){(int64_t)record->fields[1], record->fields[0], thread->tid,
                                      0});
        else if (record->header.type == PERF_RECORD_LOST)
            lost += record->fields[1];
    }
    free_up_to(&thread->plain, head);
    return lost;
}

/* Paths only share out time, so one that is lost is not counted. */
static void drain_stacks(const struct sampled_thread *thread,
                         void (*take)(struct ring_sample sample))
{
    uint64_t head = head_of(&thread->stacks);
    uint64_t tail = thread->stacks.page->data_tail;
    for (const struct record *record; (record = next_record(&thread->stacks, &tail, head));) {
        free_up_to(&thread->stacks, tail);
        size_t count = (record->header.size - sizeof record->header) / sizeof *record->fields;
        uint32_t site = record->header.type == PERF_RECORD_SAMPLE
                            ? stacks_define_path(record->fields, count)
                            : 0;
        if (site != 0)
            take((struct ring_sample){(int64_t)record->fields[1], 0, thread->tid, site});
    }
    free_up_to(&thread->stacks, head);
}

static void close_rings(const struct sampled_thread *thread)
{
    const struct ring *rings[] = {&thread->plain, &thread->stacks};
    for (size_t i = 0; i < VT_COUNT_OF(rings); i++) {
        if (rings[i]->page != NULL)
            munmap(rings[i]->page, (size_t)getpagesize() + rings[i]->size);
    }
    bytes_of_stacks -= thread->stacks.size;
}

uint64_t rings_drain(void (*take)(struct ring_sample sample), bool with_paths)
{
    uint64_t lost = 0;
    size_t kept = 0;
    for (size_t i = 0; i < threads.count; i++) {
        struct sampled_thread *thread = &threads.items[i];
        if (thread->stacks.page != NULL && with_paths)
            drain_stacks(thread, take);
        else if (thread->stacks.page != NULL)
            free_up_to(&thread->stacks, head_of(&thread->stacks));
    }
    for (size_t i = 0; i < threads.count; i++) {
        struct sampled_thread *thread = &threads.items[i];
        if (thread->plain.page != NULL)
            lost += drain_plain(thread, take);
        if (thread->alive)
            threads.items[kept++] = *thread;
        else
            close_rings(thread);
    }
    threads.count = kept;
    return lost;
}

void rings_close(void)
{
    while (threads.count > 0)
        close_rings(&threads.items[--threads.count]);
}
