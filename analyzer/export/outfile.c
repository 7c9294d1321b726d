#include "analyzer/export/outfile.h"

#include "util/clock.h"
#include "util/failure.h"

#include <sys/stat.h>
#include <unistd.h>

bool outfile_failure(const char *path, int cause, char **error)
{
    return vt_fail(error, "cannot write %s: %s", path, strerror(cause));
}

char *outfile_provisional_name(const char *path)
{
    uint64_t unique = vt_hash_add((uint64_t)getpid(), (uint64_t)vt_clock_ns(CLOCK_REALTIME));
    return must_format("%s-%08x.part", path, (uint32_t)unique);
}

bool outfile_open(struct outfile *file, const char *path, char **error)
{
    struct stat status;
    *file = (struct outfile){0};
    bool exists = stat(path, &status) == 0;
    if (strcmp(path, "-") == 0) {
        file->stream = stdout;
    } else if (exists && !S_ISREG(status.st_mode)) {
        file->stream = fopen(path, "we");
    } else {
        /* A link stays a link: /dev/stdout is one. */
        file->path = exists ? realpath(path, NULL) : NULL;
        file->provisional_path = outfile_provisional_name(file->path ? file->path : path);
        file->stream = fopen(file->provisional_path, "wxe");
    }
    if (file->stream == NULL) {
        outfile_failure(path, errno, error);
        free(file->provisional_path);
        free(file->path);
        return false;
    }
    if (file->path == NULL)
        file->path = must_format("%s", path);
    return true;
}

int outfile_settle(FILE *stream)
{
    /* After a failed write, trying again is the way to learn the cause. */
    bool failed = ferror(stream);
    errno = EIO;
    if (failed)
        fputc('\n', stream);
    failed |= fflush(stream) != 0;
    int error = failed || (fsync(fileno(stream)) != 0 && errno != EINVAL) ? errno : 0;
    return fclose(stream) != 0 && error == 0 ? errno : error;
}

bool outfile_close(struct outfile *file, char **error)
{
    int failure = file->stream == stdout ? 0 : outfile_settle(file->stream);
    if (file->provisional_path != NULL) {
        if (*error == NULL && failure == 0 && rename(file->provisional_path, file->path) != 0)
            failure = errno;
        if (*error != NULL || failure != 0)
            unlink(file->provisional_path);
    }
    if (failure != 0)
        outfile_failure(file->path, failure, error);
    free(file->provisional_path);
    free(file->path);
    return *error == NULL;
}
