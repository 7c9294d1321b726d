/* Regions: the program's own calls, which nest with MPI's. */
#include "collector/api/names.h"
#include "collector/core/events/counters.h"
#include "config/config.h"
#include "util/array.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* Stands for a region that could not begin. Programs do not look at error codes, and its end
     * must not close the region around it. */
    REFUSED = 0
};

/* The functions of the open regions. */
static VT_THREAD_LOCAL VT_ARRAY(uint32_t) stack;

static VT_COLD bool grow(void)
{
    int saved_errno = errno;
    bool grown = VT_ARRAY_RESERVE(&stack, stack.count + 1);
    errno = saved_errno;
    return grown;
}

VT_INLINE bool push(uint32_t function)
{
    if (VT_UNLIKELY(stack.count == stack.capacity) && !grow())
        return false;
    stack.items[stack.count++] = function;
    return true;
}

static VT_COLD int refuse(int error)
{
    push(REFUSED);
    return error;
}

static __attribute__((noinline)) int begin_at(uint32_t function, int location, const void *caller)
{
    uint32_t site;
    if (!vt_api_site(location, &site))
        return refuse(VT_ERR_BADSCLID);
    if (!push(function))
        return VT_ERR_NOMEMORY;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL && site != 0) {
        thread->next_site = 0;
        VT_RECORD(thread, STF_ENTER, function, site);
    } else if (thread != NULL) {
        vt_enter(thread, function, caller);
    }
    return VT_OK;
}

int vt_api_begin(int state, int location, const void *caller)
{
    if (VT_UNLIKELY(!vt_api_is_running()))
        return refuse(VT_ERR_NOTINITIALIZED);
    const struct vt_handle *handle = vt_handle_get(state, VT_HANDLE_STATE);
    if (VT_UNLIKELY(handle == NULL))
        return refuse(VT_ERR_BADSYMBOLID);
    struct vt_thread *thread = vt_current_thread;
    if (VT_UNLIKELY(location != VT_NOSCL || thread == NULL || stack.count == stack.capacity))
        return begin_at(handle->function, location, caller);
    stack.items[stack.count++] = handle->function;
    vt_enter(thread, handle->function, caller);
    return VT_OK;
}

static bool innermost_is(uint32_t function)
{
    return stack.count > 0 && stack.items[stack.count - 1] == function;
}

/* Works after MPI_Finalize too, for the regions that are still open. */
static __attribute__((noinline)) int end_carefully(int state, int location)
{
    const struct vt_handle *handle = vt_handle_get(state, VT_HANDLE_STATE);
    uint32_t site = 0;
    int error = VT_OK;
    if (handle == NULL && state != 0)
        error = VT_ERR_BADSYMBOLID;
    else if (!vt_api_site(location, &site))
        error = VT_ERR_BADSCLID;

    /* The end of an open region, by name, shows that the refused ones above it get no end. */
    size_t real = stack.count;
    while (real > 0 && stack.items[real - 1] == REFUSED)
        real--;
    if (error == VT_OK && state != 0 && real > 0 && stack.items[real - 1] == handle->function)
        stack.count = real;

    if (stack.count == 0 || innermost_is(REFUSED)) {
        stack.count -= stack.count > 0;
        error = error != VT_OK ? error : VT_ERR_BADREQUEST;
    }
    if (error != VT_OK)
        return vt_api_is_running() ? error : VT_ERR_NOTINITIALIZED;
    stack.count--;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL) {
        vt_api_note_end(thread, site);
        vt_leave(thread);
    }
    return VT_OK;
}

int vt_api_end(int state, int location)
{
    struct vt_thread *thread = vt_current_thread;
    if (VT_UNLIKELY(thread == NULL || (location | (int)thread->next_site) != 0 ||
                    stack.count == 0 || innermost_is(REFUSED) ||
                    (state != 0 && vt_handle_get(state, VT_HANDLE_STATE) == NULL)))
        return end_carefully(state, location);
    stack.count--;
    vt_leave(thread);
    return VT_OK;
}

void vt_api_close_regions(void)
{
    while (stack.count > 0)
        end_carefully(0, VT_NOSCL);
    free(stack.items);
    stack = (__typeof__(stack)){0};
}

/* Levels of detail are separated by slashes: "Solver:exchange/pack/copy" has three. */
static int define_detail(const char *name, int64_t levels, int *truncated)
{
    size_t length = strcspn(name, "/");
    while (--levels > 0 && name[length] == '/')
        length += 1 + strcspn(name + length + 1, "/");
    *truncated = name[length] != '\0';
    char kept[VT_API_NAME_SIZE];
    snprintf(kept, sizeof kept, "%.*s", (int)length, name);
    return vt_api_state(kept, VT_NOCLASS);
}

/* The program leaves the state only if this succeeds, so nothing counts as refused. */
int vt_api_begin_detail(const char *name, int *state, int *truncated, const void *caller)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (name == NULL || state == NULL || truncated == NULL)
        return VT_ERR_BADARG;
    int64_t levels = vt_config()->detailed_states;
    if (levels == 0)
        return VT_ERR_IGNORE;
    int number = __atomic_load_n(state, __ATOMIC_ACQUIRE);
    if (number == 0) {
        number = define_detail(name, levels, truncated);
        if (number < 0)
            return -number;
        __atomic_store_n(state, number, __ATOMIC_RELEASE);
    }
    const struct vt_handle *handle = vt_handle_get(number, VT_HANDLE_STATE);
    if (handle == NULL)
        return VT_ERR_BADSYMBOLID;
    if (*truncated && innermost_is(handle->function))
        return VT_ERR_IGNORE;
    return begin_at(handle->function, VT_NOSCL, caller);
}

int vt_api_wake_up(const void *caller)
{
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL) {
        uint32_t site = vt_api_event_site(thread, 0, caller);
        vt_counters_sample(thread);
        VT_RECORD(thread, STF_LOCATION, site);
    }
    return VT_OK;
}
