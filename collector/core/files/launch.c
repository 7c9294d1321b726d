#include "collector/core/files/launch.h"

#include "collector/core/files/file.h"
#include "collector/core/files/image.h"
#include "config/config.h"
#include "util/hash.h"
#include "util/log.h"
#include "util/modules.h"
#include "util/process_state.h"
#include "util/static_mpi.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

const char *vt_program_name(void)
{
    const char *name = vt_config()->progname ? vt_config()->progname : program_invocation_name;
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

/* MPICH's launcher puts no job id in the environment. But the process at the other end of PMI_FD
 * has on its command line the launcher's address and the number of the process group. */
static uint64_t hydra_identity(void)
{
    const char *descriptor = getenv("PMI_FD");
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (descriptor == NULL ||
        getsockopt((int)strtol(descriptor, NULL, 10), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return 0;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/cmdline", (int)peer.pid);
    FILE *words = fopen(path, "re");
    if (words == NULL)
        return 0;
    uint64_t identity = 0;
    char *word = NULL;
    size_t capacity = 0;
    for (bool wanted = false; getdelim(&word, &capacity, '\0', words) > 0;) {
        if (wanted)
            identity = vt_hash_text(identity, word);
        wanted = strcmp(word, "--control-port") == 0 || strcmp(word, "--pgid") == 0;
    }
    free(word);
    fclose(words);
    return identity;
}

static uint64_t hash_variable(uint64_t hash, const char *name)
{
    const char *value = getenv(name);
    return value ? vt_hash_text(hash, value) : hash;
}

/* Slurm comes last: under another launcher its ids describe that launcher's daemons. */
uint64_t vt_launch_identity(void)
{
    static const char *const variables[] = {"PMIX_NAMESPACE", "PALS_APID", "FLUX_JOB_ID"};
    uint64_t identity = hydra_identity();
    for (size_t i = 0; i < VT_COUNT_OF(variables) && identity == 0; i++)
        identity = hash_variable(0, variables[i]);
    return identity ? identity : hash_variable(hash_variable(0, "SLURM_JOB_ID"), "SLURM_STEP_ID");
}

int vt_launch_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                            "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < VT_COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return -1;
}

static bool is_mark(const char *link)
{
    static const char expected[] = "/memfd:veritrace-record";
    char target[sizeof expected] = "";
    return readlink(link, target, sizeof target - 1) > 0 && strcmp(target, expected) == 0;
}

/* Opens the file that `variable`=<pid>:<descriptor> names, or returns -1. */
static int open_mark(const char *variable, long *recorded_pid, long *descriptor)
{
    const char *setting = getenv(variable);
    char *rest;
    if (setting == NULL)
        return -1;
    *recorded_pid = strtol(setting, &rest, 10);
    if (*rest != ':')
        return -1;
    char path[64];
    *descriptor = strtol(rest + 1, NULL, 10);
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", *recorded_pid, *descriptor);
    return is_mark(path) ? open(path, O_WRONLY | O_CLOEXEC) : -1;
}

/* This process has no more use for the descriptor that it has inherited. */
static void leave_mark(const char *variable)
{
    long pid;
    long inherited;
    int mark = open_mark(variable, &pid, &inherited);
    if (mark < 0)
        return;
    vt_file_append(mark, "", 1);
    close(mark);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%ld", inherited);
    if (is_mark(path))
        close((int)inherited);
}

/* Whether the command has started this very process, and nobody has left the mark. */
static bool lacks_mark(const char *variable)
{
    long pid;
    long inherited;
    int mark = open_mark(variable, &pid, &inherited);
    if (mark < 0)
        return false;
    struct stat status;
    bool is_empty = pid == getpid() && fstat(mark, &status) == 0 && status.st_size == 0;
    close(mark);
    return is_empty;
}

void vt_launch_note_mpi(void)
{
    leave_mark("VERITRACE_RECORD");
}

static _Atomic bool is_checking;

void vt_launch_note_checking(void)
{
    if (!atomic_exchange(&is_checking, true))
        leave_mark(VT_CHECK_MARK_VARIABLE);
}

bool vt_launch_is_checking(void)
{
    return is_checking;
}

bool vt_launch_lacks_checking(void)
{
    return lacks_mark(VT_CHECK_MARK_VARIABLE);
}

static char reason[2 * NAME_MAX + 512];
static bool is_unusable;

void vt_launch_note_unusable_mpi(const char *library, const char *problem)
{
    is_unusable = true;
    snprintf(reason, sizeof reason, "%.255s uses %.255s, with which VeriTrace cannot work (%.400s)",
             program_invocation_short_name, basename(library), problem);
}

/* Whether the module is an MPI, and says that it has been initialised. A front is none. */
static bool has_started_mpi(const struct vt_module *module, void *unused)
{
    (void)unused;
    const void *inside = (const void *)module->start;
    int (*ask)(int *) = (int (*)(int *))vt_function_beside(inside, "PMPI_Initialized");
    int is_started = 0;
    return module->name[0] != '\0' && ask != NULL &&
           vt_function_beside(inside, "VT_initialize") == NULL && ask(&is_started) == 0 &&
           is_started;
}

static bool has_had_children(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_CHILDREN, &usage) == 0 && usage.ru_maxrss > 0;
}

const char *vt_launch_unseen_mpi(bool has_front)
{
    const char *program = program_invocation_short_name;
    if (is_unusable)
        return reason;
    if (has_front)
        return NULL;
    if (vt_executable_has_mpi(VT_PROC_SELF("exe"))) {
        snprintf(reason, sizeof reason, VT_STATIC_MPI_REASON, program);
        return reason;
    }
    const char *library = vt_module_find(has_started_mpi, NULL).name;
    if (library != NULL)
        snprintf(
            reason, sizeof reason,
            "%s called %s without passing VeriTrace; link -lVT before MPI, and do not load the "
            "code that calls MPI with RTLD_DEEPBIND",
            program, basename(library));
    return library != NULL ? reason : NULL;
}

const char *vt_launch_why_no_mpi(void)
{
    const char *program = program_invocation_short_name;
    if (vt_launch_unseen_mpi(false) != NULL)
        return reason;
    if (has_had_children())
        snprintf(reason, sizeof reason,
                 "%s never initialised MPI, and no process that it started was seen to; such a "
                 "process must inherit LD_PRELOAD and use MPI as a shared library",
                 program);
    else
        snprintf(reason, sizeof reason, "%s never initialised MPI", program);
    return reason;
}

void vt_launch_report_no_trace(void)
{
    if (lacks_mark("VERITRACE_RECORD"))
        vt_log_warn("there is no trace: %s", vt_launch_why_no_mpi());
}
