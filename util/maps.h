/* The memory mappings of a process, from /proc. */
#ifndef VT_UTIL_MAPS_H
#define VT_UTIL_MAPS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct vt_mapping {
    uintptr_t start, end;
    char permissions[5]; /* "r-xp" */
    uint64_t offset;     /* in the file */
    ino_t inode;
    const char *name; /* a path, "[stack]" or the like, or ""; valid during the visit */
};

/* Visits the mappings of `pid`, or with 0 this process's, upwards until `visit` returns false.
 * Returns whether all were read and visited. */
bool vt_maps_visit(pid_t pid, bool (*visit)(const struct vt_mapping *mapping, void *context),
                   void *context);

#endif
