/* Finds the MPI library in the process and the back end for it. */
#include "front/front.h"

#include "collector/core/files/launch.h"
#include "util/array.h"
#include "util/loader.h"
#include "util/log.h"
#include "util/modules.h"
#include "util/own_stack.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef VT_ARRAY(char *) names;

static char folder[PATH_MAX]; /* of this library */

static int note_name(struct dl_phdr_info *info, size_t size, void *loaded)
{
    (void)size;
    char *name = info->dlpi_name[0] ? strdup(info->dlpi_name) : NULL;
    if (name != NULL && !VT_ARRAY_PUSH((names *)loaded, name))
        free(name);
    return 0;
}

/* dlsym() searches a library's dependencies too. */
static bool defines(void *library, const char *name)
{
    struct link_map *map;
    void *address = vt_libc_dlsym()(library, name);
    return address != NULL && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
           vt_module_at(address).bias == map->l_addr;
}

/* The handle of the first loaded library, other than a front, that defines `name`. */
static void *find_library(const char *name)
{
    names loaded = {0};
    dl_iterate_phdr(note_name, &loaded); /* dlopen() must not be called from inside */
    void *found = NULL;
    for (size_t i = 0; i < loaded.count; i++) {
        void *library = found ? NULL : dlopen(loaded.items[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library != NULL && defines(library, name) && !defines(library, "veritrace_front"))
            found = library;
        else if (library != NULL)
            dlclose(library);
        free(loaded.items[i]);
    }
    free(loaded.items);
    return found;
}

/* Whether the address is in a shared library that is a front, or one that is not. */
static bool is_in_library(const void *address, bool front)
{
    const char *name = vt_module_at(address).name;
    void *library = name && name[0] ? dlopen(name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library == NULL)
        return false;
    bool is_front = defines(library, "veritrace_front");
    dlclose(library);
    return is_front == front;
}

struct search {
    const char *name;
    void *address;
};

static void keep_if_in_front(void *address)
{
    VT_KEEP_DLERROR();
    if (!is_in_library(*(void **)address, true))
        *(void **)address = NULL;
}

bool front_owns(const void *address)
{
    vt_on_own_stack(keep_if_in_front, (void *)&address);
    return address != NULL;
}

static void find_next(void *argument)
{
    VT_KEEP_DLERROR();
    struct search *search = argument;
    void *next = search->address = vt_libc_dlsym()(RTLD_NEXT, search->name);
    if (next != NULL && !front_owns(next))
        return;
    void *library = find_library(search->name);
    if (library == NULL)
        search->address = NULL;
    else if (next == NULL) /* else it is a second front, which passes calls on */
        search->address = vt_libc_dlsym()(library, search->name);
}

void *front_find_next(const char *name)
{
    struct search search = {name, NULL};
    vt_on_own_stack(find_next, &search);
    return search.address;
}

void *front_find_mpi(void)
{
    return find_library("PMPI_Init");
}

/* The library of the MPI 5 standard interface exports MPICH's internals too, but has other
 * constants. */
static const char *binary_interface(void *mpi, const char *path)
{
    if (strstr(path, "libmpi_abi.") != NULL)
        return "standard";
    if (dlsym(mpi, "ompi_mpi_comm_world") != NULL)
        return "openmpi";
    return dlsym(mpi, "MPIR_Dup_fn") != NULL ? "mpich" : NULL;
}

/* At load time if possible: the library may have been named by a relative path, and the program may
 * change its folder. */
static __attribute__((constructor)) void find_folder(void)
{
    if (folder[0] == '\0' && realpath(vt_module_at(front_stubs).name, folder) != NULL)
        *strrchr(folder, '/') = '\0';
}

static const struct pmpi_backend *open_backend(const char *interface, const char **problem)
{
    if (&front_builtin != NULL) {
        *problem = "the static library that the program was linked with is for another MPI";
        return strcmp(interface, front_builtin.interface) == 0 ? front_builtin.backend : NULL;
    }
    find_folder();
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/veritrace/%s/%s", folder, interface, front_backend_file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct pmpi_backend *backend = library ? dlsym(library, PMPI_BACKEND_SYMBOL) : NULL;
    *problem = backend ? "its back end is of another release" : dlerror();
    return backend && backend->table_checksum == PMPI_TABLE_CHECKSUM ? backend : NULL;
}

const struct pmpi_backend *front_load_backend(void *mpi)
{
    struct link_map *map;
    dlinfo(mpi, RTLD_DI_LINKMAP, &map);
    const char *interface = binary_interface(mpi, map->l_name);
    const char *problem = "it is neither Open MPI nor compatible with MPICH";
    /* Open MPI's predefined handles are its variables, which the back end must be able to see. */
    if (interface != NULL && strcmp(interface, "openmpi") == 0)
        dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    const struct pmpi_backend *backend = interface ? open_backend(interface, &problem) : NULL;
    if (backend == NULL) {
        vt_log_warn("cannot work with %s (%s); the job runs without VeriTrace", map->l_name,
                    problem);
        vt_launch_note_unusable_mpi(map->l_name, problem);
    }
    return backend;
}

/* The dynamic linker takes the first definition of a name, which must be a front's. */
static __attribute__((constructor)) void check_link_order(void)
{
    VT_KEEP_DLERROR();
    const void *first = vt_libc_dlsym()(RTLD_DEFAULT, "PMPI_Init");
    if (is_in_library(first, false))
        vt_log_warn("%s is loaded before VeriTrace, which so sees no MPI call; put -lVT before it "
                    "on the link line",
                    vt_module_at(first).name);
}
