#include "util/process_state.h"

#include "util/text_file.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    return state == 'Z' || state == 'X' ? VT_PROCESS_GONE : VT_PROCESS_ALIVE;
}
