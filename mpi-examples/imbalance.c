/* Counts primes by trial division. Every rank gets as many numbers as the others, but large numbers
 * take longer, so the first ranks spend much of their time in MPI_Allreduce waiting for the last.
 *
 * Usage: imbalance [fair]. With the argument, the numbers are dealt out in small blocks instead. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

#define LIMIT 2000000
#define SMALL_BLOCK 1000

static bool is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return false;
    }
    return number > 1;
}

int main(int argc, char **argv)
{
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    int block = argc > 1 ? SMALL_BLOCK : (LIMIT + ranks - 1) / ranks;
    int primes = 0;
    for (int first = rank * block; first < LIMIT; first += ranks * block) {
        for (int number = first; number < first + block && number < LIMIT; number++)
            primes += is_prime(number);
    }

    MPI_Allreduce(MPI_IN_PLACE, &primes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d primes below %d\n", primes, LIMIT);
    MPI_Finalize();
    return 0;
}
