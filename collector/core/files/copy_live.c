/* veritrace-copy-live LIVE-FILE COPY
 *
 * Where the trace's folder cannot be mapped, a node's live file is in a temporary folder, which
 * other nodes do not see and a scheduler may wipe. This program copies it beside the trace once the
 * ranks have died, and now and then before, in case that it is killed with them.
 *
 * Each rank holds a shared lock on the file for as long as it lives. Ranks that end normally remove
 * the file and its copy. */
#include "stf/live_file.h"
#include "util/clock.h"
#include "util/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    LONGEST_PAUSE_SECONDS = 10,
    PAUSE_PER_COPYING = 100 /* a slow file system gets longer pauses */
};

static char buffer[1 << 20];

/* A launcher waits until the pipes of its ranks are closed. */
static void close_inherited(void)
{
    DIR *list = opendir("/proc/self/fd");
    if (list == NULL)
        exit(EXIT_FAILURE);
    for (const struct dirent *entry; (entry = readdir(list)) != NULL;) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(list))
            close(descriptor);
    }
    closedir(list);
}

static bool is_removed(int live)
{
    struct stat status;
    return fstat(live, &status) != 0 || status.st_nlink == 0;
}

static uint64_t content_hash(int live)
{
    uint64_t hash = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(live, buffer, sizeof buffer, at)) > 0; at += got)
        hash = vt_hash_bytes(hash, buffer, (size_t)got);
    return hash;
}

static bool has_ample_room(int live, int out)
{
    struct stat status;
    struct statvfs room;
    return fstat(live, &status) != 0 || fstatvfs(out, &room) != 0 || room.f_blocks == 0 ||
           room.f_bavail * room.f_frsize / 4 > (uint64_t)status.st_size;
}

/* Ranks may be writing. A block's header is read before its columns, so they hold all that it
 * counts; and if the block was begun anew in between, the data file has the copy that is read. */
static bool copy(int live, const char *provisional, const char *target, bool is_last)
{
    int out = open(provisional, O_WRONLY | O_CREAT | O_EXCL, DEFFILEMODE);
    if (out < 0)
        return false;
    bool whole = is_last || has_ample_room(live, out);
    ssize_t got = 0;
    for (off_t at = 0; whole && (got = pread(live, buffer, sizeof buffer, at)) > 0; at += got)
        whole = write(out, buffer, (size_t)got) == got;
    whole = close(out) == 0 && whole && got == 0 && rename(provisional, target) == 0;
    if (!whole)
        unlink(provisional);
    return whole;
}

static void interrupt(int number)
{
    (void)number;
}

/* 0 once all ranks have ended, EINTR if the time is up, or another errno value. */
static int await_end(int live, unsigned seconds)
{
    sigset_t alarm_only;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
    alarm(seconds);
    int error = flock(live, LOCK_EX) == 0 ? 0 : errno;
    alarm(0);
    return error;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: veritrace-copy-live LIVE-FILE COPY (traced jobs start this themselves)\n",
              stderr);
        return 2;
    }
    close_inherited();
    const char *target = argv[2];
    const char *name = basename(target);
    char *provisional = NULL;
    int live = open(argv[1], O_RDONLY | O_NOFOLLOW);
    if (live < 0 || asprintf(&provisional, "%.*s.%s.part", (int)(name - target), target, name) < 0)
        return EXIT_FAILURE;

    uint64_t copied = 0;
    int error;
    for (unsigned pause = 1; (error = await_end(live, pause)) == EINTR;) {
        double start = vt_clock_seconds();
        uint64_t hash = content_hash(live);
        if (hash != copied && !stf_live_file_is_closed(live) &&
            copy(live, provisional, target, false))
            copied = hash;
        unsigned fair = (unsigned)(PAUSE_PER_COPYING * (vt_clock_seconds() - start));
        pause = MAX(MIN(2 * pause, LONGEST_PAUSE_SECONDS), fair);
    }
    bool is_closed = error == 0 && stf_live_file_is_closed(live);
    if (is_closed)
        unlink(target);
    if (error == 0 && (is_closed || copy(live, provisional, target, true)) && !is_removed(live))
        unlink(argv[1]);
    free(provisional);
    return error == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
