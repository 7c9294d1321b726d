/* In a ring, each rank's sends stay a few messages ahead of its neighbour's receives, so that some
 * are under way at any time. Their sizes tell them apart. */
#include <mpi.h>

enum {
    STEPS = 600,
    AHEAD = 3,
    LARGEST = 50
};

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    static char room[STEPS * (LARGEST + MPI_BSEND_OVERHEAD)];
    MPI_Buffer_attach(room, sizeof room);
    char data[LARGEST] = {0};
    for (int step = 0; step < STEPS + AHEAD; step++) {
        if (step < STEPS)
            MPI_Bsend(data, 1 + step % LARGEST, MPI_CHAR, (rank + 1) % size, step % 2,
                      MPI_COMM_WORLD);
        if (step >= AHEAD) {
            MPI_Request request;
            MPI_Irecv(data, LARGEST, MPI_CHAR, step % 5 ? (rank + size - 1) % size : MPI_ANY_SOURCE,
                      (step - AHEAD) % 2, MPI_COMM_WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        int sum;
        if (step % 40 == 0)
            MPI_Reduce(&step, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    }
    void *detached;
    MPI_Buffer_detach(&detached, &size);
    MPI_Finalize();
    return 0;
}
