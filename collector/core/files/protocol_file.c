#include "collector/core/files/protocol_file.h"

#include "collector/core/files/file.h"
#include "collector/core/files/index_file.h"
#include "collector/core/files/kept_file.h"
#include "config/config.h"
#include "stf/names.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *describe_run(int world_size, size_t *size)
{
    char *text = NULL;
    FILE *memory = open_memstream(&text, size);
    if (memory == NULL)
        return NULL;
    vt_config_write_protocol(memory);
    fprintf(memory, "\nINFO NUMPROCS %d\n", world_size);
    fprintf(memory, "# Sizes in bits, and the byte order\nINFO BINMODE ieee754-long%zu-%s\n",
            sizeof(long) * CHAR_BIT, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    fputs("# Each node with its ranks and their process ids, then each of these with its host and\n"
          "# the host's addresses\n",
          memory);
    fclose(memory);
    return text;
}

static int create_new(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
}

static int create(struct vt_trace_plan *plan)
{
    char *path = plan->protocol_path;
    char *target = vt_output_target(path);
    if (target == NULL)
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    snprintf(path, PATH_MAX, "%s", target);
    free(target);
    int file = create_new(path);
    if (file >= 0 || errno != EEXIST)
        return file;
    bool is_ours = vt_config()->logfile_overwrite || vt_is_protocol_file(path);
    if (is_ours && vt_keep_file(path) && ((file = create_new(path)) >= 0 || errno != EEXIST))
        return file;
    char *taken = strdup(basename(path));
    snprintf(path, PATH_MAX, "%.*s.%08x.prot", (int)stf_name_stem(plan->path), plan->path,
             (uint32_t)plan->run);
    if (taken != NULL && vt_config()->verbose >= 1)
        vt_log_info("another file is named %s, so the protocol file is %s", taken, path);
    free(taken);
    return create_new(path);
}

/* A full disk goes unmentioned here: the trace itself is about to say so. */
void vt_protocol_create(struct vt_trace_plan *plan)
{
    size_t size = 0;
    char *text = describe_run(plan->world_size, &size);
    int file = text ? create(plan) : -1;
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0) {
        plan->protocol_inode = status.st_ino;
        vt_file_append(file, text, size);
    } else {
        if (errno != ENOSPC && errno != EDQUOT)
            vt_log_warn("cannot write the protocol file %s: %s", plan->protocol_path,
                        strerror(errno));
        plan->protocol_path[0] = '\0';
    }
    if (file >= 0)
        close(file);
    free(text);
}

static bool append_if_ours(const struct vt_trace_plan *plan, const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat status;
    /* What is no regular file, such as /dev/stdout, differs from process to process. */
    bool is_ours = fstat(file, &status) == 0 &&
                   (status.st_ino == plan->protocol_inode || !S_ISREG(status.st_mode));
    if (is_ours) {
        vt_file_lock(file, VT_LOCK_APPEND, true);
        vt_file_append(file, text, strlen(text));
    }
    close(file);
    return is_ours;
}

void vt_protocol_extend(const struct vt_trace_plan *plan, const char *text)
{
    if (plan->protocol_path[0] == '\0' || append_if_ours(plan, plan->protocol_path, text))
        return;
    char *index = vt_index_find(plan);
    char *renamed = stf_protocol_name(index);
    if (renamed != NULL)
        append_if_ours(plan, renamed, text);
    free(renamed);
    free(index);
}
