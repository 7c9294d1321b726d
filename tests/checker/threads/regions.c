/* Regions under plain MPI_Init. Only with an argument does one of its own have several threads. */
#include <mpi.h>

int library_count_threads(void);
void omp_set_num_threads(int count);
void omp_set_max_active_levels(int count);

int main(int argc, char **argv)
{
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    MPI_Init(&argc, &argv);
    threads += library_count_threads();
#pragma omp parallel reduction(+ : threads) num_threads(1)
    threads++;
#pragma omp parallel reduction(+ : threads) if (argc > 9) num_threads(2)
    threads++;
    omp_set_num_threads(1);
#pragma omp parallel
    omp_set_num_threads(1); /* not counted, as libomp 14 applies the last num_threads here */
#pragma omp parallel reduction(+ : threads)
    threads++;
    omp_set_num_threads(2);
    omp_set_max_active_levels(0);
#pragma omp parallel reduction(+ : threads)
    threads++;
    omp_set_max_active_levels(1);
    if (argc > 1) {
#pragma omp parallel reduction(+ : threads)
        threads++;
    }
    MPI_Finalize();
    return threads != (argc > 1 ? 11 : 9);
}
