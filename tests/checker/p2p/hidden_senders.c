/* Both ranks wait in MPI_Recv for a thread that is easy to overlook.
 * Usage: hidden_senders early|alarm */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int rank;
static sem_t go;

static void wake(int signal)
{
    (void)signal;
    sem_post(&go);
}

static void *send_when_woken(void *unused)
{
    while (sem_wait(&go) != 0)
        continue;
    usleep(500000);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv)
{
    int early = strcmp(argv[1], "early") == 0, answer;
    pthread_t thread;
    sem_init(&go, 0, 0);
    MPI_Initialized(&answer);
    if (early)
        pthread_create(&thread, NULL, send_when_woken, NULL);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &answer);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (early) {
        wake(0);
    } else {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake}, NULL);
        alarm(1);
        pthread_create(&thread, NULL, send_when_woken, NULL);
    }
    MPI_Recv(&answer, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    MPI_Finalize();
    return 0;
}
