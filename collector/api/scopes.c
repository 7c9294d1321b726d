/* Scopes: ranges that may end in any order, so each open one has a lane to itself. */
#include "collector/api/names.h"
#include "collector/core/streams/definitions.h"
#include "util/array.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum {
    FIRST_LANE = 1 << 30 /* beyond those of NVTX */
};

struct instance {
    const struct vt_handle *scope;
    int number;
    uint32_t lane;
};

/* Oldest first. Behind the open instances lie the lanes that are free again. */
static VT_THREAD_LOCAL VT_ARRAY(struct instance) instances;

int vt_api_scope(const char *name, int class_handle, int start_location, int end_location)
{
    struct vt_handle scope = {.kind = VT_HANDLE_SCOPE};
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (name == NULL)
        return -VT_ERR_BADARG;
    if (!vt_api_site(start_location, &scope.site) || !vt_api_site(end_location, &scope.end_site))
        return -VT_ERR_BADSCLID;
    uint64_t sites = (uint64_t)scope.site << 32 | scope.end_site;
    uint64_t key = vt_handle_key(scope.kind, name, vt_hash_add(sites, (uint64_t)class_handle));
    int known = vt_handle_find(key);
    if (known != 0)
        return known;
    struct vt_api_name split;
    int error = vt_api_split_name(name, class_handle, &split);
    if (error != VT_OK)
        return -error;
    scope.function = vt_define_function(split.class_name, NULL, split.symbol);
    return vt_handle_add(key, scope);
}

/* Counts in the process, so that one thread's number cannot end another's instance. */
static int next_number(void)
{
    static unsigned count;
    return (int)(__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % INT_MAX) + 1;
}

int vt_api_begin_scope(int scope, int location, const void *caller)
{
    const struct vt_handle *handle = vt_handle_get(scope, VT_HANDLE_SCOPE);
    uint32_t site;
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (handle == NULL)
        return -VT_ERR_BADSYMBOLID;
    if (!vt_api_site(location, &site))
        return -VT_ERR_BADSCLID;
    int saved_errno = errno;
    bool has_room = VT_ARRAY_RESERVE(&instances, instances.count + 1);
    errno = saved_errno;
    if (!has_room)
        return -VT_ERR_NOMEMORY;

    uint32_t lane = instances.items[instances.count].lane;
    lane = lane != 0 ? lane : FIRST_LANE + (uint32_t)instances.count;
    int number = next_number();
    instances.items[instances.count++] = (struct instance){handle, number, lane};
    site = site != 0 ? site : handle->site;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL && site != 0)
        VT_RECORD(thread, STF_PUSH, handle->function, vt_api_event_site(thread, site, NULL), lane,
                  0);
    else if (thread != NULL)
        vt_push(thread, handle->function, caller, lane, 0);
    return number;
}

static void end_instance(size_t position, uint32_t site)
{
    struct instance ended = instances.items[position];
    memmove(&instances.items[position], &instances.items[position + 1],
            (--instances.count - position) * sizeof ended);
    instances.items[instances.count] = ended;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL) {
        vt_api_note_end(thread, site != 0 ? site : ended.scope->end_site);
        vt_pop(thread, ended.lane);
    }
}

/* Works after MPI_Finalize too, for the instances that are still open. */
int vt_api_end_scope(int scope, int number, int location)
{
    const struct vt_handle *handle = vt_handle_get(scope, VT_HANDLE_SCOPE);
    uint32_t site;
    if (!vt_api_site(location, &site))
        return VT_ERR_BADSCLID;
    for (size_t i = handle ? instances.count : 0; i-- > 0;) {
        if (instances.items[i].scope == handle &&
            (number == 0 || instances.items[i].number == number)) {
            end_instance(i, site);
            return VT_OK;
        }
    }
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    return handle ? VT_ERR_BADREQUEST : VT_ERR_BADSYMBOLID;
}

void vt_api_close_scopes(void)
{
    while (instances.count > 0)
        end_instance(instances.count - 1, 0);
    free(instances.items);
    instances = (__typeof__(instances)){0};
}
