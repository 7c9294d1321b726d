#include "pmpi/spawn.h"

#include "config/config.h"
#include "config/settings.h"
#include "util/log.h"
#include "util/nvtx_slot.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENV_PROGRAM "/usr/bin/env"

/* The positions of the parameters. MPI_Comm_spawn_multiple has a count before them. */
enum {
    COMMAND,
    ARGUMENTS,
    INFO = 3
};

VT_THREAD_LOCAL char *pmpi_spawn_setting;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Empty if the key is not set. */
static const char *info_value(MPI_Info info, const char *key, char value[MPI_MAX_INFO_VAL + 1])
{
    int found = 0;
    if (info != MPI_INFO_NULL)
        PMPI_REAL(Info_get)(info, key, MPI_MAX_INFO_VAL, value, &found);
    return found ? value : "";
}

static bool is_program(const char *folder, size_t length, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    return snprintf(path, sizeof path, "%.*s%s%s", (int)length, folder, length > 0 ? "/" : "",
                    name) < PATH_MAX &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool is_on_path(const char *name)
{
    for (const char *list = getenv("PATH"); list != NULL && *list != '\0';) {
        size_t length = strcspn(list, ":");
        if (is_program(list, length, name))
            return true;
        list += length + (list[length] == ':');
    }
    return false;
}

/* What to put before `command` so that env finds it. NULL if that is in doubt, since it is then for
 * MPI to search, or to report the failure. */
static const char *way_to(const char *command, MPI_Info info)
{
    char value[MPI_MAX_INFO_VAL + 1];
    if (command == NULL || command[0] == '-' || strchr(command, '=') != NULL)
        return NULL;
    if (command[0] == '/')
        return is_program("", 0, command) ? "" : NULL;
    bool is_bare = strchr(command, '/') == NULL;
    if (*info_value(info, "path", value) != '\0')
        return NULL;
    if (is_bare && is_on_path(command))
        return "";
    const char *folder = info_value(info, "wdir", value);
    return !is_program(folder, strlen(folder), command) ? NULL : is_bare ? "./" : "";
}

/* Open MPI's key "env" has a setting on each line. */
static bool is_set_by_program(const char *setting, const char *lines)
{
    for (size_t length = strcspn(setting, "=") + 1; *lines != '\0';) {
        if (strncmp(lines, setting, length) == 0)
            return true;
        lines += strcspn(lines, "\n");
        lines += *lines == '\n';
    }
    return false;
}

static bool is_inherited(const char *setting, const char *front)
{
    bool is_found_by_search = front == getenv("LD_PRELOAD") || front[-1] != '/';
    return strchr(setting, '=') != NULL &&
           (starts_with(setting, "VT_") || starts_with(setting, VT_RULES_VARIABLE "=") ||
            starts_with(setting, "LD_PRELOAD=") ||
            (starts_with(setting, VT_NVTX_VARIABLE "=") && vt_nvtx_other_tool() == NULL) ||
            (starts_with(setting, "LD_LIBRARY_PATH=") && is_found_by_search));
}

static size_t count_words(char *const *words)
{
    size_t count = 0;
    while (words != NULL && words[count] != NULL)
        count++;
    return count;
}

/* The arguments of env, in one allocation; or NULL. */
static char **wrap(const char *front, const char *command, char *const *arguments, MPI_Info info)
{
    const char *way = way_to(command, info);
    if (way == NULL)
        return NULL;
    size_t most = count_words(environ) + 2 + count_words(arguments) + 1;
    size_t command_size = strlen(way) + strlen(command) + 1;
    char **words = malloc(most * sizeof *words + command_size);
    if (words == NULL)
        return NULL;
    char value[MPI_MAX_INFO_VAL + 1];
    const char *own_settings = info_value(info, "env", value);
    char **next = words;
    for (char **setting = environ; *setting != NULL; setting++) {
        if (is_inherited(*setting, front) && !is_set_by_program(*setting, own_settings))
            *next++ = *setting;
    }
    if (pmpi_spawn_setting != NULL)
        *next++ = pmpi_spawn_setting;
    *next = (char *)(words + most);
    snprintf(*next++, command_size, "%s%s", way, command);
    while (arguments != NULL && *arguments != NULL)
        *next++ = *arguments++;
    *next = NULL;
    return words;
}

/* All commands of a call make one job, so either all get the settings or none. */
static int spawn(struct pmpi_call *call, const char *front, bool multiple)
{
    union pmpi_value *given = &call->args.other[multiple];
    const union pmpi_value command = given[COMMAND];
    const union pmpi_value arguments = given[ARGUMENTS];
    MPI_Info single_info = (MPI_Info)(intptr_t)given[INFO].integer;
    char *const *commands = multiple ? command.pointer : (char *const *)&command.pointer;
    char **const *lists = multiple ? arguments.pointer : (char **const *)&arguments.pointer;
    const MPI_Info *infos = multiple ? given[INFO].pointer : &single_info;
    int64_t count = multiple ? call->args.other[0].integer : 1;
    if (count < 1 || commands == NULL || infos == NULL)
        return call->function->forward(call);

    int saved_errno = errno;
    char **programs = calloc((size_t)count, sizeof *programs);
    char ***wrapped = calloc((size_t)count, sizeof *wrapped);
    int64_t done = 0;
    while (programs != NULL && wrapped != NULL && done < count &&
           (wrapped[done] = wrap(front, commands[done], lists ? lists[done] : NULL, infos[done])))
        programs[done++] = ENV_PROGRAM;
    if (done == count) {
        given[COMMAND].pointer = multiple ? (void *)programs : programs[0];
        given[ARGUMENTS].pointer = multiple ? (void *)wrapped : wrapped[0];
    } else if (commands[done] != NULL) {
        vt_log_warn("cannot tell where %s is, so the spawned job has VeriTrace only if the "
                    "launcher's environment does",
                    commands[done]);
    }
    errno = saved_errno;
    int code = call->function->forward(call);
    given[COMMAND] = command;
    given[ARGUMENTS] = arguments;
    while (done > 0)
        free(wrapped[--done]);
    free(wrapped);
    free(programs);
    return code;
}

static bool is_root(const struct pmpi_call *call)
{
    int rank;
    return call->args.comm != MPI_COMM_NULL &&
           PMPI_REAL(Comm_rank)(call->args.comm, &rank) == MPI_SUCCESS && rank == call->args.root;
}

int pmpi_forward_with_heirs(struct pmpi_call *call)
{
    if (call->function->does != PMPI_DOES_spawn)
        return call->function->forward(call);
    const char *preload = getenv("LD_PRELOAD");
    const char *front = preload ? strstr(preload, "libVT") : NULL;
    if (front == NULL || !vt_config()->follow_spawn || !is_program("", 0, ENV_PROGRAM) ||
        !is_root(call))
        return call->function->forward(call);
    return spawn(call, front, call->function->params[0].meaning == PMPI_IS_LENGTH);
}
