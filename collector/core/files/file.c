#include "collector/core/files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static sigset_t size_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    return set;
}

static sigset_t hold_size_signal(void)
{
    sigset_t held = size_signal();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &held, &before);
    return before;
}

/* Returns whether there was no error. */
static bool release_size_signal(const sigset_t *before, int error)
{
    sigset_t held = size_signal();
    if (error == EFBIG)
        sigtimedwait(&held, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = error ? error : errno;
    return error == 0;
}

bool vt_file_append(int descriptor, const void *data, size_t size)
{
    sigset_t before = hold_size_signal();
    int error = 0;
    for (size_t done = 0; done < size && error == 0;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            error = errno;
    }
    return release_size_signal(&before, error);
}

bool vt_file_reserve(int descriptor, size_t size, off_t *offset)
{
    void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED)
        return false;
    sigset_t before = hold_size_signal();
    ssize_t written;
    while ((written = write(descriptor, zeros, size)) < 0 && errno == EINTR)
        continue;
    int error = written < 0 ? errno : 0;
    /* A short write does not say why, but the next one does. */
    if (written >= 0 && (size_t)written < size)
        error = write(descriptor, zeros, size - (size_t)written) < 0 ? errno : ENOSPC;
    *offset = lseek(descriptor, 0, SEEK_CUR) - (off_t)size;
    munmap(zeros, size);
    return release_size_signal(&before, error);
}

static bool set_lock(int descriptor, int command, short type, enum vt_file_lock lock)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = lock, .l_len = 1};
    while (fcntl(descriptor, command, &range) != 0) {
        if (errno == EACCES)
            errno = EAGAIN;
        if (errno != EINTR)
            return false;
    }
    return true;
}

bool vt_file_lock(int descriptor, enum vt_file_lock lock, bool wait)
{
    return set_lock(descriptor, wait ? F_OFD_SETLKW : F_OFD_SETLK, F_WRLCK, lock);
}

void vt_file_unlock(int descriptor, enum vt_file_lock lock)
{
    set_lock(descriptor, F_OFD_SETLK, F_UNLCK, lock);
}

void vt_file_make_folder(const char *path)
{
    char *copy = strdup(path);
    if (copy != NULL)
        mkdir(dirname(copy), ACCESSPERMS);
    free(copy);
}
