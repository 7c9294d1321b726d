/* Threads that call MPI_Type_size, for which MPI itself takes no lock. Prints the seconds that a
 * call takes, and those of MPI_Finalize. Usage: steady THREADS CALLS */
#include "now.h"

#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 2
};

static long calls;

static void *ask(void *unused)
{
    int size;
    for (long i = 0; i < calls; i++)
        MPI_Type_size(MPI_INT, &size);
    return unused;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS) {
        fputs("usage: steady 1|2 CALLS\n", stderr);
        return 2;
    }
    calls = strtol(argv[2], NULL, 10);
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);

    pthread_t threads[MAX_THREADS];
    double start = now();
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, ask, NULL) != 0)
            return MPI_Abort(MPI_COMM_WORLD, 2);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    double end = now();
    MPI_Finalize();
    printf("\ncall %.12f\nfinalize %.6f\n", (end - start) / (double)calls, now() - end);
    return 0;
}
