/* A run in which nothing was checked says why, writes its report files and fails. This part lives
 * in libVTmc.so itself, since no back end may ever be loaded. Uses no MPI type.
 *
 * It acts at the exit of the process that `veritrace check` started, if neither that nor any
 * descendant was checked, and of a rank that has used MPI out of our sight. Other processes that
 * have the library preloaded, such as shells and launchers, are left alone. */
#ifndef VT_CHECKER_NOTHING_CHECKED_H
#define VT_CHECKER_NOTHING_CHECKED_H

/* Says it and writes the files. Rank 0 reports for the job: on other ranks this does nothing, and
 * returns 0. Otherwise it returns the status to exit with. */
int veritrace_nothing_checked(const char *reason);

/* Or NULL. The back end may set it, and _exit() calls it as exit() would call a handler. */
extern void (*veritrace_before_exit)(int status);

#endif
