#include "tools/launch.h"

#include "autoconfig.h"
#include "util/descriptors.h"
#include "util/must.h"
#include "util/nvtx_slot.h"
#include "util/static_mpi.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The build defines these. */
#ifndef VT_LIBDIR
#define VT_BINDIR "/usr/local/bin"
#define VT_LIBDIR "/usr/local/lib"
#endif

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

/* Writes the way from the configured bindir to libdir, such as "/../lib64". */
static void write_way_to_libdir(FILE *out)
{
    const char *bindir = VT_BINDIR "/";
    const char *libdir = VT_LIBDIR "/";
    size_t shared = 0;
    for (size_t i = 0; bindir[i] && bindir[i] == libdir[i]; i++) {
        if (bindir[i] == '/')
            shared = i;
    }
    for (const char *c = bindir + shared; c[1]; c++) {
        if (c[0] == '/' && c[1] != '/')
            fputs("/..", out);
    }
    fputs(libdir + shared, out);
}

/* Found from the place of this executable, so that a prefix can be moved. */
char *launch_library_path(const char *library)
{
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL) {
        command_error("cannot find my own executable: %s", strerror(errno));
        return NULL;
    }
    struct must_text path;
    must_text_begin(&path);
    fputs(dirname(self), path.out);
    write_way_to_libdir(path.out);
    fputs(library, path.out);
    return must_text_end(&path);
}

static bool find_libdir(const char *library, char libdir[PATH_MAX])
{
    char *path = launch_library_path(library);
    bool found = path != NULL && access(path, R_OK) == 0 && realpath(dirname(path), libdir);
    if (path != NULL && !found)
        command_error("cannot use %s: %s; was VeriTrace installed with an MPI?", path,
                      strerror(errno));
    free(path);
    return found;
}

static bool set_list(const char *variable, const char *first, const char *rest)
{
    char *value = NULL;
    bool has_rest = rest && *rest;
    if (asprintf(&value, "%s%s%s", first, has_rest ? ":" : "", has_rest ? rest : "") < 0)
        return false;
    int status = setenv(variable, value, 1);
    free(value);
    return status == 0;
}

static bool is_front(const char *path)
{
    static const char *const fronts[] = {"libVT.so", "libVTmc.so", "libVTfs.so", "libVTim.so"};
    const char *slash = strrchr(path, '/');
    for (size_t i = 0; i < VT_COUNT_OF(fronts); i++) {
        if (strncmp(slash ? slash + 1 : path, fronts[i], strlen(fronts[i])) == 0)
            return true;
    }
    return false;
}

/* Puts `library` first in LD_PRELOAD, in place of any other of ours. */
static bool preload(const char *library)
{
    const char *given = getenv("LD_PRELOAD");
    char *entries = strdup(given ? given : "");
    bool done = entries && setenv("LD_PRELOAD", library, 1) == 0;
    char *rest = entries;
    for (char *entry = NULL; done && (entry = strsep(&rest, ": "));) {
        if (!is_front(entry))
            done = set_list("LD_PRELOAD", getenv("LD_PRELOAD"), entry);
    }
    free(entries);
    return done;
}

static bool prepare_environment(const char *libdir, const char *library)
{
    char path[2 * PATH_MAX];
#ifdef HAVE_NVTX /* now, so that ranges in the constructors of libraries are seen too */
    snprintf(path, sizeof path, "%s/%s", libdir, VT_NVTX_LIBRARY);
    vt_nvtx_take_slot(path);
#endif
    if (strchr(libdir, ' ')) /* LD_PRELOAD splits at spaces; the search path does not */
        return set_list("LD_LIBRARY_PATH", libdir, getenv("LD_LIBRARY_PATH")) && preload(library);
    snprintf(path, sizeof path, "%s/%s", libdir, library);
    return preload(path);
}

/* Like the MPI launchers, this also looks in the working directory. */
static int execute(char **argv)
{
    execvp(argv[0], argv);
    if (errno == ENOENT && !strchr(argv[0], '/'))
        execv(argv[0], argv);
    int error = errno;
    command_error("cannot run '%s': %s", argv[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

bool launch_is_wholly_static(const char *program)
{
    const char *folders = strchr(program, '/') ? NULL : getenv("PATH");
    char path[PATH_MAX] = "";
    while (folders && *folders && access(path, X_OK) != 0) {
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? folders : ".",
                 program);
        folders += length + (folders[length] == ':');
    }
    const char *file = access(path, X_OK) == 0 ? path : program;
    return vt_executable_is_static(file) && vt_executable_has_mpi(file);
}

void launch_share_mark(const char *variable)
{
    int low = memfd_create("veritrace-record", MFD_CLOEXEC);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD, VT_HIGH_DESCRIPTOR);
    if (low >= 0)
        close(low);
    if (high < 0)
        return;
    char value[32];
    snprintf(value, sizeof value, "%d:%d", (int)getpid(), high);
    setenv(variable, value, 1);
}

int launch(const char *library, char **argv)
{
    char libdir[PATH_MAX];
    if (!find_libdir(library, libdir))
        return EXIT_FAILURE;
    if (strchr(libdir, ':')) {
        command_error("cannot preload from %s: the loader allows no ':' in a path", libdir);
        return EXIT_FAILURE;
    }
    if (!option_flags_export() || !prepare_environment(libdir, library)) {
        command_error("cannot set the environment: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return execute(argv);
}

void *load_with_options(const char *library)
{
    char libdir[PATH_MAX];
    if (!find_libdir(library, libdir))
        return NULL;
    if (!option_flags_export()) {
        command_error("cannot set the environment: %s", strerror(errno));
        return NULL;
    }
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", libdir, library);
    void *loaded = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!loaded)
        command_error("%s", dlerror());
    return loaded;
}
