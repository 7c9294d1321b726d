#include "collector/api/handles.h"

#include "collector/core/streams/lock.h"
#include "util/map.h"

#include <stdlib.h>

enum {
    RECENT_BITS = 12
};

const struct vt_handle **vt_handle_pages[VT_HANDLE_LIMIT / VT_HANDLE_PAGE];

static struct vt_map by_key;
static int last_number = VT_MAX_USERCODE;

/* Spares the lock: programs define a name anew each time they enter a function. */
static const struct vt_handle *recent[1 << RECENT_BITS];

int vt_handle_find(uint64_t key)
{
    const struct vt_handle **slot = &recent[key >> (64 - RECENT_BITS)];
    const struct vt_handle *handle = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (VT_LIKELY(handle != NULL && handle->key == key))
        return handle->number;
    vt_lock();
    handle = vt_map_get(&by_key, key);
    vt_unlock();
    if (handle == NULL)
        return 0;
    __atomic_store_n(slot, handle, __ATOMIC_RELEASE);
    return handle->number;
}

bool vt_handle_alias(int number, const struct vt_handle *handle)
{
    vt_lock();
    const struct vt_handle **page = vt_handle_pages[number / VT_HANDLE_PAGE];
    if (page == NULL)
        page = calloc(VT_HANDLE_PAGE, sizeof(void *));
    if (page != NULL) {
        __atomic_store_n(&page[number % VT_HANDLE_PAGE], handle, __ATOMIC_RELEASE);
        __atomic_store_n(&vt_handle_pages[number / VT_HANDLE_PAGE], page, __ATOMIC_RELEASE);
    }
    vt_unlock();
    return page != NULL;
}

static struct vt_handle *copy_of(const struct vt_handle *handle)
{
    size_t members_size = handle->member_count * sizeof *handle->members;
    size_t name_size = handle->name ? strlen(handle->name) + 1 : 0;
    struct vt_handle *copy = malloc(sizeof *copy + members_size + name_size);
    if (copy == NULL)
        return NULL;
    *copy = *handle;
    if (members_size > 0)
        copy->members = memcpy(copy + 1, handle->members, members_size);
    if (name_size > 0)
        copy->name = memcpy((char *)(copy + 1) + members_size, handle->name, name_size);
    return copy;
}

static int add(const struct vt_handle *handle)
{
    struct vt_handle *copy = handle->number < VT_HANDLE_LIMIT ? copy_of(handle) : NULL;
    if (copy == NULL || !vt_handle_alias(copy->number, copy)) {
        free(copy);
        return -VT_ERR_NOMEMORY;
    }
    vt_map_put(&by_key, copy->key, copy);
    return ++last_number;
}

int vt_handle_add(uint64_t key, struct vt_handle handle)
{
    vt_lock();
    handle.key = key;
    handle.number = last_number + 1;
    int number = vt_handle_find(key);
    if (number == 0)
        number = add(&handle);
    vt_unlock();
    return number;
}
