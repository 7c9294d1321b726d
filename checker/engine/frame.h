/* What the interceptor knows of the MPI call that a thread is in. */
#ifndef VT_CHECKER_ENGINE_FRAME_H
#define VT_CHECKER_ENGINE_FRAME_H

#include "pmpi/call.h"

struct checker_frame {
    const struct pmpi_call *call;    /* NULL outside MPI */
    const struct checker_path *path; /* its stack, once that has been asked for */
    bool nested;                     /* it comes from a callback of another call */
    bool bracketed;                  /* by checker_memory_enter_mpi() */
    bool covered;                    /* an error report covers its failure */
    bool raised;                     /* a stand-in for a fatal error handler has run */
    bool announced;                  /* other threads can see it, until checker_threading_leave() */
};

/* The innermost call of this thread. */
extern VT_THREAD_LOCAL struct checker_frame checker_frame;

#endif
