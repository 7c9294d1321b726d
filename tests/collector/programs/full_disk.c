/* Preloaded, makes the files of a trace meet a full disk once one holds DISK_ROOM bytes. With
 * DISK_QUOTA they meet a quota. Files in a folder named "spare" have room. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t room_in(int file)
{
    char link[64], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *setting = getenv("DISK_ROOM");
    if (setting == NULL || readlink(link, path, sizeof path - 1) < 0 || !strstr(path, ".stf") ||
        strstr(path, "/spare/") || fstat(file, &status) != 0)
        return SSIZE_MAX;
    long room = strtol(setting, NULL, 10) - status.st_size;
    return room > 0 ? (size_t)room : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int file, const void *data, size_t size)
{
    size_t room = room_in(file);
    if (room == 0) {
        errno = getenv("DISK_QUOTA") ? EDQUOT : ENOSPC;
        return -1;
    }
    ssize_t (*real)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    return real(file, data, size < room ? size : room);
}
