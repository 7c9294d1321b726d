/* Preloaded, prints the mode of each file that is made in $TMPDIR or in shared memory. It looks as
 * the file is unlinked, which is the last moment at which another user could open it. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void show(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        fprintf(stderr, "temporary %o %s\n", status.st_mode & ACCESSPERMS, path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int unlink(const char *path)
{
    const char *folder = getenv("TMPDIR");
    if (folder != NULL && strncmp(path, folder, strlen(folder)) == 0)
        show(path);
    return REAL(unlink)(path);
}

int shm_unlink(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/dev/shm/%s", name);
    show(path);
    return REAL(shm_unlink)(name);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
