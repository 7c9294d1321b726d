/* Whether a wait needs all that it waits for, or only one. Uses no MPI type. */
#ifndef VT_CHECKER_ENGINE_PROGRESS_WAIT_MODE_H
#define VT_CHECKER_ENGINE_PROGRESS_WAIT_MODE_H

enum checker_wait_mode {
    CHECKER_ALL_OF, /* goes on once all that it waits for do; at once if that is nothing */
    CHECKER_ONE_OF  /* goes on once one of them does */
};

#endif
