/* Threads exchange messages, each of a size of its own, while all of them pause and resume the
 * process. A thread leaves its last request to the main thread. */
#include <mpi.h>
#include <pthread.h>

enum {
    THREADS = 3,
    ROUNDS = 300
};

static int rank;
static struct worker {
    pthread_t thread;
    int tag;
    MPI_Request request;
    char data[THREADS * ROUNDS];
} workers[THREADS];

static void *work(void *argument)
{
    struct worker *self = argument;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Wait(&self->request, MPI_STATUS_IGNORE);
        if (round % (3 + 2 * rank) == 0)
            MPI_Pcontrol(round % 2);
        if (rank == 0)
            MPI_Issend(self->data, self->tag * ROUNDS + round, MPI_BYTE, 1, self->tag,
                       MPI_COMM_WORLD, &self->request);
        else
            MPI_Irecv(self->data, sizeof self->data, MPI_BYTE, MPI_ANY_SOURCE, self->tag,
                      MPI_COMM_WORLD, &self->request);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < THREADS; i++) {
        workers[i].tag = i;
        workers[i].request = MPI_REQUEST_NULL;
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        MPI_Wait(&workers[i].request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
