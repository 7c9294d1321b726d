/* Local buffers in functions that the checker itself calls back. With an argument, one in each is
 * too short. */
#include <mpi.h>
#include <pthread.h>

static int too_many;

#define USE_LOCALS()                                                  \
    int first[4] = {0}, second[64] = {0}, few[4], many[64];           \
    MPI_Allreduce(second, many, 64, MPI_INT, MPI_SUM, MPI_COMM_SELF); \
    MPI_Allreduce(first, few, 4, MPI_INT, MPI_SUM, MPI_COMM_SELF);    \
    MPI_Allreduce(first, many, 4 + too_many, MPI_INT, MPI_SUM, MPI_COMM_SELF)

static void on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    USE_LOCALS();
}

static int on_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    USE_LOCALS();
    return MPI_SUCCESS;
}

static void *on_start(void *unused)
{
    USE_LOCALS();
    return unused;
}

/* Under --strict a region's body returns to the checker. The send is over only with the receive. */
static void on_team(void)
{
#pragma omp parallel num_threads(1)
    {
        int sent = 1, received;
        MPI_Request request;
        MPI_Isend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
        MPI_Recv(&received, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        USE_LOCALS();
    }
}

int main(int argc, char **argv)
{
    int level = 0, key = 0;
    MPI_Comm comm;
    MPI_Errhandler handler;
    pthread_t thread;
    too_many = argc > 1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);

    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);

    pthread_create(&thread, NULL, on_start, NULL);
    pthread_join(thread, NULL);
    on_team();
    return MPI_Finalize();
}
