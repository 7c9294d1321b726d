#include "tools/parallel.h"

#include "tools/launch.h"
#include "util/must.h"
#include "util/team_transport.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

/* How a process knows who started it. The first row that fits counts. */
static const struct launcher {
    const char *sign, *rank, *size; /* variables; only the launcher sets the first */
    const char *mpis[3];            /* whose library may work with it, the likeliest first */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     {"openmpi", "standard"}},
    {"PMI_RANK", "PMI_RANK", "PMI_SIZE", {"mpich", "standard"}},
    {"PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS", {"openmpi", "mpich", "standard"}},
    {"SLURM_STEP_NUM_TASKS",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     {"mpich", "openmpi", "standard"}},
};

enum {
    SECONDS_FOR_THE_FIRST = 3
};

static struct vt_team team = {.size = 1};
static const struct vt_team_transport *transport;
static bool joined;
static char *first_error;

static long number_in(const char *variable, long fallback)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : fallback;
}

/* With no MPI the processes cannot agree on who says so. The others leave the launcher some time to
 * end them after the first has failed. */
static _Noreturn void fail_alone(const struct launcher *launcher, char *error)
{
    if (number_in(launcher->rank, 0) != 0)
        sleep(SECONDS_FOR_THE_FIRST);
    command_error("%s", error);
    free(error);
    exit(EXIT_FAILURE);
}

static void load_transport(const struct launcher *launcher)
{
    for (size_t i = 0; i < VT_COUNT_OF(launcher->mpis) && launcher->mpis[i] != NULL; i++) {
        char *name = must_format("veritrace/%s/parallel.so", launcher->mpis[i]);
        char *path = launch_library_path(name);
        bool exists = path != NULL && access(path, F_OK) == 0;
        /* An MPI's own plug-ins look for its symbols in the global scope. */
        void *library = exists ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
        free(name);
        free(path);
        if (library != NULL && (transport = dlsym(library, VT_TEAM_TRANSPORT_SYMBOL)) != NULL)
            return;
        if (exists)
            fail_alone(launcher, must_format("--parallel cannot load its MPI: %s", dlerror()));
    }
    fail_alone(launcher, must_format("--parallel needs a VeriTrace that was built with this "
                                     "launcher's MPI (%s); without a launcher, the command uses "
                                     "the cores of one machine",
                                     launcher->mpis[0]));
}

static void keep_error(const char *line)
{
    if (first_error == NULL)
        first_error = must_format("%s", line);
}

/* A process that fails alone says why through the first, unless that has failed too. */
static int conclude(int status, bool is_done)
{
    bool failed = status != EXIT_SUCCESS;
    char *own = !failed ? NULL : first_error ? first_error : must_format("%s", "");
    char *error = vt_team_first_error(&team, own);
    transport->stop();
    if (team.index == 0 && !failed && (error != NULL || !is_done)) {
        fprintf(stderr, "%s\n", error && *error ? error : "veritrace: another process gave up");
        status = EXIT_FAILURE;
    }
    free(error);
    return team.index == 0 ? status : EXIT_SUCCESS;
}

static void abandon(void)
{
    exit(conclude(EXIT_SUCCESS, false));
}

static void count_neighbours(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    VT_ARRAY(uint64_t) hosts = {0};
    MUST_PUSH(&hosts, vt_hash_text(0, host));
    VT_TEAM_GATHER_ALL(&team, &hosts);
    for (size_t i = 0; i < hosts.count; i++)
        team.neighbours += i != team.index && hosts.items[i] == hosts.items[team.index];
    free(hosts.items);
}

const struct vt_team *parallel_join(void)
{
    const struct launcher *launcher = launchers;
    const struct launcher *end = launchers + VT_COUNT_OF(launchers);
    while (launcher < end && getenv(launcher->sign) == NULL)
        launcher++;
    if (joined || launcher == end)
        return &team;
    joined = true;
    load_transport(launcher);
    transport->start(&team);
    team.abandon = abandon;
    long started = number_in(launcher->size, team.size);
    if (started != team.size)
        fail_alone(launcher, must_format("the launcher started %ld processes, but MPI sees %u; use "
                                         "the launcher of the MPI that VeriTrace was built with",
                                         started, team.size));
    count_neighbours();
    if (team.index != 0) {
        must(freopen("/dev/null", "w", stdout) != NULL);
        command_divert_errors(keep_error);
    }
    return &team;
}

void parallel_join_early(const struct command *command, char *const *words)
{
    const struct flag *flag = command->flags;
    while (flag != NULL && flag->name != NULL && strcmp(flag->name, "parallel") != 0)
        flag++;
    for (; flag != NULL && flag->name != NULL && *words != NULL; words++) {
        if (strcmp(*words, "--parallel") == 0)
            parallel_join();
    }
}

int parallel_leave(int status)
{
    if (!joined)
        return status;
    vt_team_leave(&team);
    return conclude(status, true);
}
