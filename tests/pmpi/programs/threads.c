/* Threads that post, test and complete at once, so that handles pass from one to another. */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum {
    THREADS = 4,
    ROUNDS = 200
};

static int rank;
static pthread_barrier_t all_alive;

/* Thread t exchanges t + 1 ints under tag t. */
static void *exchange(void *number)
{
    int tag = *(int *)number, out[THREADS] = {0}, in[2][THREADS];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[4];
        MPI_Status statuses[4];
        int count, indices[4];
        for (int i = 0; i < 2; i++) {
            MPI_Irecv(in[i], THREADS, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(out, tag + 1, MPI_INT, !rank, tag, MPI_COMM_WORLD, &requests[2 + i]);
        }
        for (int done = 0; done < 4; done += count) {
            MPI_Testsome(4, requests, &count, indices, statuses);
            sched_yield();
        }
    }
    pthread_barrier_wait(&all_alive);
    return NULL;
}

int main(int argc, char **argv)
{
    int provided, numbers[THREADS];
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_barrier_init(&all_alive, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        pthread_create(&threads[i], NULL, exchange, &numbers[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Finalize();
    return provided != MPI_THREAD_MULTIPLE;
}
