/* A thread fills a buffer at once, while the main one takes its time before it sends that. */
#include <mpi.h>
#include <pthread.h>
#include <unistd.h>

static int value, sum;

static void *fill(void *unused)
{
    value = 1; /* the store */
    return unused;
}

int main(int argc, char **argv)
{
    int level;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    pthread_create(&thread, NULL, fill, NULL);
    usleep(50000);
    if (argc > 1)
        pthread_join(thread, NULL);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (argc == 1)
        pthread_join(thread, NULL);
    MPI_Finalize();
    return 0;
}
