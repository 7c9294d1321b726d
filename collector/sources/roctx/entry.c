/* ROCTx, AMD's ranges and marks. They are ordinary functions, so these come before ROCm's. Each
 * call is passed on, and so still reaches ROCm's profiler. */
#include "collector/core/collector.h"
#include "collector/core/entry_points.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/nvtx/ranges.h"

#include <stdatomic.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)
#define NAMED(text) (&(const struct vt_annotation){.name = (text)})

static const struct vt_domain domain = {"ROCTx", NULL, VT_ROCTX_LANE};

struct next {
    void *_Atomic function; /* or NULL */
    atomic_bool is_known;
    atomic_bool records; /* false if the next is another front, which does */
};

static void *find(struct next *next, const char *name)
{
    if (!next->is_known) {
        vt_collector_start();
        next->function = front_find_next(name);
        next->records = !front_owns(next->function);
        next->is_known = true;
    }
    return next->function;
}

void roctxMarkA(const char *name)
{
    static struct next next;
    void (*mark)(const char *) = find(&next, __func__);
    if (next.records)
        vt_range_mark(&domain, NAMED(name), CALLER);
    if (mark != NULL)
        mark(name);
}

int roctxRangePushA(const char *name)
{
    static struct next next;
    int (*push)(const char *) = find(&next, __func__);
    int level = next.records ? vt_range_push(&domain, NAMED(name), CALLER) : 0;
    return push ? push(name) : level;
}

int roctxRangePop(void)
{
    static struct next next;
    int (*pop)(void) = find(&next, __func__);
    int level = next.records ? vt_range_pop(&domain, NAMED(NULL)) : 0;
    return pop ? pop() : level;
}

/* Without a profiler ROCm's ids need not differ, so the program gets ours. */
uint64_t roctxRangeStartA(const char *name)
{
    static struct next next;
    uint64_t (*start)(const char *) = find(&next, __func__);
    uint64_t theirs = start ? start(name) : 0;
    return next.records ? vt_range_start(&domain, NAMED(name), CALLER, theirs) : theirs;
}

void roctxRangeStop(uint64_t id)
{
    static struct next next;
    void (*stop)(uint64_t) = find(&next, __func__);
    uint64_t theirs = next.records ? vt_range_end(id, NAMED(NULL)) : id;
    if (stop != NULL)
        stop(theirs);
}

int roctxNameOsThread(const char *name)
{
    static struct next next;
    int (*name_thread)(const char *) = find(&next, __func__);
    if (name != NULL)
        VT_DEFINE(STF_THREAD_NAME, name, gettid());
    return name_thread ? name_thread(name) : 0;
}
