#include "collector/launch.h"

#include "collector/file.h"
#include "config/config.h"
#include "util/hash.h"
#include "util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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

/* Opens the file that VERITRACE_RECORD=<pid>:<descriptor> names, or returns -1. */
static int open_mark(long *recorded_pid)
{
    static const char expected[] = "/memfd:veritrace-record";
    const char *setting = getenv("VERITRACE_RECORD");
    char *rest;
    if (setting == NULL)
        return -1;
    *recorded_pid = strtol(setting, &rest, 10);
    if (*rest != ':')
        return -1;
    char path[64];
    char target[sizeof expected] = "";
    snprintf(path, sizeof path, "/proc/%ld/fd/%ld", *recorded_pid, strtol(rest + 1, NULL, 10));
    if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, expected) != 0)
        return -1;
    return open(path, O_WRONLY | O_CLOEXEC);
}

void vt_launch_note_mpi(void)
{
    long pid;
    int mark = open_mark(&pid);
    if (mark < 0)
        return;
    vt_file_append(mark, "", 1);
    close(mark);
}

void vt_launch_report_no_trace(void)
{
    long pid;
    int mark = open_mark(&pid);
    if (mark < 0)
        return;
    struct stat status;
    if (pid == getpid() && fstat(mark, &status) == 0 && status.st_size == 0)
        vt_log_warn("there is no trace: %s never initialised MPI", program_invocation_short_name);
    close(mark);
}
