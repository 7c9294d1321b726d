/* Preloaded, counts the operations that need room for a trace's files. From number FAULT_AT on they
 * find the disk full, or with FAULT=kill that one ends the process. A write gets half-way first. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static long operations;

static bool is_trace(const char *path)
{
    return strstr(path, ".stf") != NULL || strstr(path, ".prot") != NULL;
}

static bool is_open_trace(int file)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && is_trace(path);
}

/* Negative before the fault, 0 at it. */
static long count_operation(void)
{
    const char *at = getenv("FAULT_AT");
    return at ? operations++ - strtol(at, NULL, 10) : -1;
}

static int fail(void)
{
    const char *fault = getenv("FAULT");
    mkdir("struck", 0700);
    if (fault != NULL && strcmp(fault, "kill") == 0)
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (flags & O_CREAT && is_trace(path) && count_operation() >= 0 && access(path, F_OK) != 0)
        return fail();
    return REAL(open)(path, flags, mode);
}

ssize_t write(int file, const void *data, size_t size)
{
    struct stat status;
    bool grows = is_open_trace(file) && fstat(file, &status) == 0 &&
                 (fcntl(file, F_GETFL) & O_APPEND || lseek(file, 0, SEEK_CUR) >= status.st_size);
    long past = grows ? count_operation() : -1;
    return past > 0 ? fail() : REAL(write)(file, data, past == 0 && size > 1 ? size / 2 : size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
