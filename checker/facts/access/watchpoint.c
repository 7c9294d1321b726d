/* A watchpoint is a perf event that records one sample and then switches itself off. */
#include "checker/facts/access/watchpoint.h"

#include "util/compiler.h"
#include "util/descriptors.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct sample {
    struct perf_event_header header;
    uint64_t address;
};

static struct perf_event_attr describe(int64_t address, int64_t size, bool only_stores)
{
    return (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .bp_type = only_stores ? HW_BREAKPOINT_W : HW_BREAKPOINT_RW,
                                    .bp_addr = (uint64_t)address,
                                    .bp_len = (uint64_t)size,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_IP,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}

static size_t ring_size(void)
{
    return 2 * (size_t)getpagesize();
}

/* Unlike close(), this is no point at which the thread can be cancelled. */
static void close_event(int event)
{
    int saved_errno = errno;
    syscall(SYS_close, event);
    errno = saved_errno;
}

static bool control(const struct checker_watchpoint *point, unsigned long request, uintptr_t value)
{
    int saved_errno = errno;
    int status = ioctl(point->event, request, value);
    errno = saved_errno;
    return status == 0;
}

bool checker_watchpoint_open(struct checker_watchpoint *point, int thread)
{
#ifdef __x86_64__
    static uint64_t nowhere;
    struct perf_event_attr event = describe((intptr_t)&nowhere, sizeof nowhere, false);
    point->event = vt_descriptor_set_aside(
        (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
    if (point->event < 0)
        return false;
    void *ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, point->event, 0);
    if (ring == MAP_FAILED)
        close_event(point->event);
    else
        point->ring = ring;
#else
    (void)thread;
    errno = ENOTSUP;
#endif
    return point->ring != NULL;
}

void checker_watchpoint_close(struct checker_watchpoint *point)
{
    if (!point->ring)
        return;
    munmap(point->ring, ring_size());
    close_event(point->event);
    *point = (struct checker_watchpoint){0};
}

bool checker_watchpoint_arm(struct checker_watchpoint *point)
{
    if (point->is_armed)
        return true;
    uint64_t period = 1;
    point->is_armed = control(point, PERF_EVENT_IOC_REFRESH, 1);
    /* Some kernels leave the event stopped after its sample, until it is given a period. */
    control(point, PERF_EVENT_IOC_PERIOD, (uintptr_t)&period);
    point->is_spent = false;
    return point->is_armed;
}

bool checker_watchpoint_aim(struct checker_watchpoint *point, int64_t address, int64_t size,
                            bool only_stores)
{
    struct perf_event_attr event = describe(address, size, only_stores);
    event.disabled = !point->is_armed;
    return control(point, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, (uintptr_t)&event) &&
           checker_watchpoint_arm(point);
}

void checker_watchpoint_switch_off(struct checker_watchpoint *point)
{
    control(point, PERF_EVENT_IOC_DISABLE, 0);
}

const void *checker_watchpoint_take(struct checker_watchpoint *point)
{
    struct perf_event_mmap_page *ring = point->ring;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->data_tail;
    if (VT_LIKELY(head == tail))
        return NULL;
    const char *data = (const char *)ring + ring->data_offset;
    struct sample sample;
    for (size_t i = 0; i < sizeof sample; i++)
        ((char *)&sample)[i] = data[(tail + i) % ring->data_size];
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
    point->is_armed = false;
    point->is_spent = true;
    return sample.header.type == PERF_RECORD_SAMPLE ? (const void *)sample.address : NULL;
}
