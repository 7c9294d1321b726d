/* A source of events, as the core sees it. Each has a row in collector/sources/table.c. Any of its
 * operations may be NULL. They may change errno. */
#ifndef VT_COLLECTOR_CORE_SOURCE_H
#define VT_COLLECTOR_CORE_SOURCE_H

#include "stf/records.h"

#include <stdbool.h>

struct vt_thread;

/* What this process is to the job. One process of each node reads what the node has only once. */
struct vt_process {
    int rank, world_size;
    bool is_first_on_node;
    bool reports_counter_faults; /* no lower rank has the same ones */
    bool has_threads_in_mpi;     /* several of its threads may call MPI at once */
};

struct vt_source {
    /* Before any thread records. The rank is not known yet. */
    void (*prepare)(void);

    /* The trace is open, and the monitor has not started yet. */
    void (*start)(const struct vt_process *process);

    /* The calling thread ends: leave what it is in, before another thread gets its recorder. */
    void (*end_thread)(struct vt_thread *thread);

    /* The process is about to die: write what is held back. May run in a signal handler. */
    void (*flush)(void);

    /* In MPI_Finalize, once the monitor has stopped; in MPI_Abort; and at the exit. */
    void (*stop)(enum stf_ending how);

    /* MPI starts again after it was finalised, as sessions allow: undo stop(). */
    void (*resume)(void);
};

/* Ends with NULL. */
extern const struct vt_source *const vt_sources[];

#define VT_SOURCES_CALL(operation, ...)                                                   \
    for (const struct vt_source *const *source = vt_sources; *source != NULL; source++) { \
        if ((*source)->operation != NULL)                                                 \
            (*source)->operation(__VA_ARGS__);                                            \
    }

#endif
