/* Regions under plain MPI_Init. Only with an argument does one of its own have several threads. */
#include <mpi.h>

int library_count_threads(void);

int main(int argc, char **argv)
{
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    MPI_Init(&argc, &argv);
    threads += library_count_threads();
#pragma omp parallel reduction(+ : threads) num_threads(1)
    threads++;
#pragma omp parallel reduction(+ : threads) if (argc > 9)
    threads++;
    if (argc > 1) {
#pragma omp parallel reduction(+ : threads)
        threads++;
    }
    MPI_Finalize();
    return threads != (argc > 1 ? 9 : 7);
}
