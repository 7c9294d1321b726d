#include "collector/sources/cupti/calls.h"

#include "collector/core/events/control.h"
#include "collector/core/events/record.h"
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/id_cache.h"
#include "collector/sources/cupti/cupti.h"
#include "collector/sources/cupti/library.h"

#include <stdatomic.h>

enum {
    DRIVER_CALL_IDS = 2048,
    RECENT_LAUNCHES = 1 << 22
};

/* The low bits of what is remembered of a call; its function is above them. */
enum {
    LAUNCHES = 1,
    RESETS = 2,
    TRAIT_BITS = 2
};

static void *subscriber;
static _Atomic uint64_t hidden_launches[RECENT_LAUNCHES / 64];

static VT_THREAD_LOCAL struct {
    uint32_t depth;
    uint32_t last_launch;
    bool entered;
} own;

static bool may_launch(const char *name)
{
    return strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset");
}

/* For <<<...>>> the compiler calls functions whose names start with "__". Only the launch counts.
 */
static const char *public_name(const char *name)
{
    if (name == NULL || name[0] != '_')
        return name;
    return strncmp(name, "__cudaLaunch", strlen("__cudaLaunch")) == 0 ? name + strlen("__") : NULL;
}

static uint32_t look_up(const char *name)
{
    static struct vt_id_cache calls;
    uint64_t hash = vt_hash_add(0, (uintptr_t)name); /* it is a constant */
    uint32_t known = vt_id_cache_get(&calls, hash);
    if (known != 0)
        return known;
    return vt_id_cache_put(&calls, hash,
                           vt_define_function("CUDA", NULL, name) << TRAIT_BITS |
                               (may_launch(name) ? LAUNCHES : 0) |
                               (strstr(name, "DeviceReset") ? RESETS : 0));
}

bool cupti_launch_is_hidden(uint32_t correlation)
{
    return hidden_launches[correlation % RECENT_LAUNCHES / 64] >> correlation % 64 & 1;
}

static void remember_visibility(const struct vt_thread *thread, uint32_t correlation)
{
    bool hidden = thread->filter != NULL && !vt_trace_records_now();
    if (hidden != cupti_launch_is_hidden(correlation))
        hidden_launches[correlation % RECENT_LAUNCHES / 64] ^= UINT64_C(1) << correlation % 64;
}

/* MPI drives its copies on inside MPI_Test and the like. Any record there would end the run of
 * polls, and with it the wait that they make up. */
static bool is_inside_poll(const struct vt_thread *thread)
{
    return thread->stream.encoder.block->polling != 0;
}

/* The driver calls inside a runtime call are left out, except for launches of their own. */
static void begin_call(const char *name, uint32_t correlation)
{
    struct vt_thread *thread = vt_thread();
    uint32_t known = look_up(name);
    if (known & RESETS)
        vt_cupti_flush();
    bool records = thread != NULL && !is_inside_poll(thread);
    if (own.depth++ == 0 && (own.entered = records))
        vt_enter(thread, known >> TRAIT_BITS, NULL);
    if (thread == NULL || !(known & LAUNCHES) || correlation == own.last_launch)
        return;
    own.last_launch = correlation;
    remember_visibility(thread, correlation);
    if (records)
        VT_RECORD(thread, STF_GPU_LAUNCH, correlation);
}

static void handle_call(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user;
    (void)id;
    const struct cupti_call *call = data;
    const char *name =
        domain == CUPTI_RUNTIME || domain == CUPTI_DRIVER ? public_name(call->name) : NULL;
    if (name == NULL)
        return;
    if (call->phase == CUPTI_CALL_BEGINS)
        begin_call(name, call->correlation);
    else if (own.depth > 0 && --own.depth == 0 && own.entered && vt_current_thread != NULL)
        vt_leave(vt_current_thread);
}

/* Of the driver only the calls that start work or wait for it: an MPI library asks the driver about
 * every buffer. */
int cupti_calls_subscribe(void)
{
    int result = cupti.Subscribe(&subscriber, handle_call, NULL);
    if (result != CUPTI_OK) {
        subscriber = NULL;
        return result;
    }
    for (uint32_t id = 1; id < DRIVER_CALL_IDS; id++) {
        const char *name = NULL;
        if (cupti.GetCallbackName(CUPTI_DRIVER, id, &name) == CUPTI_OK && name != NULL &&
            (may_launch(name) || strstr(name, "Synchronize")))
            cupti.EnableCallback(true, subscriber, CUPTI_DRIVER, id);
    }
    return cupti.EnableDomain(true, subscriber, CUPTI_RUNTIME);
}

void cupti_calls_unsubscribe(void)
{
    if (subscriber != NULL)
        cupti.Unsubscribe(subscriber);
    subscriber = NULL;
}
