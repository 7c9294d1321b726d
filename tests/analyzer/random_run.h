/* Writes the trace of a seeded random MPI program, and keeps count of what must be found in it. */
#ifndef VT_TESTS_ANALYZER_RANDOM_RUN_H
#define VT_TESTS_ANALYZER_RANDOM_RUN_H

#include "analyzer/waits/wait_kind.h"

enum random_feature {
    RANDOM_EVERYTHING = 1, /* also polls, flushes, probes, epochs and threads that share tags */
    RANDOM_SKEW = 2,       /* between two hosts */
    RANDOM_LOSS = 4,       /* of some blocks */
    RANDOM_DEATH = 8,      /* the job hangs and is killed */
    RANDOM_NONSENSE = 16,  /* operations without partners, in circles, or with wrong keys */
    RANDOM_REST = 32       /* now and then a thread completes all its requests */
};

/* The waits are right only without any feature but the last. */
struct random_run {
    int64_t messages, bytes;
    int64_t waited[WAIT_KIND_COUNT];
};

struct random_run random_run_write(const char *path, uint64_t seed, unsigned features);

#endif
