/* What a front and a back end know of each other. Free of MPI types: the front serves any MPI. */
#ifndef VT_PMPI_BACKEND_H
#define VT_PMPI_BACKEND_H

#include "collector/core/entry_points.h"
#include "pmpi/generated/ids.h"

#include <stdbool.h>
#include <stdint.h>

#define PMPI_BACKEND_SYMBOL "veritrace_backend"

typedef void (*pmpi_target)(void);

/* Lives on the stack while a Fortran binding runs. Only the back end looks inside. */
struct pmpi_binding {
    enum pmpi_id id;
    const char *name; /* of the C function */
    const void *caller;
    const void *frame;      /* the caller's stack pointer */
    void *const *arguments; /* as the program passed them */
    uint64_t entered;
    bool reached_c; /* the binding called the C function of the same name */
    int outer_state;
    struct pmpi_binding *outer;
};

struct pmpi_backend {
    uint32_t table_checksum;

    /* Called once. `library` is the dlopen() handle of the MPI library. */
    void (*attach)(void *library);

    /* The function that a program's call of MPI_X or PMPI_X should reach. The first passes calls
     * on to `next`, which may be another tool. NULL if the back end does not know the function. */
    pmpi_target (*standard_entry)(enum pmpi_id id, pmpi_target next);
    pmpi_target (*profiling_entry)(enum pmpi_id id);

    /* Bracket a call of a Fortran binding, whose first five fields the front has set. */
    void (*fortran_begin)(struct pmpi_binding *binding);
    void (*fortran_end)(struct pmpi_binding *binding);

    /* For front_follow(). */
    bool (*follow)(enum vt_foreign_stage stage);
};

#endif
