#include "util/process_state.h"

#include "util/text_file.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A process counts as a zombie as soon as its main thread has ended. The folder has a link for each
 * thread, and two more. */
static bool has_other_threads(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink > 3;
}

enum vt_process_state vt_process_state(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    size_t size = 0;
    char *text = vt_file_read(path, &size);
    if (text == NULL) /* /proc may hide other users' processes */
        return kill(pid, 0) != 0 && errno == ESRCH ? VT_PROCESS_GONE : VT_PROCESS_ALIVE;
    const char *name_end = strrchr(text, ')');
    char state = 'X';
    if (name_end != NULL && name_end[1] != '\0')
        state = name_end[2];
    free(text);
    if (state == 'T' || state == 't')
        return VT_PROCESS_STOPPED;
    bool is_gone = state == 'X' || (state == 'Z' && !has_other_threads(pid));
    return is_gone ? VT_PROCESS_GONE : VT_PROCESS_ALIVE;
}

/* As pthread_getcpuclockid() makes the clock, which it can only do from a pthread_t. */
int64_t vt_thread_cpu_ns(pid_t tid)
{
    enum {
        THREAD_SCHEDULER_CLOCK = 6
    };
    struct timespec time = {0};
    clock_gettime((clockid_t)(~(unsigned)tid << 3 | THREAD_SCHEDULER_CLOCK), &time);
    return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

bool vt_main_thread_has_ended(void)
{
    int saved_errno = errno;
    bool has_ended = gettid() != getpid() && readlink("/proc/self/exe", &(char){0}, 1) < 0;
    errno = saved_errno;
    return has_ended;
}
