/* The calls that start OpenSHMEM. Open MPI's starts MPI too, but not through MPI_Init. */
#include "collector/core/entry_points.h"
#include "collector/sources/shmem/shmem.h"
#include "util/log.h"

#include <errno.h>
#include <stddef.h>

#define CALLER __builtin_return_address(0)

static void finalized(void)
{
    front_follow(VT_FOREIGN_ENDED);
}

static int ask(const char *name)
{
    int (*query)(void) = (int (*)(void))front_find_next(name);
    return query ? query() : -1;
}

/* Another library may have a function of the same name, so all that fits in registers is passed. */
#define PARAMETERS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f
#define ARGUMENTS a, b, c, d, e, f

static intptr_t start(const char *name, const void *caller, bool may_fail, PARAMETERS)
{
    int saved_errno = errno;
    intptr_t (*next)(PARAMETERS) = (intptr_t(*)(PARAMETERS))front_find_next(name);
    if (next == NULL) {
        vt_log_error("%s was called, but no OpenSHMEM library is loaded", name);
        return -1;
    }
    bool is_traced = false;
    if (front_find_next("shmem_n_pes") != NULL) {
        is_traced = front_follow(VT_FOREIGN_STARTING);
        vt_shmem_prepare();
    }
    if (is_traced)
        vt_shmem_enter(name, caller);
    errno = saved_errno;
    intptr_t result = next(ARGUMENTS);
    saved_errno = errno;
    if (is_traced && ((int)result == 0 || !may_fail) && front_follow(VT_FOREIGN_STARTED))
        vt_shmem_start(ask("shmem_my_pe"), ask("shmem_n_pes"), finalized);
    if (is_traced)
        vt_shmem_leave();
    errno = saved_errno;
    return result;
}

__attribute__((weak)) intptr_t shmem_init(PARAMETERS)
{
    return start(__func__, CALLER, false, ARGUMENTS);
}

__attribute__((weak)) intptr_t shmem_init_thread(PARAMETERS)
{
    return start(__func__, CALLER, true, ARGUMENTS);
}

__attribute__((weak)) intptr_t start_pes(PARAMETERS)
{
    return start(__func__, CALLER, false, ARGUMENTS);
}
