#include "collector/core/environment.h"

#include "collector/core/streams/definitions.h"
#include "config/option.h"
#include "stf/format.h"
#include "util/compiler.h"
#include "util/process_state.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A list, not prefixes: traces are passed around, and launchers keep keys in their variables. */
static const char *const variables[] = {
    "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH",    "LD_PRELOAD",
    "LOADEDMODULES",        "LSB_JOBID",          "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",      "OMP_PLACES",         "OMP_PROC_BIND",
    "OMP_SCHEDULE",         "PBS_JOBID",          "ROCR_VISIBLE_DEVICES",
    "SLURM_JOB_ID",         "SLURM_JOB_NODELIST", "SLURM_JOB_PARTITION"};

static void define_variable(const char *name)
{
    char property[128];
    const char *value = getenv(name);
    snprintf(property, sizeof property, "env.%s", name);
    if (value != NULL)
        vt_define_property(property, value);
}

/* An argument such as VT_TOKEN=x, on its way to a wrapper script, loses its value. */
static void hide_unknown_value(char *word)
{
    char *name = strstr(word, "VT_");
    char *equals = name ? strchr(name, '=') : NULL;
    if (equals == NULL)
        return;
    *equals = '\0';
    bool is_option = vt_option_find(name) != NULL;
    *equals = '=';
    if (!is_option)
        equals[1] = '\0';
}

static void define_command(void)
{
    FILE *words = fopen(VT_PROC_SELF("cmdline"), "re");
    if (words == NULL)
        return;
    char command[STF_MAX_TEXT / 2] = "";
    char *word = NULL;
    size_t capacity = 0;
    for (size_t used = 0; used < sizeof command && getdelim(&word, &capacity, '\0', words) > 0;) {
        hide_unknown_value(word);
        used += (size_t)snprintf(command + used, sizeof command - used, used ? " %s" : "%s", word);
    }
    free(word);
    fclose(words);
    vt_define_property("command", command);
}

static void define_machine(void)
{
    struct utsname system;
    char text[sizeof system];
    if (uname(&system) == 0) {
        snprintf(text, sizeof text, "%s %s %s", system.sysname, system.release, system.machine);
        vt_define_property("system", text);
    }
    snprintf(text, sizeof text, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
    vt_define_property("cpus", text);
}

void vt_define_environment(void)
{
    char folder[PATH_MAX];
    define_command();
    if (getcwd(folder, sizeof folder) != NULL)
        vt_define_property("directory", folder);
    define_machine();
    for (size_t i = 0; i < VT_COUNT_OF(variables); i++)
        define_variable(variables[i]);
    define_variable("VT_CONFIG");
    for (const struct vt_option *option = NULL; (option = vt_option_next(option)) != NULL;)
        define_variable(vt_option_spell(option->name, VT_SPELL_VARIABLE).text);
}
