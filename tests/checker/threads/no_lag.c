/* Two missing barriers, in a region whose threads run side by side and only once. */
#include <mpi.h>

enum {
    LENGTH = 512
};

static int row[LENGTH], sums[LENGTH];

int main(int argc, char **argv)
{
    int level, total = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
#pragma omp parallel num_threads(2) reduction(+ : total)
    {
#pragma omp for nowait
        for (int i = 0; i < LENGTH; i++)
            row[i] = 1; /* the store */
#pragma omp master
        MPI_Scan(row, sums, LENGTH, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#pragma omp barrier
#pragma omp master
        MPI_Allreduce(row, sums, LENGTH, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#pragma omp for
        for (int i = 0; i < LENGTH; i++)
            total += ((volatile int *)sums)[i]; /* the load */
    }
    MPI_Finalize();
    return total < 0;
}
