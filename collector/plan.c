#include "collector/plan.h"

#include "collector/ascii.h"
#include "collector/file.h"
#include "collector/launch.h"
#include "config/config.h"
#include "stf/names.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_JOBS_OF_ONE_NAME = 100000
};

static int claim = -1; /* the index, kept open for its lock */

static size_t length_without(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t cut = strlen(suffix);
    return length >= cut && strcmp(text + length - cut, suffix) == 0 ? length - cut : length;
}

/* Puts `name` below the folder in `path`, unless it is absolute. False if that is too long. */
static bool descend(char path[PATH_MAX], const char *name)
{
    if (name == NULL || name[0] == '\0')
        return true;
    size_t used = name[0] == '/' ? 0 : length_without(path, "/");
    return (size_t)snprintf(path + used, PATH_MAX - used, "%s%s", name[0] == '/' ? "" : "/", name) <
           PATH_MAX - used;
}

bool vt_working_path(char path[PATH_MAX], const char *name)
{
    if (getcwd(path, PATH_MAX) == NULL)
        snprintf(path, PATH_MAX, ".");
    return descend(path, vt_config()->current_dir) && descend(path, name);
}

static bool output_path(char path[PATH_MAX], const char *name)
{
    return vt_working_path(path, vt_config()->logfile_prefix) && descend(path, name);
}

/* `mark` goes between the name and its suffix. */
static bool index_path(char path[PATH_MAX], const char *mark)
{
    const struct vt_config *config = vt_config();
    const char *name = config->logfile_name ? config->logfile_name : vt_program_name();
    static const char *const suffixes[] = {[VT_FORMAT_STF] = STF_SUFFIX,
                                           [VT_FORMAT_SINGLESTF] = STF_SINGLE_SUFFIX,
                                           [VT_FORMAT_ASCII] = STF_ASCII_SUFFIX};
    const char *suffix =
        stf_name_ends_in(name, STF_SUFFIX) ? STF_SUFFIX : suffixes[config->logfile_format];
    char file[PATH_MAX];
    int length = snprintf(file, sizeof file, "%.*s%s%s", (int)length_without(name, suffix), name,
                          mark, suffix);
    return output_path(path, file) && length < PATH_MAX;
}

bool vt_plan_file_name(const struct vt_trace_plan *plan, const char *folder, const char *group,
                       int number, char name[PATH_MAX])
{
    char moved[PATH_MAX];
    if (folder != NULL &&
        !(vt_working_path(moved, folder) && descend(moved, strrchr(plan->path, '/') + 1)))
        return false;
    return snprintf(name, PATH_MAX, "%s.%08x.%s.%d", folder ? moved : plan->path,
                    (uint32_t)plan->run, group, number) < PATH_MAX;
}

static bool is_index(const char *path)
{
    struct stat index;
    struct stat other;
    return fstat(claim, &index) == 0 && stat(path, &other) == 0 && S_ISREG(index.st_mode) &&
           index.st_dev == other.st_dev && index.st_ino == other.st_ino;
}

static bool protocol_names_index(void)
{
    char path[PATH_MAX];
    const char *name = vt_config()->protofile_name;
    return name != NULL && output_path(path, name) && is_index(path);
}

static bool protocol_path(const struct vt_trace_plan *plan, char path[PATH_MAX])
{
    if (vt_config()->protofile_name != NULL && !protocol_names_index())
        return output_path(path, vt_config()->protofile_name);
    size_t stem = stf_name_stem(plan->path);
    return snprintf(path, PATH_MAX, "%.*s.prot", (int)stem, plan->path) < PATH_MAX;
}

/* A full disk goes unmentioned here: the trace itself is about to say so. */
static void write_protocol(struct vt_trace_plan *plan, int world_size)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (memory == NULL)
        return;
    vt_config_write_protocol(memory);
    fprintf(memory, "\nINFO NUMPROCS %d\n", world_size);
    fprintf(memory, "# Sizes in bits, and the byte order\nINFO BINMODE ieee754-long%zu-%s\n",
            sizeof(long) * CHAR_BIT, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    fputs("# Each node with its ranks and their process ids, then each of these with its host and\n"
          "# the host's addresses\n",
          memory);
    fclose(memory);

    char *path = plan->protocol_path;
    errno = ENAMETOOLONG;
    int file = protocol_path(plan, path)
                   ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE)
                   : -1;
    if (file >= 0) {
        vt_file_append(file, text, size);
        close(file);
    } else {
        if (errno != ENOSPC && errno != EDQUOT)
            vt_log_warn("cannot write the protocol file %s: %s", path, strerror(errno));
        path[0] = '\0';
    }
    free(text);
}

void vt_plan_extend_protocol(const struct vt_trace_plan *plan, const char *text)
{
    int file = open(plan->protocol_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        return;
    vt_file_lock(file, VT_LOCK_APPEND, true);
    vt_file_append(file, text, strlen(text));
    close(file);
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
void vt_plan_grow(const struct vt_trace_plan *plan, int world_size)
{
    const size_t kept = STF_INDEX_STATE_OFFSET + 1;
    char frame[VT_ASCII_INDEX_SIZE];
    size_t size = encode_index(plan, world_size, frame);
    if (is_index(plan->path) && lseek(claim, (off_t)kept, SEEK_SET) >= 0)
        vt_file_append(claim, frame + kept, size - kept);
}

/* Which trace of the same name a new one may replace. */
enum replacing {
    REPLACE_ANY,
    REPLACE_FINISHED,
    REPLACE_NONE
};

/* EAGAIN if the name is taken. */
static int create_index(const struct vt_trace_plan *plan, int world_size, enum replacing replacing)
{
    vt_file_make_folder(plan->path);
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (replacing == REPLACE_NONE ? O_EXCL : 0);
    claim = open(plan->path, flags, DEFFILEMODE);
    if (claim < 0)
        return errno == EEXIST ? EAGAIN : errno;
    bool in_use = vt_file_lock(claim, VT_LOCK_IN_USE, false) == EAGAIN;
    int error = in_use && replacing != REPLACE_ANY ? EAGAIN : 0;
    if (error == 0) {
        stf_remove_other_runs(plan->path, plan->run);
        char frame[VT_ASCII_INDEX_SIZE];
        size_t size = encode_index(plan, world_size, frame);
        /* A device cannot be truncated; the write then tells what is wrong with it. */
        error = ftruncate(claim, 0) != 0 && errno != EINVAL ? errno
                                                            : vt_file_append(claim, frame, size);
    }
    if (error != 0 && error != EAGAIN && is_index(plan->path))
        unlink(plan->path);
    if (error != 0)
        vt_plan_release();
    return error;
}

static void conclude(struct vt_trace_plan *plan, int world_size, int error)
{
    if (error != 0) {
        vt_log_warn("cannot write the trace %s: %s; the job runs on without a trace. Set "
                    "VT_LOGFILE_PREFIX to another folder.",
                    plan->path, strerror(error));
        plan->path[0] = '\0';
        return;
    }
    if (protocol_names_index())
        vt_log_warn("PROTOFILE-NAME names the trace itself; using the default");
    write_protocol(plan, world_size);
    if (vt_config()->verbose >= 1)
        vt_log_info("writing the trace %s", plan->path);
    if (vt_config()->verbose >= 2)
        vt_config_log_given();
}

static uint64_t fresh_run(void)
{
    return vt_hash_add(vt_hash_add(vt_clock_identity(), (uint64_t)getpid()),
                       (uint64_t)vt_clock_ns(CLOCK_REALTIME));
}

void vt_plan_for_all(struct vt_trace_plan *plan, int world_size, bool spawned)
{
    const struct vt_config *config = vt_config();
    *plan = (struct vt_trace_plan){
        .run = fresh_run(),
        .ascii = config->logfile_format == VT_FORMAT_ASCII,
        .layout = config->stf_use_hw_structure ? VT_FILE_PER_HOST : VT_FILE_PER_RANK_RANGE,
        .ranks_per_file =
            config->stf_procs_per_file < world_size ? (int)config->stf_procs_per_file : world_size};
    if (config->logfile_format == VT_FORMAT_SINGLESTF)
        plan->layout = VT_SINGLE_FILE;

    char mark[32] = "";
    if (spawned)
        snprintf(mark, sizeof mark, ".spawn-%08x", (uint32_t)plan->run);
    int error = EAGAIN;
    int job = 1;
    for (; error == EAGAIN && job <= MOST_JOBS_OF_ONE_NAME; job++) {
        if (job > 1)
            snprintf(mark, sizeof mark, "-%d", job);
        /* A numbered trace may be that of an earlier client of the running job. */
        enum replacing replacing = job > 1 ? REPLACE_NONE : REPLACE_FINISHED;
        error =
            index_path(plan->path, mark) ? create_index(plan, world_size, replacing) : ENAMETOOLONG;
    }
    if (error == 0 && job > 2)
        vt_log_warn("a running job is writing a trace of the same name, so this one's is %s",
                    plan->path);
    conclude(plan, world_size, error);
}

void vt_plan_alone(struct vt_trace_plan *plan, int rank, int world_size)
{
    *plan = (struct vt_trace_plan){.run = world_size == 1 ? fresh_run() : vt_launch_identity(),
                                   .ascii = vt_config()->logfile_format == VT_FORMAT_ASCII,
                                   .layout = VT_FILE_PER_RANK,
                                   .ranks_per_file = 1};
    bool named = index_path(plan->path, "");
    if (rank == 0)
        conclude(plan, world_size,
                 named ? create_index(plan, world_size, REPLACE_ANY) : ENAMETOOLONG);
    else if (!named)
        plan->path[0] = '\0';
}

void vt_plan_release(void)
{
    if (claim >= 0)
        close(claim);
    claim = -1;
}
