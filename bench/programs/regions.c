/* Loops over one use of the API, or over an MPI call. Usage: regions LOOP ITERATIONS */
#include "now.h"

#include <VT.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int class_handle;
static int state;

static void send_to_nobody(void)
{
    double value = 0;
    MPI_Send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void begin_and_end(void)
{
    VT_begin(state);
    VT_end(state);
}

static void define_again(void)
{
    VT_funcdef("compute_fluxes", class_handle, &state);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    VT_classdef("Solver", &class_handle);
    define_again();

    void (*iteration)(void) = NULL;
    if (argc == 3 && strcmp(argv[1], "send") == 0)
        iteration = send_to_nobody;
    else if (argc == 3 && strcmp(argv[1], "region") == 0)
        iteration = begin_and_end;
    else if (argc == 3 && strcmp(argv[1], "define") == 0)
        iteration = define_again;
    if (!iteration) {
        fputs("usage: regions send|region|define ITERATIONS\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }

    iteration(); /* the first looks up its source line */
    long count = strtol(argv[2], NULL, 10);
    double start = now();
    for (long left = count; left > 0; left--)
        iteration();
    printf("nanoseconds %.3f\n", (now() - start) * 1e9 / (double)count);
    return MPI_Finalize();
}
