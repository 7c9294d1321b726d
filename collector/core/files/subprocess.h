/* Starts programs of our own installation, without LD_PRELOAD and the job's options. Not with
 * vt_lock() held, unless the process is exiting. */
#ifndef VT_COLLECTOR_CORE_FILES_SUBPROCESS_H
#define VT_COLLECTOR_CORE_FILES_SUBPROCESS_H

enum vt_program {
    VT_PROGRAM_STFTOOL,
    VT_PROGRAM_COPY_LIVE
};

/* For the caller to free; NULL without memory. */
char *vt_subprocess_path(enum vt_program program);

/* Runs words[0] to its end. Returns 0, an errno value, or -1 if it failed. Only for a process that
 * is exiting: it takes SIGCHLD from the program, which knows nothing of this child. */
int vt_subprocess_run(char *const words[]);

/* Starts words[0] in a session of its own, with all signals blocked. It is no child of this
 * process, which so gets no SIGCHLD and has nothing to wait for. Returns 0 or an errno value. */
int vt_subprocess_detach(char *const words[]);

#endif
