/* The executable and the shared libraries of this process. All of this is thread-safe. */
#ifndef VT_UTIL_MODULES_H
#define VT_UTIL_MODULES_H

#include "util/hash.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Its pointers are valid while the module is loaded. */
struct vt_module {
    const char *name;        /* as the loader has it: empty for the executable; NULL for none */
    uintptr_t bias;          /* added to the addresses in its file */
    uintptr_t start, end;    /* of its segments in memory */
    const uint8_t *build_id; /* GNU's; NULL if it has none */
    size_t build_id_size;
};

/* Unlike dladdr(), this searches no symbol table and does not wait for a dlopen() to end. */
struct vt_module vt_module_at(const void *address);

/* The first module that `matches`, which must not call the loader. Those that are loaded come
 * before the stand-ins of those that were. */
struct vt_module vt_module_find(bool (*matches)(const struct vt_module *module, void *context),
                                void *context);

/* The module's file, by a path that does not depend on the working folder. Keeps errno. */
void vt_module_path(const struct vt_module *module, char path[PATH_MAX]);

/* Where to read that file, which may have been renamed or rebuilt since it was loaded. Empty if it
 * is gone. Only for a module with a build id may this be another build, which the id shows. */
void vt_module_source(const struct vt_module *module, char path[PATH_MAX]);

/* A module that the program has unloaded. Other code may soon lie at its addresses.
 *
 * One of those addresses plus `to_stand_in` is a stand-in: nothing is mapped there, but the
 * functions here and in symbols.h answer for it as they did for the address, for good. */
struct vt_unloaded {
    uintptr_t start, end;
    uintptr_t to_stand_in;
};

static inline bool vt_unloaded_held(const struct vt_unloaded *unloaded, const void *address)
{
    return (uintptr_t)address - unloaded->start < unloaded->end - unloaded->start;
}

/* From now on `forget` runs once for each module that is unloaded, before dlclose() returns to the
 * program. To add it again does nothing. It runs on our own stack, in whichever thread unloads,
 * perhaps inside MPI or a destructor. So it may wait only for locks whose holders call neither MPI
 * nor the loader, as vt_lock()'s do not, and it must not call the loader itself. */
void vt_modules_on_unload(void (*forget)(const struct vt_unloaded *unloaded));

/* For a cache that other threads may not touch: a number that changes with each of those. */
extern _Atomic uint32_t vt_unload_count;

/* A key for what is known of the code at `address`. After an unloading it is a new one. */
static inline uint64_t vt_code_key(const void *address)
{
    return (uintptr_t)address + vt_unload_count * VT_HASH_MULTIPLIER;
}

/* For the one thread that reads code on other threads' stacks: lets dlclose() wait until the
 * release, so that the code stays mapped. False if a dlclose() goes on for too long. */
bool vt_modules_hold(void);
void vt_modules_release(void);

/* For the front, whose dlclose() this is. `next` is the one that the program would have had. */
int vt_modules_close(int (*next)(void *handle), void *handle);

#endif
