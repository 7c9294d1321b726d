/* As many threads as the first argument says take turns at the tasks. With a second, one task
 * differs, and with a third the job aborts at its end. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    TASKS = 60,
    MOST_THREADS = 4
};

static int workers, wrong_task;
static pthread_barrier_t all_done;

static void *work(void *first)
{
    for (int task = *(int *)first; task < TASKS; task += workers) {
        double value = task + (task == wrong_task ? 0.5 : 0), copy;
        MPI_Sendrecv(&value, 1, MPI_DOUBLE, 0, task, &copy, 1, MPI_DOUBLE, 0, task, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
    }
    pthread_barrier_wait(&all_done);
    return NULL;
}

int main(int argc, char **argv)
{
    int provided, firsts[MOST_THREADS] = {0, 1, 2, 3};
    pthread_t threads[MOST_THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    workers = (int)strtol(argv[1], NULL, 10);
    wrong_task = argc > 2 ? 40 : -1;
    pthread_barrier_init(&all_done, NULL, workers);
    for (int i = 0; i < workers; i++)
        pthread_create(&threads[i], NULL, work, &firsts[i]);
    for (int i = 0; i < workers; i++)
        pthread_join(threads[i], NULL);
    return argc > 3 ? MPI_Abort(MPI_COMM_WORLD, 1) : MPI_Finalize();
}
