/* Uneven work between messages, wildcards, polls, collectives of two communicators and a window. */
#include <mpi.h>

enum {
    STEPS = 40
};

static void work(double seconds)
{
    volatile double sum = 0;
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
        for (int i = 0; i < 10000; i++)
            sum = sum + i;
    }
}

int main(int argc, char **argv)
{
    int rank, size, value = 0, exposed = 0;
    MPI_Comm half;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int step = 0; step < STEPS; step++) {
        MPI_Request request;
        int done;
        work(1e-3 * ((rank + step) % size == 0));
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, step, MPI_COMM_WORLD, &request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Ssend(&step, 1, MPI_INT, (rank + 1) % size, step, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Bcast(&value, 1, MPI_INT, 0, half);
    }
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
