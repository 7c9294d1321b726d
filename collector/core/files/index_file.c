#include "collector/core/files/index_file.h"

#include "collector/core/files/ascii.h"
#include "collector/core/files/file.h"
#include "collector/core/files/kept_file.h"
#include "collector/core/files/space.h"
#include "config/config.h"
#include "stf/names.h"
#include "util/descriptors.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_ATTEMPTS = 1000 /* each one that fails has let another job start */
};

static int claim = -1; /* the index, kept open for its lock */

static bool is_open_file(int descriptor, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && vt_descriptor_is_on(descriptor, &status);
}

bool vt_index_is_at(const char *path)
{
    return is_open_file(claim, path);
}

static size_t encode_index(const struct vt_trace_plan *plan, int world_size,
                           char frame[VT_ASCII_INDEX_SIZE])
{
    const struct stf_index index = {.run = plan->run, .world_size = (uint32_t)world_size};
    if (plan->ascii)
        return vt_ascii_index(&index, frame);
    stf_index_encode(&index, (uint8_t *)frame);
    return STF_INDEX_SIZE;
}

/* The size lies behind the state, which other ranks may be changing. */
void vt_index_grow(const struct vt_trace_plan *plan, int world_size)
{
    const size_t kept = STF_INDEX_STATE_OFFSET + 1;
    char frame[VT_ASCII_INDEX_SIZE];
    size_t size = encode_index(plan, world_size, frame);
    struct stf_index index;
    bool is_ours = stf_index_read(claim, &index) == STF_OK && index.run == plan->run;
    if (is_ours && lseek(claim, (off_t)kept, SEEK_SET) >= 0)
        vt_file_append(claim, frame + kept, size - kept);
}

static int keep(const char *path)
{
    char *kept = vt_keep_trace(path);
    if (kept == NULL)
        return errno == ENOENT ? 0 : errno == EPERM ? VT_INDEX_NOT_OURS : errno;
    if (vt_config()->verbose >= 1)
        vt_log_info("the earlier trace %s is now %s; LOGFILE-OVERWRITE on would replace it",
                    basename(path), kept);
    free(kept);
    return 0;
}

/* An empty file may be the index of a job that is starting, or was killed as it did. */
static bool is_index(int file)
{
    struct stf_index index;
    return stf_index_read(file, &index) != STF_FOREIGN || lseek(file, 0, SEEK_END) == 0;
}

/* 0 if the name is worth another attempt. */
static int displace(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return VT_INDEX_NOT_OURS;
    int earlier = open(path, O_RDWR | O_CLOEXEC);
    if (earlier < 0)
        return errno == ENOENT ? 0 : errno == EACCES ? VT_INDEX_NOT_OURS : errno;
    bool overwrites = vt_config()->logfile_overwrite;
    int error = 0;
    if (!overwrites && !is_index(earlier))
        error = VT_INDEX_NOT_OURS;
    else if (!vt_file_lock(earlier, VT_LOCK_IN_USE, false) && errno == EAGAIN)
        error = VT_INDEX_IN_USE;
    else if (!is_open_file(earlier, path))
        error = 0;
    else if (!overwrites)
        error = keep(path);
    else if (unlink(path) != 0 && errno != ENOENT)
        error = errno;
    close(earlier);
    return error;
}

static int create(const char *path, bool displaces)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        claim =
            vt_descriptor_set_aside(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
        if (claim >= 0)
            return 0;
        int error = errno != EEXIST ? errno : displaces ? displace(path) : VT_INDEX_IN_USE;
        if (error != 0)
            return error;
    }
    return VT_INDEX_IN_USE;
}

static int check_room(const struct vt_trace_plan *plan)
{
    DIR *folder = stf_open_folder_of(plan->path);
    if (folder == NULL)
        return 0;
    int error = vt_space_take(&(struct vt_space){0}, dirfd(folder), STF_INDEX_SIZE, 1) ? 0 : errno;
    closedir(folder);
    return error;
}

bool vt_index_create(const struct vt_trace_plan *plan, bool displaces)
{
    vt_file_make_folder(plan->path);
    /* Overwriting may make room, and if it does not, the first chunk finds that out. */
    int error = vt_config()->logfile_overwrite ? 0 : check_room(plan);
    errno = error != 0 ? error : create(plan->path, displaces);
    if (errno != 0)
        return false;
    vt_file_lock(claim, VT_LOCK_IN_USE, false);
    if (vt_config()->logfile_overwrite)
        stf_remove_other_runs(plan->path, plan->run);
    char frame[VT_ASCII_INDEX_SIZE];
    if (vt_file_append(claim, frame, encode_index(plan, plan->world_size, frame)))
        return true;
    error = errno;
    if (vt_index_is_at(plan->path))
        unlink(plan->path);
    vt_index_release();
    errno = error;
    return false;
}

void vt_index_release(void)
{
    if (claim >= 0)
        close(claim);
    claim = -1;
}

char *vt_index_find(const struct vt_trace_plan *plan)
{
    uint32_t run = (uint32_t)plan->run;
    if (plan->path[0] == '\0')
        return NULL;
    return stf_is_index_of(plan->path, run) ? strdup(plan->path) : stf_find_index(plan->path, run);
}

int vt_index_open(const struct vt_trace_plan *plan, int flags)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        char *path = vt_index_find(plan);
        if (path == NULL)
            break;
        int file = open(path, O_RDWR | O_CLOEXEC | flags);
        free(path);
        struct stf_index index;
        if (file < 0 ? errno != ENOENT
                     : stf_index_read(file, &index) == STF_OK && index.run == plan->run)
            return file;
        if (file >= 0) /* it has been renamed just now */
            close(file);
    }
    errno = ENOENT;
    return -1;
}

char *vt_index_renamed_component(const struct vt_trace_plan *plan, const char *path)
{
    size_t length = strlen(plan->path);
    char *index = strncmp(path, plan->path, length) == 0 ? vt_index_find(plan) : NULL;
    char *renamed = NULL;
    if (index != NULL && strcmp(index, plan->path) != 0 &&
        asprintf(&renamed, "%s%s", index, path + length) < 0)
        renamed = NULL;
    free(index);
    return renamed;
}

static int open_inode(const char *path, ino_t inode, int flags)
{
    int file = open(path, flags);
    struct stat status;
    if (file < 0 || (fstat(file, &status) == 0 && status.st_ino == inode))
        return file;
    close(file);
    errno = ENOENT;
    return -1;
}

int vt_index_open_component(const struct vt_trace_plan *plan, const char *path, ino_t inode,
                            int flags)
{
    int file = open_inode(path, inode, flags);
    if (file >= 0 || errno != ENOENT)
        return file;
    char *renamed = vt_index_renamed_component(plan, path);
    file = renamed ? open_inode(renamed, inode, flags) : -1;
    int error = renamed ? errno : ENOENT;
    free(renamed);
    errno = error;
    return file;
}
