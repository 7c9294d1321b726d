/* What has become of another process of this host. */
#ifndef VT_UTIL_PROCESS_STATE_H
#define VT_UTIL_PROCESS_STATE_H

#include <sys/types.h>

enum vt_process_state {
    VT_PROCESS_ALIVE,
    VT_PROCESS_STOPPED, /* by a signal or a debugger */
    VT_PROCESS_GONE
};

enum vt_process_state vt_process_state(pid_t pid);

#endif
