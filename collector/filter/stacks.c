#include "collector/filter/stacks.h"

#include "collector/definitions.h"
#include "collector/python/python.h"
#include "collector/record.h"
#include "config/config.h"
#include "util/script_lines.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>

enum {
    OWN_FRAMES = 24 /* at most: ours, a language binding's and another tool's */
};

typedef int unwinder(void **addresses, int size);

/* libunwind is over ten times faster than backtrace(). It is loaded locally, or its _Unwind_*
 * functions would take over the program's exceptions. */
static unwinder *choose_unwinder(void)
{
    static unwinder *chosen;
    unwinder *found = __atomic_load_n(&chosen, __ATOMIC_ACQUIRE);
    if (VT_LIKELY(found != NULL))
        return found;
    if (vt_config()->pctrace_fast) {
        void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
        found = library ? (unwinder *)dlsym(library, "unw_backtrace") : NULL;
        if (found == NULL)
            dlerror();
    }
    found = found ? found : backtrace;
    __atomic_store_n(&chosen, found, __ATOMIC_RELEASE);
    return found;
}

static VT_COLD uint32_t define_stack(struct vt_thread *thread, void *const *addresses, int count)
{
    uint64_t start = vt_clock_ticks();
    uint32_t site = 0;
    bool defined = false;
    while (count-- > 0) {
        uint32_t known = vt_known_site(addresses[count], site);
        defined |= known == 0;
        site = known != 0 ? known : vt_define_site_below(addresses[count], site);
    }
    if (defined)
        vt_write_overhead(thread, STF_OVERHEAD_SYMBOLS, start);
    return site;
}

/* Returns how many of `addresses` are wanted, from `*first` on. */
static int unwind(const void *caller, struct vt_levels levels, void **addresses, int *first)
{
    int saved_errno = errno;
    int wanted = levels.skip + levels.depth;
    int count = vt_script_line_at(caller) ? vt_python_stack((const void **)addresses, wanted)
                                          : choose_unwinder()(addresses, OWN_FRAMES + wanted);
    errno = saved_errno;
    int at = 0;
    while (at < count && addresses[at] != caller)
        at++;
    if (at == count) { /* the unwinder lost its way */
        addresses[0] = (void *)caller;
        at = 0;
        count = 1;
    }
    *first = at + levels.skip;
    return count - *first < levels.depth ? count - *first : levels.depth;
}

uint32_t vt_stack_site(struct vt_thread *thread, struct vt_stack_cache *cache, const void *caller,
                       struct vt_levels levels)
{
    if (caller == NULL || levels.depth == 0)
        return 0;
    void *addresses[OWN_FRAMES + 2 * VT_LEVELS_MAX];
    addresses[0] = (void *)caller;
    int first = 0;
    int count = levels.skip + levels.depth > 1 ? unwind(caller, levels, addresses, &first) : 1;
    if (count <= 0)
        return 0;
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = vt_hash_add(hash, (uintptr_t)addresses[first + i]);
    __typeof__(&cache->entries[0]) entry = &cache->entries[hash >> (64 - VT_STACK_CACHE_BITS)];
    if (entry->hash != hash) {
        entry->site = define_stack(thread, addresses + first, count);
        entry->hash = hash;
    }
    return entry->site;
}
