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

static bool give_up(void)
{
    static bool warned;
    if (!warned)
        vt_log_warn("cannot reach the other ranks through %s: %s", path, strerror(errno));
    warned = true;
    return false;
}

static bool unlock(bool is_done)
{
    if (!is_done)
        give_up();
    if (file >= 0 && close(file) != 0)
        is_done = give_up();
    unlink(lock_path);
    return is_done;
}

/* Opened anew each time: that is when a network file system shows what others wrote. */
bool vt_votes_lock(struct vt_votes *votes)
{
    int lock;
    for (int attempt = 1;
         (lock = open(lock_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE)) < 0;
         attempt++) {
        if (errno != EEXIST || attempt == MOST_ATTEMPTS)
            return give_up();
        usleep(RETRY_US);
    }
    close(lock);
    file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    as_read = (struct vt_votes){0};
    if (file < 0 || pread(file, &as_read, sizeof as_read, 0) < 0)
        return unlock(false);
    *votes = as_read;
    return true;
}

bool vt_votes_unlock(const struct vt_votes *votes)
{
    bool is_empty = votes->stuck == 0 && votes->ready == 0;
    if (is_empty)
        unlink(path);
    return unlock(is_empty || memcmp(votes, &as_read, sizeof as_read) == 0 ||
                  vt_file_append(file, votes, sizeof *votes));
}
