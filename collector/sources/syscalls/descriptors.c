/* The kernel is asked about a descriptor at its first use, so it does not matter who opened it. */
#include "collector/core/streams/definitions.h"
#include "collector/sources/syscalls/syscalls.h"
#include "util/map.h"
#include "util/process_state.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    UNKNOWN,
    NO_FILE,
    FIRST_FILE_ID = 1 << 30, /* beyond those of MPI */
    CACHED_DESCRIPTORS = 1 << 16,
    MOST_REMEMBERED = 1 << 14
};

static _Atomic uint32_t files[CACHED_DESCRIPTORS];

static uint32_t define_file(const char *path)
{
    static struct vt_map ids;
    static uint32_t count;
    uint64_t identity = vt_hash_text(0, path);
    vt_lock();
    uint32_t id = (uint32_t)vt_map_get_number(&ids, identity);
    if (id == 0) {
        if (ids.count >= MOST_REMEMBERED)
            vt_map_clear(&ids);
        id = FIRST_FILE_ID + count++;
        vt_map_put_number(&ids, identity, id);
        VT_DEFINE(STF_FILE, path, id, (int64_t)identity, 0);
    }
    vt_unlock();
    return id;
}

static VT_COLD uint32_t look_up(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return UNKNOWN;
    if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return NO_FILE;
    char link[48];
    char path[PATH_MAX];
    snprintf(link, sizeof link, VT_PROC_SELF("fd/%d"), descriptor);
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    return define_file(length > 0 ? path : link);
}

uint32_t descriptors_file(int descriptor)
{
    bool is_cached = (unsigned)descriptor < CACHED_DESCRIPTORS;
    uint32_t file = is_cached ? files[descriptor] : UNKNOWN;
    if (VT_UNLIKELY(file == UNKNOWN) && descriptor >= 0) {
        file = look_up(descriptor);
        if (is_cached)
            files[descriptor] = file;
    }
    return file >= FIRST_FILE_ID ? file : 0;
}

void descriptors_forget(int descriptor)
{
    if ((unsigned)descriptor < CACHED_DESCRIPTORS)
        files[descriptor] = UNKNOWN;
}
