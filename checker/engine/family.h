/* How a family of checks plugs into the interceptor. A row of the table in checks.h names it.
 * A new family is a file that defines checker_<name>_family. It runs only if one of its checks is
 * on, after the families in checker/dispatch.c, and so finishes before them.
 *
 *   pmpi_proceed() -> parameter checks -> before() of the families that watch the call
 *                  -> the handler of the call's family, or pmpi_forward() -> after()
 *                  -> LOCAL:MPI:CALL_FAILED, if it failed under a fatal handler
 *
 * A handler gets only calls whose parameters passed: handles are not null or freed, datatypes are
 * committed, counts, ranks and tags are in range, pointers that MPI writes through are not NULL. */
#ifndef VT_CHECKER_ENGINE_FAMILY_H
#define VT_CHECKER_ENGINE_FAMILY_H

#include "pmpi/call.h"

struct checker_comm;

/* Every member may be NULL. */
struct checker_family {
    /* Inside MPI_Init, after MPI is up and checker_enabled is final. Collective. */
    void (*start)(void);

    /* Inside MPI_Finalize, once all ranks are there and the delete callbacks of MPI_COMM_SELF have
     * run: the time for leaks and pending messages. Collective. Families finish in reverse order.
     */
    void (*finish)(void);

    /* The program is about to free `comm`. Not collective. */
    void (*comm_freed)(struct checker_comm *comm, const struct pmpi_call *call);

    /* The handler for `function`, or NULL. Asked once for each function, after start(); the first
     * family that answers gets the calls. */
    pmpi_interceptor *(*handler_for)(const struct pmpi_function *function);

    /* Whether before() and after() get the calls of `function`, whichever family handles them.
     * Asked once for each function, after start(). Calls that nobody watches pay nothing. */
    bool (*watches)(const struct pmpi_function *function);

    /* Runs once the parameters have passed, unless the handler's family `checks_parameters`. Any
     * result but MPI_SUCCESS skips the operation and becomes the call's result; after() is then
     * called for no family. */
    int (*before)(struct pmpi_call *call);

    /* Runs in reverse order, with the handler's result, once new communicators are known. */
    void (*after)(struct pmpi_call *call, int code);

    /* A Fortran binding has done the work of `function` without the C call, as those for attributes
     * do. Its arguments are unknown. */
    void (*bypassed)(const struct pmpi_function *function);

    /* Its handlers get every call, and see to the parameters themselves. */
    bool checks_parameters;
};

/* Work of another family that goes along with a request, such as the checks of a nonblocking or
 * persistent collective. checker/checks/p2p/ keeps it with the request and calls it with no lock
 * held. */
struct checker_companion {
    /* Before MPI starts a persistent request. */
    void (*start)(struct checker_companion *self);
    /* Makes progress. A blocking wait for the request does not end before this returns true. */
    bool (*ready)(struct checker_companion *self);
    /* MPI has completed the request in `call`. It may come before ready() says so, and twice. */
    void (*complete)(struct checker_companion *self, const struct pmpi_call *call);
    /* The request is gone. */
    void (*release)(struct checker_companion *self);
    /* Set before complete() if a buffer overlapped another, so that its contents prove nothing. */
    bool contested;
    /* Cleared before complete() if the call could not have ended without the request. */
    bool is_optional;
};

#endif
