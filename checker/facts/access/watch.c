/* Each watchpoint is a perf event that records one sample and then switches itself off. */
#include "checker/facts/access/watch.h"

#include "checker/engine/lock.h"
#include "checker/engine/report/intern.h"
#include "checker/engine/report/modules.h"
#include "util/descriptors.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

enum {
    SLOTS = 4,
    SPECULATION_REACH = 96 /* bytes of code */
};

struct sample {
    struct perf_event_header header;
    uint64_t address; /* of the instruction after the access, so as good as a return address */
};

static struct slot {
    struct checker_watch *watch;
    int event;
    struct perf_event_mmap_page *ring;
    bool is_loaded; /* it has one sample left to take */
} slots[SLOTS];

static int slot_count = -1;
static VT_THREAD_LOCAL bool is_watched_thread;

static struct perf_event_attr describe(int64_t address, int64_t size)
{
    return (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .bp_type = HW_BREAKPOINT_RW,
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

static bool open_slot(struct slot *slot)
{
#ifdef __x86_64__
    static uint64_t nowhere;
    struct perf_event_attr event = describe((intptr_t)&nowhere, sizeof nowhere);
    slot->event = vt_descriptor_set_aside(
        (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
    if (slot->event < 0)
        return false;
    slot->ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, slot->event, 0);
    if (slot->ring != MAP_FAILED)
        return true;
    close(slot->event);
#endif
    (void)slot;
    return false;
}

/* Empties the ring. Returns where the access was, or NULL. */
static const void *take_sample(struct slot *slot)
{
    uint64_t head = __atomic_load_n(&slot->ring->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = slot->ring->data_tail;
    if (VT_LIKELY(head == tail))
        return NULL;
    const char *data = (const char *)slot->ring + slot->ring->data_offset;
    struct sample sample;
    for (size_t i = 0; i < sizeof sample; i++)
        ((char *)&sample)[i] = data[(tail + i) % slot->ring->data_size];
    __atomic_store_n(&slot->ring->data_tail, head, __ATOMIC_RELEASE);
    slot->is_loaded = false;
    return sample.header.type == PERF_RECORD_SAMPLE ? (const void *)sample.address : NULL;
}

static bool switch_on(struct slot *slot)
{
    int saved_errno = errno;
    slot->is_loaded = ioctl(slot->event, PERF_EVENT_IOC_REFRESH, 1) == 0;
    /* Some kernels leave the event stopped after its sample, until it is given a period. */
    ioctl(slot->event, PERF_EVENT_IOC_PERIOD, &(uint64_t){1});
    errno = saved_errno;
    return slot->is_loaded;
}

static struct slot *find_room(const struct checker_watch *watch)
{
    struct slot *room = NULL;
    for (int i = 0; i < slot_count; i++) {
        if (!slots[i].watch)
            return &slots[i];
        if (slots[i].watch->gives_way && !watch->gives_way)
            room = &slots[i];
    }
    return room;
}

bool checker_watch_begin(struct checker_watch *watch)
{
    int saved_errno = errno;
    if (slot_count < 0) {
        for (slot_count = 0; slot_count < SLOTS && open_slot(&slots[slot_count]);)
            slot_count++;
        is_watched_thread = true;
    }
    struct slot *slot = is_watched_thread && watch->size > 0 ? find_room(watch) : NULL;
    if (slot) {
        int64_t size = sizeof(uint64_t);
        while (size > watch->size || watch->address % size != 0)
            size /= 2;
        watch->size = size;
        if (slot->watch)
            checker_watch_end(slot->watch);
        struct perf_event_attr event = describe(watch->address, size);
        event.disabled = !slot->is_loaded;
        watch->is_on = ioctl(slot->event, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &event) == 0 &&
                       (slot->is_loaded || switch_on(slot));
        slot->watch = watch->is_on ? watch : NULL;
    }
    errno = saved_errno;
    return watch->is_on;
}

void checker_watch_end(struct checker_watch *watch)
{
    for (struct slot *slot = slots; watch->is_on && slot < slots + slot_count; slot++) {
        if (slot->watch != watch)
            continue;
        ioctl(slot->event, PERF_EVENT_IOC_DISABLE, 0);
        take_sample(slot);
        slot->watch = NULL;
        watch->is_on = false;
    }
}

/* String functions read whole vectors, past the end of what they were given; memcpy() does not.
 * And a compiler may turn `if (flag) use(x)` after a test into a load and a conditional move. */
bool checker_load_may_be_innocent(const void *address, const void *last_poll)
{
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    const char *module = checker_module_name(address);
    if (strncmp(module, "libc.so", strlen("libc.so")) == 0)
        return _Unwind_FindEnclosingFunction((void *)address) != (void *)copy;
    return strncmp(module, "ld-linux", strlen("ld-linux")) == 0 ||
           (uintptr_t)address - (uintptr_t)last_poll < SPECULATION_REACH;
}

void checker_watches_deliver(const void *last_poll)
{
    if (!is_watched_thread)
        return;
    CHECKER_LOCK_BLOCK();
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) {
        const void *address = slot->watch ? take_sample(slot) : NULL;
        if (VT_UNLIKELY(address) && !checker_load_may_be_innocent(address, last_poll))
            slot->watch->touched(slot->watch, checker_stack_intern(&address, 1));
    }
}

void checker_watches_resume(void)
{
    if (!is_watched_thread)
        return;
    CHECKER_LOCK_BLOCK();
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) {
        if (!slot->watch)
            continue;
        take_sample(slot);
        if (!slot->is_loaded)
            switch_on(slot);
    }
}

void checker_watches_finish(void)
{
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) {
        if (slot->watch)
            checker_watch_end(slot->watch);
        munmap(slot->ring, ring_size());
        close(slot->event);
    }
    slot_count = 0;
}
