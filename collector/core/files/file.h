/* File operations that cannot harm the job. A write past `ulimit -f` fails with EFBIG, without the
 * SIGXFSZ that would end the process. Each sets errno if it fails. */
#ifndef VT_COLLECTOR_CORE_FILES_FILE_H
#define VT_COLLECTOR_CORE_FILES_FILE_H

#include "stf/format.h"

#include <stdbool.h>
#include <sys/types.h>

/* The bytes of a trace's files that serve as locks. */
enum vt_file_lock {
    VT_LOCK_IN_USE = STF_IN_USE_BYTE, /* held by rank 0 while the job runs */
    VT_LOCK_APPEND,
    VT_LOCK_STATE
};

bool vt_file_append(int descriptor, const void *data, size_t size);

/* Adds zeros in one piece to a file that is open with O_APPEND, and tells where they start. They
 * are written out, since a hole would raise SIGBUS when a full disk cannot fill it. */
bool vt_file_reserve(int descriptor, size_t size, off_t *offset);

/* EAGAIN if `wait` is false and another holds the lock. Some file systems have no locks. */
bool vt_file_lock(int descriptor, enum vt_file_lock lock, bool wait);
void vt_file_unlock(int descriptor, enum vt_file_lock lock);

/* Creates the folder that `path` is in, if that folder's own parent exists. */
void vt_file_make_folder(const char *path);

#endif
