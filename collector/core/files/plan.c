#include "collector/core/files/plan.h"

#include "collector/core/files/index_file.h"
#include "collector/core/files/kept_file.h"
#include "collector/core/files/launch.h"
#include "collector/core/files/name_pattern.h"
#include "collector/core/files/protocol_file.h"
#include "collector/core/files/space.h"
#include "config/config.h"
#include "stf/names.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/own_stack.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MOST_JOBS_OF_ONE_NAME = 100000
};

struct job {
    struct vt_trace_plan *plan;
    int rank;
    bool spawned;
};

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

static bool descend_pattern(char path[PATH_MAX], const char *pattern)
{
    char *name = vt_name_expand(pattern ? pattern : "");
    bool fits = name != NULL && descend(path, name);
    free(name);
    return fits;
}

static bool output_folder(char path[PATH_MAX])
{
    return vt_working_path(path, NULL) && descend_pattern(path, vt_config()->logfile_prefix);
}

/* `mark` goes between the name and its suffix. */
static bool index_path(char path[PATH_MAX], const char *mark)
{
    const struct vt_config *config = vt_config();
    char *name =
        config->logfile_name ? vt_name_expand(config->logfile_name) : strdup(vt_program_name());
    if (name == NULL)
        return false;
    static const char *const suffixes[] = {[VT_FORMAT_STF] = STF_SUFFIX,
                                           [VT_FORMAT_SINGLESTF] = STF_SINGLE_SUFFIX,
                                           [VT_FORMAT_ASCII] = STF_ASCII_SUFFIX};
    const char *suffix =
        stf_name_ends_in(name, STF_SUFFIX) ? STF_SUFFIX : suffixes[config->logfile_format];
    char file[PATH_MAX];
    int length = snprintf(file, sizeof file, "%.*s%s%s", (int)length_without(name, suffix), name,
                          mark, suffix);
    free(name);
    if (!output_folder(path) || !descend(path, file) || length >= PATH_MAX)
        return false;
    char *target = vt_output_target(path);
    bool fits = target == NULL || snprintf(path, PATH_MAX, "%s", target) < PATH_MAX;
    free(target);
    return fits;
}

bool vt_plan_file_name(const struct vt_trace_plan *plan, const char *folder, const char *group,
                       int number, char name[PATH_MAX])
{
    if (folder == NULL)
        snprintf(name, PATH_MAX, "%s", plan->path);
    else if (!vt_working_path(name, folder) || !descend(name, basename(plan->path)))
        return false;
    size_t used = strlen(name);
    return (size_t)snprintf(name + used, PATH_MAX - used, ".%08x.%s.%d", (uint32_t)plan->run, group,
                            number) < PATH_MAX - used;
}

static bool choose_protocol_path(struct vt_trace_plan *plan)
{
    const char *name = vt_config()->protofile_name;
    if (name != NULL) {
        if (!output_folder(plan->protocol_path) || !descend_pattern(plan->protocol_path, name))
            return false;
        if (!vt_index_is_at(plan->protocol_path))
            return true;
        vt_log_warn("PROTOFILE-NAME names the trace itself; using the default");
    }
    char *beside = stf_protocol_name(plan->path);
    bool fits = beside != NULL && snprintf(plan->protocol_path, PATH_MAX, "%s", beside) < PATH_MAX;
    free(beside);
    return fits;
}

static int try_name(struct vt_trace_plan *plan, const char *mark, bool displaces)
{
    if (!index_path(plan->path, mark))
        return ENAMETOOLONG;
    return vt_index_create(plan, displaces) ? 0 : errno;
}

static int create_index(const struct job *job)
{
    struct vt_trace_plan *plan = job->plan;
    char mark[32] = "";
    if (job->spawned)
        snprintf(mark, sizeof mark, ".spawn-%08x", (uint32_t)plan->run);
    int refusal = try_name(plan, mark, true);
    int error = refusal;
    /* A numbered trace may be that of an earlier client of the running job, so it stays. */
    for (int number = 2; error < 0 && number <= MOST_JOBS_OF_ONE_NAME; number++) {
        snprintf(mark, sizeof mark, "-%d", number);
        error = try_name(plan, mark, false);
    }
    if (error == 0 && refusal == VT_INDEX_IN_USE)
        vt_log_warn("a running job is writing a trace of the same name, so this one's is %s",
                    plan->path);
    if (error == 0 && refusal == VT_INDEX_NOT_OURS)
        vt_log_warn("the file that has the trace's name is no trace of VeriTrace's, or is "
                    "protected; it stays, and the trace is %s",
                    plan->path);
    return error < 0 ? EEXIST : error;
}

static void create_files(void *argument)
{
    const struct job *job = argument;
    struct vt_trace_plan *plan = job->plan;
    int error = create_index(job);
    if (error != 0) {
        vt_log_warn("cannot write the trace %s: %s; the job runs on without a trace. Set "
                    "VT_LOGFILE_PREFIX to another folder.",
                    plan->path, vt_space_error_text(error));
        plan->path[0] = '\0';
        return;
    }
    if (choose_protocol_path(plan)) {
        vt_protocol_create(plan);
    } else {
        vt_log_warn("cannot write the protocol file: %s", strerror(ENAMETOOLONG));
        plan->protocol_path[0] = '\0';
    }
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

static void begin_plan(struct vt_trace_plan *plan, uint64_t run, enum vt_file_layout layout,
                       int ranks_per_file, int world_size)
{
    memset(plan, 0, sizeof *plan);
    plan->run = run;
    plan->layout = layout;
    plan->ranks_per_file = ranks_per_file;
    plan->world_size = world_size;
    plan->ascii = vt_config()->logfile_format == VT_FORMAT_ASCII;
}

void vt_plan_for_all(struct vt_trace_plan *plan, int world_size, bool spawned)
{
    const struct vt_config *config = vt_config();
    enum vt_file_layout layout = config->logfile_format == VT_FORMAT_SINGLESTF ? VT_SINGLE_FILE
                                 : config->stf_use_hw_structure                ? VT_FILE_PER_HOST
                                                                : VT_FILE_PER_RANK_RANGE;
    begin_plan(plan, fresh_run(), layout, (int)MIN(config->stf_procs_per_file, world_size),
               world_size);
    vt_on_own_stack(create_files, &(struct job){plan, 0, spawned});
}

static bool has_data_file(const char *index, const struct job *job)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s.%08x.ranks.%d", index, (uint32_t)job->plan->run, job->rank);
    return access(path, F_OK) == 0;
}

/* Rank 0 may be renaming the earlier trace, so the name that it leaves is tried first. */
static bool run_is_taken(const struct job *job)
{
    bool taken = has_data_file(job->plan->path, job);
    bool more = true;
    for (int number = 1; more && !taken; number++) {
        char *kept = vt_kept_trace_name(job->plan->path, number);
        more = kept != NULL && access(kept, F_OK) == 0;
        taken = more && has_data_file(kept, job);
        free(kept);
    }
    return taken;
}

/* A launcher may give a later job the same identity. Every rank then meets a file of its own from
 * the earlier one, so all go on to the same next run. */
static void plan_alone(void *argument)
{
    struct job *job = argument;
    struct vt_trace_plan *plan = job->plan;
    bool named = index_path(plan->path, "");
    while (named && !vt_config()->logfile_overwrite && run_is_taken(job))
        plan->run++;
    if (job->rank == 0)
        create_files(job);
    else if (!named)
        plan->path[0] = '\0';
}

void vt_plan_alone(struct vt_trace_plan *plan, int rank, int world_size)
{
    uint64_t run =
        world_size == 1 ? fresh_run() : vt_hash_add(vt_launch_identity(), (uint64_t)world_size);
    if (world_size > 1)
        vt_name_share((uint32_t)run);
    begin_plan(plan, run, VT_FILE_PER_RANK, 1, world_size);
    vt_on_own_stack(plan_alone, &(struct job){plan, rank, false});
}
