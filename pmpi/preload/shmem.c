/* The calls that start OpenSHMEM. Open MPI's starts MPI too, but not through MPI_Init. */
#include "collector/shmem/shmem.h"
#include "pmpi/preload/front.h"
#include "util/log.h"

#include <dlfcn.h>
#include <errno.h>

#define CALLER __builtin_return_address(0)

static const struct pmpi_backend *backend;

static void finalized(void)
{
    backend->follow(PMPI_FOREIGN_ENDED);
}

static int ask(const char *name)
{
    int (*query)(void) = (int (*)(void))front_find_next(name);
    return query ? query() : -1;
}

/* Serves all three functions, whose arguments fit these. Only one of them has a result. */
static int start(const char *name, const void *caller, int number, int *result, bool may_fail)
{
    int saved_errno = errno;
    int (*next)(int, int *) = (int (*)(int, int *))front_find_next(name);
    if (next == NULL) {
        vt_log_error("%s was called, but no OpenSHMEM library is loaded", name);
        return -1;
    }
    backend = front_attach();
    vt_shmem_prepare();
    bool is_traced = backend != NULL && backend->follow(PMPI_FOREIGN_STARTING);
    if (is_traced)
        vt_shmem_enter(name, caller);
    dlerror();
    errno = saved_errno;
    int code = next(number, result);
    saved_errno = errno;
    if (is_traced && (code == 0 || !may_fail) && backend->follow(PMPI_FOREIGN_STARTED))
        vt_shmem_start(ask("shmem_my_pe"), ask("shmem_n_pes"), finalized);
    if (is_traced)
        vt_shmem_leave();
    errno = saved_errno;
    return code;
}

void shmem_init(void)
{
    start(__func__, CALLER, 0, NULL, false);
}

int shmem_init_thread(int requested, int *provided)
{
    return start(__func__, CALLER, requested, provided, true);
}

void start_pes(int count)
{
    start(__func__, CALLER, count, NULL, false);
}
