#include "collector/core/files/subprocess.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef VT_BINDIR /* the build defines them */
#define VT_BINDIR "/usr/local/bin"
#define VT_LIBEXECDIR "/usr/local/libexec/veritrace"
#endif

enum {
    STACK_SIZE = 256 << 10
};

struct launch {
    char *const *words;
    char *environment[3];
    int error;
};

/* Beside this library if it can, so that a prefix may be moved. */
char *vt_subprocess_path(enum vt_program program)
{
    static const struct {
        const char *relative, *installed;
    } places[] = {
        [VT_PROGRAM_STFTOOL] = {"../bin/stftool", VT_BINDIR "/stftool"},
        [VT_PROGRAM_COPY_LIVE] = {"../libexec/veritrace/veritrace-copy-live",
                                  VT_LIBEXECDIR "/veritrace-copy-live"},
    };
    Dl_info library;
    char *path = NULL;
    if (dladdr(places, &library) != 0 && library.dli_fname != NULL &&
        asprintf(&path, "%.*s%s", (int)(basename(library.dli_fname) - library.dli_fname),
                 library.dli_fname, places[program].relative) >= 0) {
        if (access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return strdup(places[program].installed);
}

static struct launch prepare(char *const words[])
{
    struct launch launch = {.words = words};
    size_t count = 0;
    for (char **entry = environ; entry != NULL && *entry != NULL && count < 2; entry++) {
        if (strstr(*entry, "LD_LIBRARY_PATH=") == *entry || strstr(*entry, "TMPDIR=") == *entry)
            launch.environment[count++] = *entry;
    }
    return launch;
}

bool vt_subprocess_run(char *const words[])
{
    struct launch launch = prepare(words);
    pid_t child = 0;
    int status = 0;
    signal(SIGCHLD, SIG_DFL);
    int error = posix_spawn(&child, words[0], NULL, NULL, words, launch.environment);
    while (error == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    errno = error;
    return error == 0 && status == 0;
}

static int start_and_exit(void *argument)
{
    struct launch *launch = argument;
    pid_t child = 0;
    setsid();
    launch->error =
        posix_spawn(&child, launch->words[0], NULL, NULL, launch->words, launch->environment);
    return 0;
}

/* The process in between shares our memory, as after vfork(), and signals nothing when it ends. */
bool vt_subprocess_detach(char *const words[])
{
    struct launch launch = prepare(words);
    char *stack = malloc(STACK_SIZE);
    if (stack == NULL)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = clone(start_and_exit, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, &launch);
    if (between < 0)
        launch.error = errno;
    else
        waitpid(between, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(stack);
    errno = launch.error;
    return errno == 0;
}
