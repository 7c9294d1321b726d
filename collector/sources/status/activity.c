#include "collector/sources/status/activity.h"

#include "collector/core/callpath/perf_stack.h"
#include "util/clock.h"
#include "util/modules.h"
#include "util/process_state.h"
#include "util/text_file.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE_SECONDS 0.4 /* a thread may have to wait for a core */

enum {
    MOST_LEVELS = 64,
    SAMPLE_AFTER_NS = 500000,
    PAUSE_US = 2000,
    COPIED_STACK = 1 << 15,
    RING_SIZE = 1 << 16,
    MOST_TRIES = 4
};

/* The words of /proc/PID/task/TID/syscall. */
struct system_call {
    long number; /* -1 for a thread that is blocked in none */
    uintptr_t arguments[6];
    struct vt_start start;
};

/* False if the thread runs, or if the kernel does not say. */
static bool read_system_call(pid_t pid, pid_t tid, struct system_call *call)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", (int)pid, (int)tid);
    size_t size = 0;
    char *text = vt_file_read(path, &size);
    char *at = text;
    *call = (struct system_call){.number = text ? strtol(text, &at, 10) : 0};
    bool is_blocked = at != text;
    for (size_t i = 0; is_blocked && call->number >= 0 && i < VT_COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    if (is_blocked) {
        call->start.stack_pointer = strtoull(at, &at, 16);
        call->start.instruction = strtoull(at, &at, 16);
    }
    free(text);
    return is_blocked;
}

static bool is_among(long number, const long *numbers, size_t count)
{
    while (count > 0 && numbers[count - 1] != number)
        count--;
    return count > 0;
}
#define IS_AMONG(number, ...)                     \
    is_among(number, (const long[]){__VA_ARGS__}, \
             sizeof((const long[]){__VA_ARGS__}) / sizeof(long))

static void classify(const struct system_call *call, int memory, struct vt_activity *activity)
{
    const uintptr_t *arguments = call->arguments;
    size_t room = sizeof activity->detail - 1;
    activity->kind = STF_BLOCKED;
    if (IS_AMONG(call->number, SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend) ||
#ifdef SYS_pause
        call->number == SYS_pause ||
#endif
        (call->number == SYS_pselect6 && arguments[0] == 0)) {
        activity->kind = STF_ASLEEP;
    } else if (IS_AMONG(call->number, SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv,
                        SYS_writev, SYS_preadv, SYS_pwritev, SYS_fsync, SYS_fdatasync, SYS_flock,
                        SYS_fcntl, SYS_ftruncate, SYS_fallocate, SYS_close, SYS_getdents64,
                        SYS_recvfrom, SYS_sendto, SYS_recvmsg, SYS_sendmsg, SYS_connect, SYS_accept,
                        SYS_accept4)) {
        char link[48];
        snprintf(link, sizeof link, VT_PROC_SELF("fd/%d"), (int)arguments[0]);
        activity->kind = STF_IN_FILE_CALL;
        (void)!readlink(link, activity->detail, room);
    } else if (IS_AMONG(call->number, SYS_openat, SYS_newfstatat, SYS_statx, SYS_unlinkat)) {
        activity->kind = STF_IN_FILE_CALL;
        (void)!pread(memory, activity->detail, room, (off_t)arguments[1]);
    } else if (call->number == SYS_futex && arguments[1] & FUTEX_PRIVATE_FLAG &&
               arguments[3] == 0) {
        activity->kind = STF_IDLE;
    }
}

/* Returns whether the thread is in MPI. It may have left a library since the image was made. */
static bool unwind(const struct vt_thread_image *image, struct vt_walk *walk)
{
    walk->count = 0;
    walk->end = VT_PATH_CUT;
    if (!vt_modules_hold())
        return false;
    bool is_in_mpi = vt_unwind_image(image, MOST_LEVELS, walk);
    vt_modules_release();
    return is_in_mpi;
}

/* The stack is right only if the thread has stayed where it was. */
static bool look_at_blocked(pid_t pid, pid_t tid, struct vt_thread_image image,
                            struct vt_activity *activity, struct vt_walk *walk)
{
    struct system_call call, later;
    if (!read_system_call(pid, tid, &call))
        return false;
    image.start = call.start;
    bool is_in_mpi = unwind(&image, walk);
    if (!read_system_call(pid, tid, &later) || memcmp(&call, &later, sizeof call) != 0)
        return false;
    *activity = (struct vt_activity){STF_IN_MPI, ""};
    if (!is_in_mpi)
        classify(&call, image.memory, activity);
    return true;
}

/* An event with room for one sample. NULL, with errno set, on failure. */
static struct perf_event_mmap_page *start_sampling(pid_t tid)
{
    struct perf_event_attr event = vt_perf_clock_event(SAMPLE_AFTER_NS, COPIED_STACK);
    int descriptor = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    void *ring = mmap(NULL, (size_t)getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                      descriptor, 0);
    int error = errno;
    close(descriptor); /* the mapping keeps the event */
    errno = error;
    return ring != MAP_FAILED ? ring : NULL;
}

static bool take_sample(const struct perf_event_mmap_page *ring, struct vt_thread_image image,
                        struct vt_activity *activity, struct vt_walk *walk)
{
    const struct perf_event_header *sample = (const void *)((const char *)ring + getpagesize());
    if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) == 0 ||
        sample->type != PERF_RECORD_SAMPLE ||
        !vt_perf_stack_image((const uint64_t *)(sample + 1), sample->size / sizeof(uint64_t) - 1,
                             &image))
        return false;
    activity->kind = unwind(&image, walk) ? STF_IN_MPI : STF_RUNNING;
    return true;
}

/* The thread may block instead of running on. */
static bool look_at_running(pid_t pid, pid_t tid, struct vt_thread_image image, double deadline,
                            struct vt_activity *activity, struct vt_walk *walk)
{
    *activity = (struct vt_activity){STF_RUNNING, ""};
    struct perf_event_mmap_page *ring = start_sampling(tid);
    if (ring == NULL) {
        snprintf(activity->detail, sizeof activity->detail,
                 "perf_event_open failed: %s; see kernel.perf_event_paranoid", strerror(errno));
        return false;
    }
    bool found = false;
    while (!found && vt_clock_seconds() < deadline) {
        usleep(PAUSE_US);
        found = take_sample(ring, image, activity, walk) ||
                look_at_blocked(pid, tid, image, activity, walk);
    }
    munmap(ring, (size_t)getpagesize() + RING_SIZE);
    if (!found)
        snprintf(activity->detail, sizeof activity->detail, "it is in the kernel, or has no core");
    return found;
}

void vt_activity_of(pid_t pid, pid_t tid, struct vt_thread_image image, bool may_sample,
                    struct vt_activity *activity, struct vt_walk *walk)
{
    *activity = (struct vt_activity){STF_RUNNING, ""};
    double deadline = vt_clock_seconds() + PATIENCE_SECONDS;
    bool found = look_at_blocked(pid, tid, image, activity, walk);
    /* A sample may fall where there is no way to the caller, as in the PLT. */
    for (int tries = found || !may_sample ? 0 : MOST_TRIES; tries > 0; tries--) {
        found = look_at_running(pid, tid, image, deadline, activity, walk);
        if (!found || walk->end == VT_PATH_WHOLE ||
            vt_clock_seconds() > deadline - PATIENCE_SECONDS / 2)
            break;
    }
    if (!found) {
        walk->count = 0;
        walk->end = VT_PATH_CUT;
    }
}
