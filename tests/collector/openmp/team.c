/* Two threads a rank. One waits 100 ms at a barrier, and the worker is then idle for 200 ms. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

static int fibonacci(int n)
{
    int a = n;
    int b = 0;
    if (n < 2)
        return n;
#pragma omp task shared(a) /* line: tied */
    a = fibonacci(n - 1);
#pragma omp task shared(b) untied /* line: untied */
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

int main(int argc, char **argv)
{
    int provided;
    int sum = 0;
    int result = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
    sum++;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#pragma omp parallel num_threads(2) /* line: uneven */
    {
#pragma omp barrier /* line: barrier */
#pragma omp critical
        sum += 10;
        if (omp_get_thread_num() == 0)
            usleep(100000);
    }
    usleep(200000);
    for (int step = 0; step < 3; step++) {
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : sum) /* line: loop */
        for (int i = 0; i < 100; i++)
            sum += i;
    }
#pragma omp parallel num_threads(2)
#pragma omp single
    result = fibonacci(8);

    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) reduction(+ : sum)
#pragma omp parallel num_threads(2) reduction(+ : sum) /* line: inner */
    sum += 100;

#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1) {
#pragma omp cancel parallel
        }
#pragma omp barrier
    }
    printf("%d %d\n", sum, result);
    MPI_Finalize();
    return 0;
}
