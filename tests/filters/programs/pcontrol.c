/* Starts paused, and records two barriers and one call of a second thread. */
#include <mpi.h>
#include <pthread.h>

static void *ask_size(void *size)
{
    MPI_Comm_size(MPI_COMM_WORLD, size);
    return NULL;
}

static void ask_in_thread(void)
{
    int size;
    pthread_t thread;
    if (pthread_create(&thread, NULL, ask_size, &size) == 0)
        pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Barrier(MPI_COMM_WORLD);
    ask_in_thread();
    MPI_Pcontrol(1);
    MPI_Barrier(MPI_COMM_WORLD);
    ask_in_thread();
    MPI_Pcontrol(2);
    MPI_Pcontrol(-1, "a region of another tool");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(0);
    MPI_Barrier(MPI_COMM_WORLD);
    ask_in_thread();
    MPI_Finalize();
    return 0;
}
