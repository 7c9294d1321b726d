/* The handles that the API gives out. All kinds share one range of numbers, so a handle of the
 * wrong kind is noticed. Handles live for good, and looking one up takes no lock. */
#ifndef VT_COLLECTOR_API_HANDLES_H
#define VT_COLLECTOR_API_HANDLES_H

#include "collector/api/api.h"
#include "util/compiler.h"
#include "util/hash.h"

enum vt_handle_kind {
    VT_HANDLE_CLASS,
    VT_HANDLE_STATE,
    VT_HANDLE_LOCATION,
    VT_HANDLE_SCOPE,
    VT_HANDLE_GROUP /* a single process or thread too, without a name */
};

/* Ranks from `first` to `last`: that thread of each, or all their threads. */
struct vt_members {
    int first, last, thread;
};

struct vt_handle {
    enum vt_handle_kind kind;
    uint32_t function;       /* of a state or scope */
    uint32_t site, end_site; /* of a scope; a location has the first */
    const char *name;        /* of a class or group */
    const struct vt_members *members;
    size_t member_count;

    int number;
    uint64_t key;
};

enum {
    VT_HANDLE_PAGE = 1 << 12,
    VT_HANDLE_LIMIT = 2 * (VT_MAX_USERCODE + 1)
};

extern const struct vt_handle **vt_handle_pages[VT_HANDLE_LIMIT / VT_HANDLE_PAGE];

/* NULL unless `number` is a handle of that kind. */
VT_INLINE const struct vt_handle *vt_handle_get(int number, enum vt_handle_kind kind)
{
    unsigned at = (unsigned)number;
    if (VT_UNLIKELY(at >= VT_HANDLE_LIMIT))
        return NULL;
    const struct vt_handle **page =
        __atomic_load_n(&vt_handle_pages[at / VT_HANDLE_PAGE], __ATOMIC_ACQUIRE);
    const struct vt_handle *handle =
        page ? __atomic_load_n(&page[at % VT_HANDLE_PAGE], __ATOMIC_ACQUIRE) : NULL;
    return handle != NULL && handle->kind == kind ? handle : NULL;
}

/* Stands for the arguments of a definition. */
static inline uint64_t vt_handle_key(enum vt_handle_kind kind, const char *text, uint64_t detail)
{
    return vt_hash_text(vt_hash_add(kind, detail), text);
}

/* The number of the handle with that key, or 0. */
int vt_handle_find(uint64_t key);

/* Returns the number of a copy of `handle`, with its name and members, or that of an earlier one
 * with the same key, or -VT_ERR_NOMEMORY. */
int vt_handle_add(uint64_t key, struct vt_handle handle);

/* Makes `number`, which is at most VT_MAX_USERCODE, stand for `handle` too. False without memory.
 */
bool vt_handle_alias(int number, const struct vt_handle *handle);

#endif
