#include "collector/core/failure/votes.h"

#include "collector/core/files/file.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[PATH_MAX + 32];
static int file = -1;
static struct vt_votes as_read;

void vt_votes_locate(const struct vt_trace_plan *plan)
{
    snprintf(path, sizeof path, "%s.%08x.board.0", plan->path, (uint32_t)plan->run);
}

static bool give_up(int error)
{
    static bool warned;
    if (!warned)
        vt_log_warn("cannot reach the other ranks through %s: %s", path, strerror(error));
    warned = true;
    if (file >= 0)
        close(file);
    return false;
}

/* Opened anew each time: that is when a network file system shows what others wrote. */
bool vt_votes_lock(struct vt_votes *votes)
{
    for (;;) {
        file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
        int error = file < 0 ? errno : vt_file_lock(file, VT_LOCK_STATE, true);
        struct stat status = {0};
        if (error == 0 && fstat(file, &status) != 0)
            error = errno;
        if (error != 0 && error != ESTALE)
            return give_up(error);
        if (status.st_nlink > 0)
            break;
        if (file >= 0) /* removed while we waited */
            close(file);
    }
    as_read = (struct vt_votes){0};
    if (pread(file, &as_read, sizeof as_read, 0) < 0)
        return give_up(errno);
    *votes = as_read;
    return true;
}

bool vt_votes_unlock(const struct vt_votes *votes)
{
    int error = 0;
    if (votes->stuck == 0 && votes->ready == 0)
        unlink(path);
    else if (memcmp(votes, &as_read, sizeof as_read) != 0)
        error = vt_file_append(file, votes, sizeof *votes);
    if (error != 0)
        return give_up(error);
    vt_file_unlock(file, VT_LOCK_STATE); /* a forked child may share the descriptor */
    close(file);
    return true;
}
