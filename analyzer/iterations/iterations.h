/* Every step of the main loop, on every selected rank. Memory grows with their product. */
#ifndef VT_ANALYZER_ITERATIONS_ITERATIONS_H
#define VT_ANALYZER_ITERATIONS_ITERATIONS_H

#include "analyzer/iterations/main_loop.h"

/* One rank's part in one step. A rank without the job's loop gets the times of the job's steps. */
struct rank_step {
    int64_t start, end;
    int64_t mpi, wait; /* summed over its threads; the second is a part of the first */
    int64_t outside;   /* the time outside MPI of the thread that has the loop, or the first */
};

struct iteration {
    int64_t start, end;    /* as in analyzer/iterations/main_loop.h */
    int64_t mpi, wait;     /* summed over ranks */
    uint32_t slowest_rank; /* the one that spent longest outside MPI */
};

struct iterations {
    struct main_loop loop;
    size_t count;
    struct iteration *steps;
    size_t rank_count;
    struct rank_step **ranks; /* by rank, then by step; NULL for one that is not selected */
};

/* The trace must have its paths. The whole team calls it, and process 0 gets the result. */
struct iterations iterations_compute(struct trace *trace, const struct selection *selection);
void iterations_release(struct iterations *iterations);

#endif
