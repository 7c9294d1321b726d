/* Prints the time of one iteration. Usage: sources LOOP ITERATIONS
 * Compile with -fopenmp, -DWITH_BLAS or -DWITH_SHMEM for their loops. */
#include "now.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile long sink;
static int file;

static void send_to_nobody(void)
{
    double value = 0;
    MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void read_nothing(void)
{
    char byte;
    sink = read(file, &byte, 0);
}

#ifdef _OPENMP
static void run_task(void)
{
#pragma omp task
    sink = 1;
}

static void run_alone(void)
{
#pragma omp parallel num_threads(1)
    sink = 1;
}

static void run_team(void)
{
#pragma omp parallel num_threads(2)
    sink = 1;
}
#endif

#ifdef WITH_BLAS
double cblas_dasum(int count, const double *values, int stride);

static void add_up(void)
{
    double value = 1;
    sink = (long)cblas_dasum(1, &value, 1);
}
#endif

#ifdef WITH_SHMEM
#include <shmem.h>

static void put(void)
{
    static long target;
    shmem_long_p(&target, 1, 0);
}
#endif

static const struct {
    const char *name;
    void (*iteration)(void);
} loops[] = {{"send", send_to_nobody},
             {"read", read_nothing},
#ifdef _OPENMP
             {"task", run_task},
             {"alone", run_alone},
             {"team", run_team},
#endif
#ifdef WITH_BLAS
             {"library", add_up},
#endif
#ifdef WITH_SHMEM
             {"put", put},
#endif
             {NULL, NULL}};

/* The best of many short turns, since a turn can lose its core. */
static double best_time(void (*iteration)(void), long iterations)
{
    enum {
        TURNS = 20
    };
    double best = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        double start = now();
        for (long left = iterations / TURNS; left > 0; left--)
            iteration();
        double time = (now() - start) * TURNS / (double)iterations;
        best = turn == 0 || time < best ? time : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    size_t i = 0;
    while (argc == 3 && loops[i].name != NULL && strcmp(loops[i].name, argv[1]) != 0)
        i++;
    if (argc != 3 || loops[i].name == NULL)
        return 2;
    MPI_Init(&argc, &argv);
#ifdef WITH_SHMEM
    shmem_init();
#endif
    file = open(argv[0], O_RDONLY);
    printf("ns %.3f\n", best_time(loops[i].iteration, strtol(argv[2], NULL, 10)) * 1e9);
#ifdef WITH_SHMEM
    shmem_finalize(); /* which ends MPI too */
#else
    MPI_Finalize();
#endif
    return 0;
}
