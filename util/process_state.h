/* What the kernel knows of the processes and threads of this host. */
#ifndef VT_UTIL_PROCESS_STATE_H
#define VT_UTIL_PROCESS_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum vt_process_state {
    VT_PROCESS_ALIVE,
    VT_PROCESS_STOPPED, /* by a signal or a debugger */
    VT_PROCESS_GONE
};

enum vt_process_state vt_process_state(pid_t pid);

/* The CPU time of a thread of this process; 0 once it has ended. */
int64_t vt_thread_cpu_ns(pid_t tid);

/* The path of this process's file `name` in /proc. Those in /proc/self are empty once main() has
 * called pthread_exit(). Until then they are the better ones, since Valgrind and QEMU put their
 * guest's in the place of those alone. */
#define VT_PROC_SELF(name) \
    (vt_main_thread_has_ended() ? "/proc/thread-self/" name : "/proc/self/" name)

bool vt_main_thread_has_ended(void);

#endif
