/* This process's place in the job, and the options as the checker uses them. */
#ifndef VT_CHECKER_ENGINE_JOB_H
#define VT_CHECKER_ENGINE_JOB_H

#include <stdbool.h>
#include <stdint.h>

enum checker_phase {
    CHECKER_BEFORE_INIT, /* also until checking begins in a program that uses only sessions */
    CHECKER_RUNNING,
    CHECKER_FINALIZING, /* the leak checks run; reports are held back and merged across ranks */
    CHECKER_FINALIZED
};

struct checker_job {
    _Atomic enum checker_phase phase;
    int rank, size;        /* in MPI_COMM_WORLD; before MPI_Init, what the launcher says */
    int process;           /* its id at the first MPI call */
    uint64_t number;       /* random, and the same on all ranks */
    int tag_limit;         /* MPI_TAG_UB */
    _Atomic bool threaded; /* MPI_THREAD_MULTIPLE: several threads can be in MPI at once */
    bool mixed_programs;   /* the ranks do not all run the same executable */
    _Atomic bool failing;  /* some rank has stopped on an error: report no deadlock */
    /* Memory has run out on some rank. New operations go straight to MPI, the control messages of
     * the checks are dropped, and nobody may wait for one. */
    _Atomic bool unchecked;
    uint64_t undecided; /* checks that are on, but from now on cannot know enough to report */
    _Atomic bool
        is_unusual; /* memory is short, or some calls need checker/checks/deadlock/watchdog.h */
};

extern struct checker_job checker_job;

/* False in a forked child. */
bool checker_job_is_own_process(void);

#endif
