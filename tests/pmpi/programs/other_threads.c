/* What a tool's own thread might trip over: thread-local data that is larger than a default stack,
 * signals that are taken with sigwait(), and a main thread that ends early. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

_Thread_local char workspace[9 << 20];

static pthread_t main_thread;
static sem_t initialized;
static sigset_t all;

static void take_signals(void)
{
    const int numbers[] = {SIGBUS, SIGSEGV, SIGTERM, SIGUSR1, SIGALRM, SIGPROF, SIGRTMIN};
    int taken = 0;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        kill(getpid(), numbers[i]);
        usleep(50000);
        taken += sigtimedwait(&all, NULL, &(struct timespec){0}) == numbers[i];
    }
    printf("took %d\n", taken);
}

static void *work(void *unused)
{
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    sem_post(&initialized);
    pthread_join(main_thread, NULL);
    take_signals();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    exit(unused != NULL);
}

int main(void)
{
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    main_thread = pthread_self();
    sem_init(&initialized, 0, 0);
    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 2 * sizeof workspace);
    pthread_t worker;
    pthread_create(&worker, &roomy, work, NULL);
    sem_wait(&initialized);
    pthread_exit(NULL);
}
