#include "collector/core/failure/votes.h"

#include "collector/core/files/file.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RETRY_US = 2000,
    MOST_ATTEMPTS = 5000
};

/* Whoever has created the second file may use the first. That needs no locks. */
static char path[PATH_MAX + 32], lock_path[PATH_MAX + 32];
static int file = -1;
static struct vt_votes as_read;

void vt_votes_locate(const struct vt_trace_plan *plan)
{
    snprintf(path, sizeof path, "%s.%08x.board.0", plan->path, (uint32_t)plan->run);
    snprintf(lock_path, sizeof lock_path, "%s.%08x.board.1", plan->path, (uint32_t)plan->run);
}

static bool give_up(int error)
{
    static bool warned;
    if (!warned)
        vt_log_warn("cannot reach the other ranks through %s: %s", path, strerror(error));
    warned = true;
    return false;
}

static bool unlock(int error)
{
    if (file >= 0 && close(file) != 0 && error == 0)
        error = errno;
    unlink(lock_path);
    return error == 0 || give_up(error);
}

/* Opened anew each time: that is when a network file system shows what others wrote. */
bool vt_votes_lock(struct vt_votes *votes)
{
    int lock;
    for (int attempt = 1;
         (lock = open(lock_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE)) < 0;
         attempt++) {
        if (errno != EEXIST || attempt == MOST_ATTEMPTS)
            return give_up(errno);
        usleep(RETRY_US);
    }
    close(lock);
    file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    as_read = (struct vt_votes){0};
    if (file < 0 || pread(file, &as_read, sizeof as_read, 0) < 0)
        return unlock(errno);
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
    return unlock(error);
}
