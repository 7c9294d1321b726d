/* Faults in messages, buffers and requests that two ranks survive. */
#include "messages.h"

#include <sys/mman.h>

SCENARIO(int_as_unsigned)
{
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD); /* sends the int */
    else
        MPI_Recv(in, 1, MPI_UNSIGNED, 0, 0, WORLD, IGNORE); /* expects an unsigned */
}

SCENARIO(records)
{
    MPI_Datatype type = make_record(MPI_FLOAT);
    if (rank == 0)
        MPI_Send(out, 3, type, 1, 0, WORLD);
    else
        MPI_Recv(in, 9, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Type_free(&type);
}

SCENARIO(too_long)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Send(out, 5, MPI_INT, 1, 0, comm);
    else
        EXPECT(class_of(MPI_Recv(in, 4, MPI_INT, 0, 0, comm, IGNORE)) == MPI_ERR_TRUNCATE);
    MPI_Comm_free(&comm);
}

SCENARIO(too_long_in_waitall)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 2 && rank == 1; i++)
        MPI_Irecv(in + 8 * i, 2, MPI_INT, 0, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 2 && rank == 0; i++)
        MPI_Send(out, 2 + i, MPI_INT, 1, i, WORLD);
    if (rank == 1) {
        EXPECT(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS);
        EXPECT(statuses[0].MPI_ERROR == MPI_SUCCESS);
        EXPECT(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
    }
}

/* The second receive is completed first, and only it is wrong. */
SCENARIO(wildcards)
{
    MPI_Request first, second;
    if (rank == 0) {
        MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
        MPI_Send(out, 1, MPI_FLOAT, 1, 0, WORLD);
        return;
    }
    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first);
    MPI_Irecv(in + 1, 1, MPI_INT, 0, 0, WORLD, &second);
    MPI_Wait(&second, IGNORE);
    MPI_Wait(&first, IGNORE);
}

SCENARIO(persistent)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Send_init(out, 2, MPI_FLOAT, 1, 0, WORLD, &request);
    else
        MPI_Recv_init(in, 1, MPI_DOUBLE, 0, 0, WORLD, &request);
    MPI_Start(&request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, IGNORE);
    MPI_Request_free(&request);
}

SCENARIO(matched_probe)
{
    MPI_Message message;
    if (rank == 0) {
        send_int(1, 0);
        return;
    }
    MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, IGNORE);
    MPI_Mrecv(in, 4, MPI_BYTE, &message, IGNORE);
}

SCENARIO(sendrecv)
{
    MPI_Sendrecv(out, 1, MPI_INT, !rank, 0, in, 1, rank ? MPI_FLOAT : MPI_INT, !rank, 0, WORLD,
                 IGNORE);
}

SCENARIO(intercommunicator)
{
    MPI_Comm inter = make_intercomm();
    if (rank == 0)
        MPI_Ssend(out, 2, MPI_SHORT, 0, 0, inter);
    else
        MPI_Recv(in, 1, MPI_INT, 0, 0, inter, IGNORE);
    MPI_Comm_free(&inter);
}

#ifdef MPI_SESSION_NULL /* MPI 4, or Open MPI 5, which has most of it */
SCENARIO(partitioned)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(out, 2, 3, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 3, 2, MPI_FLOAT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0)
        MPI_Pready_range(0, 1, request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

SCENARIO(partition_refilled)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(out, 2, 3, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 2, 3, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Pready(1, request);
        out[5]++;
        MPI_Pready(0, request);
    }
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

SCENARIO(partition_freed)
{
    MPI_Request request;
    int *block = calloc(6, sizeof *block), done = 0;
    if (rank == 0)
        MPI_Psend_init(block, 1, 6, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in, 1, 6, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Test(&request, &done, IGNORE);
        MPI_Pready(0, request);
    }
    free(block);
    while (!done)
        MPI_Test(&request, &done, IGNORE);
    MPI_Request_free(&request);
}
#endif

/* The second message cannot overtake the first. */
SCENARIO(corrupted)
{
    MPI_Request request;
    if (rank == 1)
        MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Ssend(out, 1, MPI_INT, 1, 0, WORLD);
        send_int(1, 1);
        return;
    }
    MPI_Recv(in + 1, 1, MPI_INT, 0, 1, WORLD, IGNORE);
    in[0]++;
    MPI_Wait(&request, IGNORE);
}

SCENARIO(refilled)
{
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        out[0] = 40 + i;
        if (rank == 0)
            MPI_Isend(out, 1, MPI_INT, 1, 0, WORLD, &requests[i]); /* sends what is refilled */
        else
            receive_int(0, 0);
    }
    if (rank == 0)
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* finds the change */
}

SCENARIO(sent_while_received)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(in, 4, MPI_INT, 1, 0, WORLD, &request);
        MPI_Send(in + 3, 1, MPI_INT, 1, 0, WORLD);
        MPI_Wait(&request, IGNORE);
    } else {
        receive_int(0, 0);
        send_int(0, 0);
    }
}

SCENARIO(crossed_columns)
{
    MPI_Request requests[2];
    MPI_Datatype column = make_column(4);
    for (int i = 0; i < 2; i++) {
        if (rank == 0)
            MPI_Irecv(in + 6 * i, 1, column, 1, 0, WORLD, &requests[i]);
        else
            MPI_Send(out + i, 4, MPI_INT, 0, 0, WORLD);
    }
    if (rank == 0)
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Type_free(&column);
}

SCENARIO(sendrecv_in_place)
{
    MPI_Sendrecv(in, 2, MPI_INT, !rank, 0, in + 1 + rank, 2, MPI_INT, !rank, 0, WORLD, IGNORE);
}

SCENARIO(folded_receive)
{
    MPI_Datatype twice;
    MPI_Type_create_indexed_block(2, 2, (int[]){0, 1}, MPI_INT, &twice);
    MPI_Type_commit(&twice);
    if (rank == 0)
        MPI_Send(out, 4, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(in, 1, twice, 0, 0, WORLD, IGNORE);
    MPI_Type_free(&twice);
}

SCENARIO(unreadable)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    if (rank == 0)
        EXPECT(MPI_Send(pages + page - 4, 2, MPI_INT, 1, 0, WORLD) == MPI_ERR_BUFFER);
}

SCENARIO(started_twice)
{
    MPI_Request request;
    if (rank == 0) {
        send_int(1, 0);
        return;
    }
    MPI_Recv_init(in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Start(&request);
    EXPECT(MPI_Start(&request) == MPI_ERR_REQUEST);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

SCENARIO(started_but_not_persistent)
{
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    if (rank == 0)
        MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
}

SCENARIO(completed_twice)
{
    MPI_Request request;
    if (rank == 0) {
        send_int(1, 0);
        return;
    }
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Request copy = request;
    MPI_Wait(&request, IGNORE);
    MPI_Wait(&copy, IGNORE);
}

SCENARIO(listed_twice)
{
    MPI_Request requests[2];
    if (rank == 0) {
        send_int(1, 0);
        return;
    }
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &requests[0]);
    requests[1] = requests[0];
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Wait(&requests[0], IGNORE);
}

SCENARIO(collective_freed)
{
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    if (rank == 0)
        MPI_Request_free(&request);
    MPI_Wait(&request, IGNORE);
}

SCENARIO(collective_cancelled)
{
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    if (rank == 0)
        MPI_Cancel(&request);
    MPI_Wait(&request, IGNORE);
}

/* The freed receive still takes the first message, and so its header. */
SCENARIO(receive_freed)
{
    static int forgotten;
    MPI_Request request;
    if (rank == 0) {
        send_int(1, 0);
        MPI_Send(out, 1, MPI_FLOAT, 1, 0, WORLD);
        return;
    }
    MPI_Irecv(&forgotten, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, 1, MPI_FLOAT, 0, 0, WORLD, IGNORE);
}

SCENARIO(room_for_one)
{
    static char space[400 + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(space, sizeof space);
    for (int i = 0; i < 2 && rank == 0; i++)
        MPI_Bsend(out, 100, MPI_INT, 1, 0, WORLD);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 2 && rank == 1; i++)
        MPI_Recv(in, 100, MPI_INT, 0, 0, WORLD, IGNORE);
    detach();
}

SCENARIO(never_received)
{
    if (rank == 0)
        MPI_Send(out, 3, MPI_INT, 1, 77, WORLD);
}

SCENARIO(probed_only)
{
    MPI_Message message;
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(out, 1, MPI_INT, 1, 78, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        MPI_Mprobe(0, 78, WORLD, &message, IGNORE);
    }
}

SCENARIO(never_completed)
{
    static int local[2];
    MPI_Request request;
    if (rank == 0)
        MPI_Isend(local, 2, MPI_INT, 1, 0, WORLD, &request); /* is never completed */
    else
        MPI_Recv(in, 2, MPI_INT, 0, 0, WORLD, IGNORE);
}

SCENARIO(types_left)
{
    for (int i = 0; i < 3 && rank == 0; i++)
        make_column(i + 1);
}

/* The rest each have a job of their own. */

SCENARIO(flood_of_requests)
{
    MPI_Request request;
    for (int i = 0; i < 100000; i++) {
        if (rank == 0)
            MPI_Isend(out, 1, MPI_INT, 1, 0, WORLD, &request);
        else
            receive_int(0, 0);
        if (i % 100 == 0)
            MPI_Barrier(WORLD);
        if (i == 1000 && rank == 0)
            fputs("past 1000\n", stderr);
    }
}

SCENARIO(a_dozen_of_each)
{
    MPI_Request requests[12];
    MPI_Datatype types[12];
    for (int i = 0; i < 12 && rank == 0; i++) {
        MPI_Send_init(out, 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        types[i] = make_column(2);
    }
    for (int i = 0; i < 12 && rank == 0; i++) {
        MPI_Request_free(&requests[i]);
        MPI_Type_free(&types[i]);
    }
}

SCENARIO(five_never_received)
{
    for (int tag = 0; tag < 5 && rank == 0; tag++)
        send_int(1, tag);
}

/* Open MPI would write past the buffer, into a page that is not there. */
SCENARIO(far_too_long)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + page, page, PROT_NONE);
    if (rank == 0)
        MPI_Send(out, MEBI_INTS, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(pages + page - 8, 2, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
}
