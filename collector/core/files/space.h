/* Leaves room on the file system for the program's own output; docs/tracing.md gives the rule.
 * Call with vt_lock() held, or before the trace is open. */
#ifndef VT_COLLECTOR_CORE_FILES_SPACE_H
#define VT_COLLECTOR_CORE_FILES_SPACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Beside errno values. */
enum {
    VT_SPACE_RESERVED = 1 << 16, /* what is still free is the program's */
    VT_SPACE_GIVEN_BACK          /* the quota ran out, and the data file was cut */
};

/* What this process has written to one file. All zeros is ready for use. */
struct vt_space {
    int64_t taken;
    int64_t allowance; /* may be taken without another look at the file system... */
    double deadline;   /* ...until this time */
};

/* Before `size` bytes are added to the file, or to a new one if `descriptor` is a folder's. Fails
 * with VT_SPACE_RESERVED in errno. */
bool vt_space_take(struct vt_space *space, int descriptor, size_t size, int world_size);

/* A quota does not show until a write fails. Then this gives the size to cut a data file to: the
 * start of a chunk. -1 if nothing is to be given back. */
off_t vt_space_cut_point(int descriptor);

/* As strerror(), and for the values above. */
const char *vt_space_error_text(int error);

#endif
