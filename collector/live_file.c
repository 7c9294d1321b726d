#include "collector/live_file.h"

#include "collector/data_file.h"
#include "collector/definitions.h"
#include "collector/file.h"
#include "config/config.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[PATH_MAX];
static off_t used;

/* Never through a name that exists: FLUSH-PREFIX may be a folder that others can write. */
static int create_in(const struct vt_trace_plan *plan, const char *folder, int rank)
{
    char group[32] = "live";
    if (vt_config()->flush_pid)
        snprintf(group, sizeof group, "%d.live", (int)getpid());
    if (!vt_plan_file_name(plan, folder, group, rank, path))
        return ENAMETOOLONG;
    vt_file_make_folder(path);
    unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    if (file < 0)
        return errno;
    close(file);
    return 0;
}

void vt_live_file_create(const struct vt_trace_plan *plan, int rank)
{
    const char *prefix = vt_config()->flush_prefix;
    int error = create_in(plan, prefix, rank);
    if (prefix == NULL)
        return;
    if (error == 0) {
        vt_define_property("live-file", path);
        return;
    }
    if (rank == 0)
        vt_log_warn("cannot use FLUSH-PREFIX %s: %s; live blocks stay beside the trace", prefix,
                    strerror(error));
    create_in(plan, NULL, rank);
}

void *vt_live_file_extend(size_t size)
{
    void *memory = MAP_FAILED;
    int file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    int error = file < 0 ? errno : vt_file_reserve(file, used, size);
    if (error == 0 &&
        (memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, used)) == MAP_FAILED)
        error = errno;
    if (file >= 0)
        close(file);
    if (error == 0) {
        used += (off_t)size;
        return memory;
    }
    char message[PATH_MAX + 160];
    snprintf(message, sizeof message,
             "cannot reserve %zu bytes in %s: %s; the job runs on, but its trace may be incomplete",
             size, path, strerror(error));
    vt_data_file_warn(false, message);
    return NULL;
}

void vt_live_file_remove(void)
{
    unlink(path);
}
