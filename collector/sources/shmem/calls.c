#include "collector/core/interpose/imports.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/shmem/shmem.h"
#include "util/log.h"
#include "util/map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_ID = 3 << 29, /* of communicators and the window; beyond those of MPI and the API */
    WINDOW_ID = FIRST_ID,
    LARGEST_LOG_STRIDE = 30
};

struct active_set {
    uint32_t id;
    int rank, size;
    uint64_t collectives, numbered_in;
};

static int own_pe;
static struct active_set *world;
static void (*after_finalize)(void);

static struct active_set *define_set(uint64_t identity, int start, int stride, int size)
{
    static uint32_t count;
    struct active_set *set = malloc(sizeof *set);
    if (set == NULL)
        return NULL;
    *set = (struct active_set){FIRST_ID + count++, (own_pe - start) / stride, .size = size};
    char name[64] = "SHMEM_WORLD";
    if (set->id != FIRST_ID)
        snprintf(name, sizeof name, "SHMEM PEs %d:%d:%d", start, start + (size - 1) * stride,
                 stride);
    VT_DEFINE(STF_COMM, name, set->id, (int64_t)identity, set->rank, size, 0, 0);
    return set;
}

/* NULL unless it is a set that holds this PE. */
static struct active_set *find_set(int start, int log_stride, int size)
{
    static struct vt_map sets;
    if (start < 0 || log_stride < 0 || log_stride > LARGEST_LOG_STRIDE)
        return NULL;
    int stride = size == 1 ? 1 : 1 << log_stride;
    int64_t last = start + (size - INT64_C(1)) * stride;
    if (own_pe < start || own_pe > last || (own_pe - start) % stride != 0 ||
        (world != NULL && last >= world->size))
        return NULL;
    uint64_t identity = vt_hash_add(vt_hash_add(FIRST_ID, (uint64_t)start << 32 | (uint32_t)size),
                                    (uint64_t)stride);
    vt_lock();
    struct active_set *set = vt_map_get(&sets, identity);
    if (set == NULL && (set = define_set(identity, start, stride, size)) != NULL)
        vt_map_put(&sets, identity, set);
    vt_unlock();
    return set;
}

static int int_at(const struct vt_call *call, int position)
{
    return (int)vt_argument(call, position - 1);
}

static int64_t bytes_of(const struct vt_call *call, const struct shmem_function *function)
{
    uint64_t count = 1;
    if (function->count_at != 0)
        count = vt_argument(call, function->count_at - 1);
    else if (function->int_count_at != 0)
        count = (uint64_t)int_at(call, function->int_count_at);
    return (int64_t)(count * function->element_size);
}

static void record_rma(const struct vt_call *call, const struct shmem_function *function)
{
    int64_t bytes = bytes_of(call, function);
    int access = function->subtype;
    VT_RECORD(call->thread, STF_RMA, WINDOW_ID, access, int_at(call, function->peer_at),
              access == STF_GET ? 0 : bytes,
              access == STF_PUT || access == STF_ACCUMULATE ? 0 : bytes, 0);
}

/* What the others give to shmem_collect is not known here. */
static void record_collective(const struct vt_call *call, const struct shmem_function *function)
{
    int at = function->set_at;
    struct active_set *set =
        at ? find_set(int_at(call, at), int_at(call, at + 1), int_at(call, at + 2)) : world;
    if (set == NULL)
        return;
    int pattern = function->subtype;
    int root = function->peer_at ? int_at(call, function->peer_at) : STF_NONE;
    int64_t sent = bytes_of(call, function) * (pattern == STF_ALLTOALL ? set->size : 1);
    int64_t received = sent * (pattern == STF_ALLGATHER ? set->size : 1);
    if (pattern == STF_BCAST)
        *(root == set->rank ? &received : &sent) = 0;

    struct vt_thread *thread = call->thread;
    vt_reserve(thread); /* so that both records are in one block */
    if (set->numbered_in != vt_block_token(thread)) {
        set->numbered_in = vt_block_token(thread);
        VT_RECORD_RESERVED(thread, STF_COLLECTIVE_NUMBER, set->id, (int64_t)set->collectives);
    }
    set->collectives++;
    VT_RECORD_RESERVED(thread, STF_COLLECTIVE, set->id, pattern, call->hook->function, root, sent,
                       received, 0, 0);
}

static bool begin(struct vt_call *call)
{
    const struct shmem_function *function = call->hook->detail;
    if (function->family == SHMEM_POLL) {
        if ((call->thread = vt_thread()) != NULL)
            vt_poll_begin(call->thread, vt_hook_function(call->hook), call->caller,
                          vt_event_levels);
        return true;
    }
    if (!vt_call_enter(call))
        return false;
    if (function->family == SHMEM_RMA)
        record_rma(call, function);
    else if (function->family == SHMEM_COLLECTIVE)
        record_collective(call, function);
    else if (function->family == SHMEM_SYNC)
        VT_RECORD(call->thread, STF_RMA_SYNC, WINDOW_ID, function->subtype, STF_ANY);
    return true;
}

static void end(struct vt_call *call, uintptr_t *result)
{
    const struct shmem_function *function = call->hook->detail;
    if (function->family == SHMEM_FINALIZE)
        after_finalize();
    if (function->family == SHMEM_POLL && call->thread != NULL &&
        ((int)*result != 0) == function->subtype) {
        vt_poll_failed(call->thread);
        call->thread = NULL;
    }
}

static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind kind = {.begin = begin, .end = end};
    struct shmem_function described;
    if (!shmem_describe(hook->name, &described) || vt_image_function(importer, hook->name) != NULL)
        return false;
    struct shmem_function *function = malloc(sizeof *function);
    if (function == NULL)
        return false;
    *function = described;
    *hook = (struct vt_hook){NULL, &kind, STF_SHMEM_CLASS, hook->name, .detail = function};
    return true;
}

void vt_shmem_enter(const char *name, const void *caller)
{
    if (vt_thread() != NULL)
        vt_enter(vt_current_thread, vt_define_function(STF_SHMEM_CLASS, NULL, name), caller);
}

void vt_shmem_leave(void)
{
    if (vt_current_thread != NULL)
        vt_leave(vt_current_thread);
}

void vt_shmem_start(int pe, int pe_count, void (*finalized)(void))
{
    static const struct vt_import_rule rule = {NULL, choose, false};
    if (world != NULL)
        return;
    own_pe = pe;
    after_finalize = finalized;
    if ((world = find_set(0, 0, pe_count)) == NULL)
        return;
    VT_DEFINE(STF_WINDOW, NULL, WINDOW_ID, FIRST_ID, world->id);
    if (!vt_imports_add(&rule) && pe == 0)
        vt_log_warn("OpenSHMEM calls are not recorded: that needs x86-64");
}
