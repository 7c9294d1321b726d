#include "collector/sources/sampler/rings.h"

#include "util/array.h"

#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Rings count as locked memory, which MPI may need too. */
    LARGEST_RING = 1 << 18,
    RING_HOLDS_NS = 1000000000
};

/* A sample has the address, then the time. A loss has an id, then the count. */
struct record {
    struct perf_event_header header;
    uint64_t fields[2];
};

struct ring {
    pid_t tid;
    bool alive;
    struct perf_event_mmap_page *page; /* NULL if the thread cannot be sampled */
    size_t size;                       /* of the data after that page */
};

static VT_ARRAY(struct ring) rings;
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

/* False if there is a problem to tell. */
static bool open_ring(struct ring *ring, int64_t period_ns)
{
    struct perf_event_attr wanted = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof wanted,
                                     .config = PERF_COUNT_SW_CPU_CLOCK,
                                     .sample_period = (uint64_t)period_ns,
                                     .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME,
                                     .exclude_kernel = 1,
                                     .exclude_hv = 1,
                                     .use_clockid = 1,
                                     .clockid = CLOCK_MONOTONIC};
    int descriptor =
        (int)syscall(SYS_perf_event_open, &wanted, ring->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0) {
        bool has_ended = errno == ESRCH;
        if (!has_ended)
            explain_refusal(errno);
        return has_ended;
    }
    size_t page = (size_t)getpagesize();
    size_t size = page;
    while (size < LARGEST_RING && size < RING_HOLDS_NS / (size_t)period_ns * sizeof(struct record))
        size *= 2;
    for (; size >= page && ring->page == NULL; size /= 2) {
        void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        ring->page = memory != MAP_FAILED ? memory : NULL;
        ring->size = size;
    }
    if (ring->page == NULL)
        snprintf(problem, sizeof problem,
                 "cannot map a buffer for perf events: %s; raise ulimit -l or "
                 "kernel.perf_event_mlock_kb",
                 strerror(errno));
    close(descriptor); /* the mapping keeps the event */
    return ring->page != NULL;
}

static struct ring *find_ring(pid_t tid)
{
    for (size_t i = 0; i < rings.count; i++) {
        if (rings.items[i].tid == tid)
            return &rings.items[i];
    }
    return NULL;
}

const char *rings_follow_threads(int64_t period_ns, pid_t spared)
{
    DIR *folder = opendir("/proc/self/task");
    if (folder == NULL)
        return rings.count == 0 ? "cannot list the threads in /proc/self/task" : NULL;
    bool sound = true;
    for (size_t i = 0; i < rings.count; i++)
        rings.items[i].alive = false;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct ring *known = find_ring(tid);
        if (known != NULL)
            known->alive = true;
        else if (tid > 0 && tid != spared &&
                 VT_ARRAY_PUSH(&rings, (struct ring){tid, .alive = true}))
            sound &= open_ring(&rings.items[rings.count - 1], period_ns);
    }
    closedir(folder);
    return sound ? NULL : problem;
}

static uint64_t drain(const struct ring *ring, void (*take)(struct ring_sample sample))
{
    const uint64_t *words = (const uint64_t *)((const char *)ring->page + getpagesize());
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    uint64_t lost = 0;
    for (uint64_t tail = ring->page->data_tail; tail < head;) {
        uint64_t copy[sizeof(struct record) / sizeof *words];
        for (size_t i = 0; i < sizeof copy / sizeof *copy; i++)
            copy[i] = words[(tail / sizeof *words + i) % (ring->size / sizeof *words)];
        struct record record;
        memcpy(&record, copy, sizeof record);
        if (record.header.type == PERF_RECORD_SAMPLE)
            take((struct ring_sample){(int64_t)record.fields[1], record.fields[0], ring->tid});
        else if (record.header.type == PERF_RECORD_LOST)
            lost += record.fields[1];
        tail = record.header.size > 0 ? tail + record.header.size : head;
    }
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
    return lost;
}

static void close_ring(const struct ring *ring)
{
    if (ring->page != NULL)
        munmap(ring->page, (size_t)getpagesize() + ring->size);
}

uint64_t rings_drain(void (*take)(struct ring_sample sample))
{
    uint64_t lost = 0;
    size_t kept = 0;
    for (size_t i = 0; i < rings.count; i++) {
        const struct ring ring = rings.items[i];
        if (ring.page != NULL)
            lost += drain(&ring, take);
        if (ring.alive)
            rings.items[kept++] = ring;
        else
            close_ring(&ring);
    }
    rings.count = kept;
    return lost;
}

void rings_close(void)
{
    while (rings.count > 0)
        close_ring(&rings.items[--rings.count]);
}
