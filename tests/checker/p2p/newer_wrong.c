/* One mistake a scenario with the calls of MPI 4.1, on two ranks. */
#include "messages.h"

#ifdef MPI_BUFFER_AUTOMATIC

static char space[400 + MPI_BSEND_OVERHEAD];

HELPER void detach_from(MPI_Comm comm)
{
    void *buffer = NULL;
    int bytes = 0;
    MPI_Comm_detach_buffer(comm, &buffer, &bytes);
}

HELPER void receive_twice(void)
{
    MPI_Barrier(WORLD);
    for (int i = 0; i < 2 && rank == 1; i++)
        MPI_Recv(in, 100, MPI_INT, 0, 0, WORLD, IGNORE);
}

SCENARIO(small_communicator_buffer)
{
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Comm_attach_buffer(WORLD, space, sizeof space);
    for (int i = 0; i < 2 && rank == 0; i++)
        MPI_Bsend(out, 100, MPI_INT, 1, 0, WORLD);
    receive_twice();
    detach_from(WORLD);
    detach();
}

SCENARIO(flush_not_awaited)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Buffer_attach(space, sizeof space);
    if (rank == 0) {
        MPI_Bsend(out, 100, MPI_INT, 1, 0, WORLD);
        MPI_Buffer_iflush(&request);
        MPI_Bsend(out, 100, MPI_INT, 1, 0, WORLD);
    }
    receive_twice();
    MPI_Wait(&request, IGNORE);
    detach();
}

SCENARIO(flush_first)
{
    MPI_Comm_attach_buffer(WORLD, space, sizeof space);
    MPI_Bsend(out, 1, MPI_INT, !rank, 0, WORLD);
    MPI_Comm_flush_buffer(WORLD);
    receive_int(!rank, 0);
    detach_from(WORLD);
}

SCENARIO(changed_before_all_are_complete)
{
    MPI_Request requests[2];
    int done = 0;
    if (rank == 0) {
        MPI_Isend(out, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &requests[1]);
    } else {
        receive_int(0, 0);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Request_get_status_all(2, requests, &done, MPI_STATUSES_IGNORE);
        out[0]++;
    }
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    else
        send_int(0, 0);
}

SCENARIO(status_of_a_stale_copy)
{
    MPI_Request request, copy;
    int index = 0, done = 0;
    if (rank > 0)
        return;
    MPI_Recv_init(in, 1, MPI_INT, 1, 0, WORLD, &request);
    copy = request;
    MPI_Request_free(&request);
    MPI_Request_get_status_any(1, &copy, &index, &done, IGNORE);
}

SCENARIO(status_is_no_completion)
{
    MPI_Request request;
    if (rank > 0)
        return;
    MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    for (int count = 0, index = 0; count == 0;)
        MPI_Request_get_status_some(1, &request, &count, &index, MPI_STATUSES_IGNORE);
}

SCENARIO(other_value_type)
{
    MPI_Datatype pair;
    MPI_Type_get_value_index(rank == 0 ? MPI_FLOAT : MPI_INT, MPI_INT, &pair);
    if (rank == 0)
        MPI_Send(out, 1, pair, 1, 0, WORLD);
    else
        MPI_Recv(in, 1, pair, 0, 0, WORLD, IGNORE);
}

SCENARIO(hardware_info_left)
{
    MPI_Info info;
    if (rank == 0)
        MPI_Get_hw_resource_info(&info);
}

/* These end the job. */

SCENARIO(buffer_of_another_communicator)
{
    MPI_Comm_attach_buffer(MPI_COMM_SELF, space, sizeof space);
    if (rank == 0)
        MPI_Bsend(out, 1, MPI_INT, 1, 0, WORLD);
    MPI_Barrier(WORLD);
}

SCENARIO(long_flush_first)
{
    MPI_Buffer_attach(in + MEBI_INTS, MEBI_INTS * sizeof(int));
    MPI_Bsend(out, MEBI_INTS / 2, MPI_INT, !rank, 0, WORLD);
    MPI_Buffer_flush();
}

#endif
