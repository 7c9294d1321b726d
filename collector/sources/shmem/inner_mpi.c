/* Open MPI's OpenSHMEM makes MPI calls, some of them before MPI counts as started. They are not the
 * program's, so neither the tracer nor the checker must see them. */
#include "collector/core/interpose/imports.h"
#include "collector/sources/shmem/shmem.h"

#include <string.h>

static const struct vt_image *mpi;

static void scan_modules(const vt_images *images)
{
    mpi = NULL;
    for (size_t i = 0; i < images->count && mpi == NULL; i++) {
        if (vt_image_function(&images->items[i], "ompi_mpi_init") != NULL)
            mpi = &images->items[i];
    }
}

static bool pass(struct vt_call *call)
{
    (void)call;
    return false;
}

static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind kind = {.begin = pass};
    if (mpi == NULL || strncmp(hook->name, "PMPI_", strlen("PMPI_")) != 0 ||
        vt_image_function(importer, "pshmem_init") == NULL)
        return false;
    hook->kind = &kind;
    hook->target = vt_image_function(mpi, hook->name);
    return hook->target != NULL;
}

void vt_shmem_prepare(void)
{
    static const struct vt_import_rule rule = {scan_modules, choose, true};
    static bool is_done;
    if (!is_done)
        vt_imports_add(&rule);
    is_done = true;
}
