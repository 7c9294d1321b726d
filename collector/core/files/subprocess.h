/* Starts programs of our own installation, without LD_PRELOAD and the job's options. Not with
 * vt_lock() held, unless the process is exiting. */
#ifndef VT_COLLECTOR_CORE_FILES_SUBPROCESS_H
#define VT_COLLECTOR_CORE_FILES_SUBPROCESS_H

#include <stdbool.h>

enum vt_program {
    VT_PROGRAM_STFTOOL,
    VT_PROGRAM_COPY_LIVE
};

/* For the caller to free; NULL without memory. */
char *vt_subprocess_path(enum vt_program program);

/* Runs words[0] to its end. On failure errno is set, to 0 if the program ran. Only for a process
 * that is exiting: it takes SIGCHLD from the program, which knows nothing of this child. */
bool vt_subprocess_run(char *const words[]);

/* Starts words[0] in a session of its own, with all signals blocked. It is no child of this
 * process, which so gets no SIGCHLD and has nothing to wait for. Sets errno. */
bool vt_subprocess_detach(char *const words[]);

#endif
