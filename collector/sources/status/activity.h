/* Looks at a thread without its noticing: no signal is sent, and it is not stopped. The kernel
 * tells where a blocked thread is, and one that runs is sampled once by perf_event_open(). */
#ifndef VT_COLLECTOR_SOURCES_STATUS_ACTIVITY_H
#define VT_COLLECTOR_SOURCES_STATUS_ACTIVITY_H

#include "collector/core/callpath/thread_image.h"
#include "stf/records.h"

#include <sys/types.h>

struct vt_activity {
    enum stf_activity kind;
    char detail[256]; /* the file of a file call; why a running thread has no stack; or empty */
};

/* `image` brings the process's memory. `walk` is empty if the stack is not known. */
void vt_activity_of(pid_t pid, pid_t tid, struct vt_thread_image image, bool may_sample,
                    struct vt_activity *activity, struct vt_walk *walk);

#endif
