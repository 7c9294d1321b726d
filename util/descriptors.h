/* File descriptors that stay open while the program runs, and which file one is open on. */
#ifndef VT_UTIL_DESCRIPTORS_H
#define VT_UTIL_DESCRIPTORS_H

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    VT_HIGH_DESCRIPTOR = 200 /* clear of those that programs and scripts choose themselves */
};

/* Moves a new descriptor out of the program's way, which so gets the numbers that it would without
 * us, and returns it. It is closed on exec. -1 stays -1, and errno stays too. Take no lock with
 * F_SETLK before this. */
static inline int vt_descriptor_set_aside(int descriptor)
{
    int saved_errno = errno;
    int high = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, VT_HIGH_DESCRIPTOR);
    if (high >= 0)
        close(descriptor);
    errno = saved_errno;
    return high >= 0 ? high : descriptor;
}

static inline bool vt_is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* The program may have closed a descriptor of ours, and reused its number. */
static inline bool vt_descriptor_is_on(int descriptor, const struct stat *file)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && vt_is_same_file(&status, file);
}

#endif
