/* Legal uses of the MPIX calls of MPICH 5 and Open MPI 5, on two ranks. Each constructor follows
 * the end of an object of its kind, whose handle MPI then reuses. */
#include "messages.h"

#include <pthread.h>

#if defined MPIX_STREAM_NULL && MPI_VERSION >= 5

HELPER void free_a_communicator(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_free(&comm);
}

/* Left to itself, conda-forge's MPICH 5.0.2 hangs with any stream but the null one, and can crash
 * when the second communicator is freed. So that one leaks. */
SCENARIO(streams)
{
    MPIX_Stream stream = MPIX_STREAM_NULL;
    MPI_Comm comm;
    MPI_Request requests[4];
    free_a_communicator();
    MPIX_Stream_comm_create(WORLD, stream, &comm);
    MPI_Sendrecv(out, 1, MPI_INT, !rank, 0, in, 1, MPI_INT, !rank, 0, comm, IGNORE);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);

    MPIX_Stream_comm_create_multiplex(WORLD, 1, &stream, &comm);
    for (int i = 0; i < 2; i++) {
        MPIX_Stream_irecv(in + i, 1, MPI_INT, !rank, 0, comm, 0, 0, &requests[i]);
        MPIX_Stream_isend(out, 1, MPI_INT, !rank, 0, comm, 0, 0, &requests[2 + i]);
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    if (rank == 0)
        MPIX_Stream_send(out, 1, MPI_INT, 1, 0, comm, 0, 0);
    else
        MPIX_Stream_recv(in, 1, MPI_INT, 0, 0, comm, 0, 0, IGNORE);
}

static void *pass_around(void *comm_pointer)
{
    MPI_Comm comm = *(MPI_Comm *)comm_pointer;
    MPI_Request requests[2];
    int me = 0, got = -1;
    MPIX_Threadcomm_start(comm);
    MPI_Comm_rank(comm, &me);
    for (int i = 0; i < 20; i++) {
        MPI_Irecv(&got, 1, MPI_INT, (me + 3) % 4, 0, comm, &requests[0]);
        MPI_Isend(&me, 1, MPI_INT, (me + 1) % 4, 0, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        EXPECT(got == (me + 3) % 4);
    }
    MPI_Allreduce(&me, &got, 1, MPI_INT, MPI_SUM, comm);
    EXPECT(got == 6);
    MPIX_Threadcomm_finish(comm);
    return NULL;
}

SCENARIO(threads_as_ranks)
{
    MPI_Comm comm;
    pthread_t thread;
    free_a_communicator();
    MPIX_Threadcomm_init(WORLD, 2, &comm);
    pthread_create(&thread, NULL, pass_around, &comm);
    pass_around(&comm);
    pthread_join(thread, NULL);
    MPIX_Threadcomm_free(&comm);
}

static MPI_Request exchange[6];
static int sent[3], received[3];
static int is_over;

HELPER void begin_exchange(void)
{
    for (int i = 0; i < 3; i++) {
        sent[i] = i;
        MPI_Irecv(&received[i], 1, MPI_INT, !rank, 0, WORLD, &exchange[i]);
        MPI_Isend(&sent[i], 1, MPI_INT, !rank, 0, WORLD, &exchange[3 + i]);
    }
}

static int use_if_complete(void)
{
    for (int i = 0; i < 6; i++) {
        if (!MPIX_Request_is_complete(exchange[i]))
            return 0;
    }
    for (int i = 0; i < 3; i++) {
        EXPECT(received[i] == i);
        sent[i] = received[i] = -1;
    }
    return 1;
}

SCENARIO(asks_without_progress)
{
    begin_exchange();
    while (!use_if_complete())
        MPIX_Stream_progress(MPIX_STREAM_NULL);
    MPI_Waitall(6, exchange, MPI_STATUSES_IGNORE);
}

static int poll_exchange(MPIX_Async_thing thing)
{
    if (!use_if_complete())
        return MPIX_ASYNC_NOPROGRESS;
    *(int *)MPIX_Async_get_state(thing) = 1;
    return MPIX_ASYNC_DONE;
}

SCENARIO(asks_within_progress)
{
    begin_exchange();
    MPIX_Async_start(poll_exchange, &is_over, MPIX_STREAM_NULL);
    MPI_Barrier(WORLD);
    while (!is_over)
        MPIX_Stream_progress(MPIX_STREAM_NULL);
    MPI_Waitall(6, exchange, MPI_STATUSES_IGNORE);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the type. */
static void add_nothing(void *from, void *to, int *count, MPI_Datatype *type)
{
    (void)from, (void)to, (void)count, (void)type;
}

static void add_one_int(void *from, void *to, MPI_Count count, MPI_Datatype type, void *calls)
{
    (void)count, (void)type;
    *(int *)to += *(int *)from;
    ++*(int *)calls;
}

static void forget(void *calls)
{
    *(int *)calls = 0;
}

SCENARIO(operation_with_state)
{
    MPI_Op op;
    int sum = 0, calls = 0;
    MPI_Op_create(add_nothing, 1, &op);
    MPI_Op_free(&op);
    MPIX_Op_create_x(add_one_int, forget, 1, &calls, &op);
    MPI_Allreduce(&size, &sum, 1, MPI_INT, op, WORLD);
    EXPECT(sum == 4);
    MPI_Op_free(&op);
}

#elif defined OPEN_MPI && OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>

SCENARIO(nonblocking_agreement)
{
    MPI_Request request;
    for (int i = 0; i < 3; i++) {
        int flag = 1 | 2 << rank;
        MPIX_Comm_iagree(WORLD, &flag, &request);
        MPI_Wait(&request, IGNORE);
        EXPECT(flag == 1);
    }
}

#endif
