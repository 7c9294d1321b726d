/* Legal uses of the calls of MPI 4.1 and 5.0, on two ranks. */
#include "messages.h"

#ifdef MPI_BUFFER_AUTOMATIC

enum {
    ROOM_FOR_ONE = 400 + MPI_BSEND_OVERHEAD
};

static char space[ROOM_FOR_ONE], more_space[3 * ROOM_FOR_ONE];

/* The receiver stays away until all are sent. */
HELPER void buffer_up(MPI_Comm comm, int messages, int length)
{
    for (int i = 0; i < messages && rank == 0; i++)
        MPI_Bsend(out, length, MPI_INT, 1, 0, comm);
    MPI_Barrier(WORLD);
    for (int i = 0; i < messages && rank == 1; i++)
        MPI_Recv(in, length, MPI_INT, 0, 0, comm, IGNORE);
}

HELPER void *detach_from(MPI_Comm comm)
{
    void *buffer = NULL;
    int bytes = 0;
    MPI_Comm_detach_buffer(comm, &buffer, &bytes);
    return buffer;
}

SCENARIO(communicator_buffer)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_attach_buffer_c(comm, more_space, sizeof more_space);
    buffer_up(comm, 3, 100);
    MPI_Buffer_attach(space, sizeof space);
    MPI_Comm_flush_buffer(comm);
    if (rank == 0)
        MPI_Bsend(out, 100, MPI_INT, 1, 1, WORLD);
    buffer_up(comm, 3, 100);
    EXPECT(detach_from(comm) == more_space); /* does not wait for the other buffer */
    MPI_Barrier(WORLD);
    if (rank == 1)
        MPI_Recv(in, 100, MPI_INT, 0, 1, WORLD, IGNORE);
    MPI_Buffer_flush();
    buffer_up(comm, 1, 100);
    detach();
    MPI_Comm_free(&comm);
}

SCENARIO(freed_with_its_buffer)
{
    for (int i = 0; i < 2; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        if (i == 0)
            MPI_Comm_attach_buffer(comm, space, sizeof space);
        else
            MPI_Buffer_attach(more_space, sizeof more_space);
        buffer_up(comm, 1 + 2 * i, 100);
        MPI_Comm_free(&comm);
    }
    detach();
}

SCENARIO(automatic_buffers)
{
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    buffer_up(WORLD, 3, MEBI_INTS);
    detach();
    MPI_Buffer_attach(space, sizeof space);
    MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 8);
    buffer_up(WORLD, 3, MEBI_INTS);
    EXPECT(detach_from(WORLD) == MPI_BUFFER_AUTOMATIC);
    detach();
}

SCENARIO(session_buffer)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Request request;
    void *buffer = NULL;
    int bytes = 0;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    EXPECT(MPI_Session_fromint(MPI_Session_toint(session)) == session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Buffer_attach(space, sizeof space);
    MPI_Session_attach_buffer(session, more_space, sizeof more_space);
    buffer_up(comm, 1, 250);
    MPI_Session_flush_buffer(session);
    buffer_up(comm, 3, 100);
    MPI_Session_iflush_buffer(session, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Session_detach_buffer(session, &buffer, &bytes);
    MPI_Comm_attach_buffer(comm, more_space, sizeof more_space);
    buffer_up(comm, 1, 250);
    detach_from(comm);
    detach();
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

/* The receiver tells of no message until all are sent, so only the flushes make room. */
SCENARIO(flushes_make_room)
{
    MPI_Request requests[4];
    MPI_Buffer_attach(space, sizeof space);
    for (int i = 0; i < 4 && rank == 1; i++)
        MPI_Irecv(in + 100 * (size_t)i, 100, MPI_INT, 0, 0, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        usleep(400000);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 4 && rank == 0; i++) {
        if (i == 2)
            MPI_Comm_attach_buffer(WORLD, more_space, ROOM_FOR_ONE);
        MPI_Bsend(out, 100, MPI_INT, 1, 0, WORLD);
        if (i < 2)
            MPI_Buffer_iflush(requests);
        else
            MPI_Comm_iflush_buffer(WORLD, requests);
        MPI_Wait(requests, IGNORE);
    }
    if (rank == 0)
        detach_from(WORLD);
    detach();
}

SCENARIO(long_flush)
{
    MPI_Request request;
    MPI_Buffer_attach(in + MEBI_INTS, MEBI_INTS * sizeof(int));
    MPI_Bsend(out, MEBI_INTS / 2, MPI_INT, !rank, 0, WORLD);
    MPI_Buffer_iflush(&request);
    MPI_Recv(in, MEBI_INTS / 2, MPI_INT, !rank, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
    detach();
}

enum {
    PAIRS = 20,
    REQUESTS = 2 * PAIRS + 2
};

static int sent[PAIRS], received[PAIRS];
static MPI_Request requests[REQUESTS];
static MPI_Status statuses[REQUESTS];

/* Receives, sends, a null request and an inactive one. */
HELPER void begin_exchange(void)
{
    for (int i = 0; i < PAIRS; i++) {
        sent[i] = i;
        MPI_Irecv(&received[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
        MPI_Isend(&sent[i], 1, MPI_INT, !rank, i, WORLD, &requests[PAIRS + i]);
    }
    requests[REQUESTS - 2] = MPI_REQUEST_NULL;
    MPI_Recv_init(in, 1, MPI_INT, !rank, 0, WORLD, &requests[REQUESTS - 1]);
}

HELPER void use_buffer(int index, const MPI_Status *status)
{
    EXPECT(index >= 0 && index < 2 * PAIRS);
    if (index < PAIRS)
        EXPECT(received[index] == index && status->MPI_TAG == index);
    *(index < PAIRS ? &received[index] : &sent[index - PAIRS]) = -1;
}

HELPER void end_exchange(void)
{
    MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[REQUESTS - 1]);
}

SCENARIO(status_of_all)
{
    begin_exchange();
    for (int done = 0; !done;)
        MPI_Request_get_status_all(REQUESTS, requests, &done, statuses);
    for (int i = 0; i < 2 * PAIRS; i++)
        use_buffer(i, &statuses[i]);
    EXPECT(statuses[REQUESTS - 1].MPI_TAG == MPI_ANY_TAG);
    end_exchange();
}

SCENARIO(status_of_any)
{
    begin_exchange();
    for (int seen = 0, index = 0, done = 0; !done || index != MPI_UNDEFINED;) {
        MPI_Request_get_status_any(REQUESTS, requests, &index, &done, statuses);
        EXPECT(index != MPI_UNDEFINED || !done || seen == 2 * PAIRS);
        if (done && index != MPI_UNDEFINED) {
            use_buffer(index, statuses);
            seen++;
            MPI_Request_free(&requests[index]);
        }
    }
    end_exchange();
}

SCENARIO(status_of_some)
{
    int indices[REQUESTS];
    begin_exchange();
    for (int seen = 0, count = 0; count != MPI_UNDEFINED;) {
        MPI_Request_get_status_some(REQUESTS, requests, &count, indices, statuses);
        EXPECT(count != MPI_UNDEFINED || seen == 2 * PAIRS);
        for (int i = 0; i < count; i++, seen++) {
            use_buffer(indices[i], &statuses[i]);
            MPI_Wait(&requests[indices[i]], IGNORE);
        }
    }
    end_exchange();
}

SCENARIO(status_of_other_kinds)
{
    int sum = 0;
    sent[0] = 1;
    MPI_Recv_init(received, 1, MPI_INT, !rank, 0, WORLD, &requests[0]);
    MPI_Send_init(sent, 1, MPI_INT, !rank, 0, WORLD, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Iallreduce(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[2]);
        for (int done = 0; !done;)
            MPI_Request_get_status_all(3, requests, &done, MPI_STATUSES_IGNORE);
        EXPECT(sum == 4 && received[0] == round + 1);
        sum = received[0] = 0;
        sent[0]++;
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

SCENARIO(status_fields)
{
    MPI_Status status;
    MPI_Count count = 0;
    int source = -1, tag = -1;
    MPI_Sendrecv(out, 1, MPI_INT, !rank, 5, in, 1, MPI_INT, !rank, 5, WORLD, &status);
    MPI_Status_get_source(&status, &source);
    MPI_Status_set_tag(&status, 6);
    MPI_Status_get_tag(&status, &tag);
    MPI_Status_set_elements_c(&status, MPI_BYTE, (MPI_Count)1 << 32);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    EXPECT(source == !rank && tag == 6 && count == (MPI_Count)1 << 32);
}

SCENARIO(value_and_index)
{
    struct pair {
        float value;
        long index;
    } mine = {(float)rank, rank}, theirs;
    MPI_Datatype pair, members, freed;
    MPI_Type_get_value_index(MPI_FLOAT, MPI_INT, &pair);
    EXPECT(pair == MPI_FLOAT_INT);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_FLOAT, MPI_LONG}, &members);
    MPI_Type_commit(&members);
    MPI_Type_dup(members, &freed);
    MPI_Type_free(&freed);
    MPI_Type_get_value_index(MPI_FLOAT, MPI_LONG, &pair);
    if (pair != MPI_DATATYPE_NULL) {
        MPI_Sendrecv(&mine, 1, pair, !rank, 0, &theirs, 1, members, !rank, 0, WORLD, IGNORE);
        EXPECT(theirs.index == !rank);
        MPI_Allreduce(&mine, &theirs, 1, pair, MPI_MAXLOC, WORLD);
        EXPECT(theirs.index == 1);
    }
    MPI_Type_free(&members);
}

/* MPI reuses the handle of an object that was freed. */
SCENARIO(new_info_objects)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_free(&info);
    MPI_Get_hw_resource_info(&info);
    MPI_Comm_set_info(WORLD, info);
    MPI_Info_free(&info);
}

#if MPI_VERSION >= 5
/* The standard gives them to MPI_COMM_SELF. MPICH does so once that has a handler. */
SCENARIO(errors_without_an_object)
{
    MPI_Comm owners[] = {WORLD, MPI_COMM_SELF};
    MPI_Datatype type;
    for (int i = 0, members = 0; i < 2; i++) {
        MPI_Comm_set_errhandler(owners[i], MPI_ERRORS_RETURN);
        EXPECT(class_of(MPI_Type_contiguous(-1, MPI_INT, &type)) == MPI_ERR_COUNT);
        EXPECT(class_of(MPI_Comm_size(MPI_COMM_NULL, &members)) == MPI_ERR_COMM);
        MPI_Comm_set_errhandler(owners[i], MPI_ERRORS_ARE_FATAL);
    }
}

/* MPI gives one handle to all these sends, so the checker hands out others. */
SCENARIO(handles_as_ints)
{
    int numbers[3];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    int number = MPI_Comm_toint(comm);
    for (int i = 0; i < 3; i++) {
        MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_Comm_fromint(number), requests);
        numbers[i] = MPI_Request_toint(requests[0]);
    }
    for (int i = 0; i < 3; i++) {
        requests[0] = MPI_Request_fromint(numbers[i]);
        MPI_Wait(requests, IGNORE);
    }
    comm = MPI_Comm_fromint(number);
    MPI_Comm_free(&comm);
    EXPECT(MPI_Comm_fromint(MPI_Comm_toint(comm)) == MPI_COMM_NULL);
    EXPECT(MPI_Type_fromint(MPI_Type_toint(MPI_DATATYPE_NULL)) == MPI_DATATYPE_NULL);
}
#endif

#endif
