/* A library that asks for its rank beside its own progress thread, under MPI_THREAD_SERIALIZED. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

#ifdef PROGRAM
int library_run(void);

int main(void)
{
    return library_run();
}
#else
static atomic_int polls;

static void *make_progress(void *unused)
{
    for (int found; polls < 2000; polls++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return unused;
}

int library_run(void)
{
    int level, wrong = 0;
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    pthread_create(&thread, NULL, make_progress, NULL);
    while (polls < 2000) {
        int rank = -1, size = -1;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Type_size(MPI_CHAR, &size);
        wrong |= rank != 0 || size != 1;
    }
    pthread_join(thread, NULL);
    MPI_Finalize();
    return wrong;
}
#endif
