/* The frame of a program whose arguments name the scenarios to run. A scenario is a function, so
 * that a report's stack tells where it came from. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined OPEN_MPI && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allgatherv_init MPIX_Allgatherv_init
#define MPI_Allreduce_init MPIX_Allreduce_init
#define MPI_Alltoallv_init MPIX_Alltoallv_init
#define MPI_Bcast_init MPIX_Bcast_init
#endif

#define WORLD MPI_COMM_WORLD

static int rank, size;

struct scenario {
    const char *name;
    void (*run)(void);
    struct scenario *next;
};

static struct scenario *scenarios;

#define SCENARIO(name)                                          \
    static void name(void) __attribute__((noinline));           \
    __attribute__((constructor)) static void enter_##name(void) \
    {                                                           \
        static struct scenario entry = {#name, name, NULL};     \
        entry.next = scenarios;                                 \
        scenarios = &entry;                                     \
    }                                                           \
    static void name(void)

#define EXPECT(condition)                                                          \
    do {                                                                           \
        if (!(condition)) {                                                        \
            printf("rank %d, line %d: %s is false\n", rank, __LINE__, #condition); \
            exit(3);                                                               \
        }                                                                          \
    } while (0)

static inline int class_of(int code)
{
    MPI_Error_class(code, &code);
    return code;
}

/* Rank 0 alone, and all the others. */
__attribute__((noinline, unused)) static MPI_Comm make_intercomm(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank > 0, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank > 0 ? 0 : 1, 5, &inter);
    MPI_Comm_free(&half);
    return inter;
}

__attribute__((noinline, unused)) static MPI_Comm make_line(int periodic)
{
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
    return line;
}

int main(int argc, char **argv)
{
    int provided;
    const char *threads = getenv("THREADS");
    MPI_Init_thread(&argc, &argv,
                    !threads          ? MPI_THREAD_SINGLE
                    : *threads == 's' ? MPI_THREAD_SERIALIZED
                                      : MPI_THREAD_MULTIPLE,
                    &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int i = 1; i < argc; i++) {
        const struct scenario *scenario = scenarios;
        while (scenario && strcmp(scenario->name, argv[i]) != 0)
            scenario = scenario->next;
        EXPECT(scenario);
        scenario->run();
    }
    MPI_Finalize();
    if (rank == 0)
        fputs("finished\n", stdout);
    return 0;
}

#endif
