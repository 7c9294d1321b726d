#include "checker/nothing_checked.h"

#include "checker/engine/options.h"
#include "checker/engine/report/export.h"
#include "checker/engine/report/print.h"
#include "collector/core/files/launch.h"
#include "util/own_stack.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GRACE_MS = 300 /* for the other ranks, which a launcher kills at the first failure */
};

extern const void *veritrace_front;

void (*veritrace_before_exit)(int status);

static pid_t own_process; /* 0 if this one is no rank, and not under `veritrace check` */
static char first_folder[PATH_MAX];
static void (*next_exit)(int);
static atomic_flag has_reported = ATOMIC_FLAG_INIT;

int veritrace_nothing_checked(const char *reason)
{
    atomic_flag_test_and_set(&has_reported);
    vt_launch_note_checking();
    if (vt_launch_rank() > 0)
        return EXIT_SUCCESS;
    static struct checker_results results;
    snprintf(results.unchecked, sizeof results.unchecked, "%s", reason);
    checker_print_line(0, "ERROR", "nothing was checked: %s", reason);
    checker_options_load();
    checker_enabled = 0;
    checker_export(&results, false);
    if (vt_launch_rank() == 0)
        poll(NULL, 0, GRACE_MS);
    return EXIT_FAILURE;
}

static void check(void *status)
{
    const char *reason = vt_launch_lacks_checking() ? vt_launch_why_no_mpi()
                                                    : vt_launch_unseen_mpi(veritrace_front != NULL);
    if (!reason)
        return;
    if (*first_folder && chdir(first_folder) != 0) /* report files are named from there */
        *first_folder = '\0';
    int failure = veritrace_nothing_checked(reason);
    if ((*(int *)status & 0xff) == 0 && failure != 0)
        *(int *)status = failure;
}

/* Until its last step this is safe in a signal handler, and in the child of a vfork(). */
static int final_status(int status)
{
    if (own_process == getpid() && !vt_launch_is_checking() &&
        !atomic_flag_test_and_set(&has_reported))
        vt_on_own_stack(check, &status);
    return status;
}

/* glibc lets an exit handler call exit() again: the remaining handlers run, and streams are
 * flushed. */
static void last_exit_handler(int status, void *unused)
{
    (void)unused;
    int final = final_status(status);
    if (final != status)
        exit(final);
}

/* A handler that is registered while the destructors of libraries run comes after all of them. */
__attribute__((destructor)) static void await_other_destructors(void)
{
    if (own_process != 0)
        on_exit(last_exit_handler, NULL);
}

__attribute__((constructor)) static void note_start(void)
{
    next_exit = (void (*)(int))dlsym(RTLD_NEXT, "_exit");
    if (vt_launch_rank() < 0 && !getenv(VT_CHECK_MARK_VARIABLE))
        return;
    own_process = getpid();
    if (!getcwd(first_folder, sizeof first_folder))
        *first_folder = '\0';
}

/* That is how /bin/sh ends a script. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
 */
void _exit(int status)
{
    if (veritrace_before_exit)
        veritrace_before_exit(status);
    status = final_status(status);
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}
