/* The legal neighbours of the faults in wrong_messages.c and deadlocks.c, for three ranks. */
#include "messages.h"

#include <pthread.h>

#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

static void pass_on(int count, MPI_Datatype type, int room, MPI_Datatype room_type)
{
    MPI_Sendrecv(out, count, type, NEXT, 0, in, room, room_type, PREVIOUS, 0, WORLD, IGNORE);
}

static int count_of(const MPI_Status *status)
{
    int count = 0;
    MPI_Get_count(status, MPI_INT, &count);
    return count;
}

SCENARIO(equal_signatures)
{
    MPI_Datatype column = make_column(6), ints = make_record(MPI_INT), empty = make_column(0);
    MPI_Datatype mixed = make_record(MPI_FLOAT);
    pass_on(1, column, 2, ints);
    pass_on(1, MPI_2INT, 1, column);
    pass_on(2, MPI_INT, 1, mixed);
    pass_on(0, MPI_DOUBLE, 1, MPI_INT);
    pass_on(5, empty, 0, MPI_CHAR);
    pass_on(2, MPI_LONG_DOUBLE, 2, MPI_LONG_DOUBLE);
    pass_on(1, MPI_LONG_LONG, 1, MPI_LONG_LONG_INT);
    pass_on(MEBI_INTS, MPI_INT, MEBI_INTS / 6 + 1, column);
    MPI_Type_free(&column);
    MPI_Type_free(&ints);
    MPI_Type_free(&empty);
    MPI_Type_free(&mixed);
}

SCENARIO(packed)
{
    int position = 0, value = 41 + rank;
    MPI_Pack(&value, 1, MPI_INT, out, 64, &position, WORLD);
    pass_on(position, MPI_PACKED, 1, MPI_INT);
    EXPECT(in[0] == 41 + PREVIOUS);
    pass_on(3, MPI_FLOAT, 64, MPI_PACKED);
}

/* More kinds than a rank keeps for another. */
SCENARIO(many_signatures)
{
    for (int i = 1; i < 1100; i++) {
        MPI_Datatype type;
        MPI_Type_create_struct(2, (int[]){1, i}, (MPI_Aint[]){0, 4},
                               (MPI_Datatype[]){MPI_INT, MPI_CHAR}, &type);
        MPI_Type_commit(&type);
        pass_on(1, type, 1, type);
        MPI_Type_free(&type);
    }
}

SCENARIO(shared_and_interleaved_buffers)
{
    MPI_Request requests[4];
    MPI_Datatype column = make_column(100);
    for (int i = 0; i < 2; i++) {
        MPI_Irecv(in + i, 1, column, PREVIOUS, 0, WORLD, &requests[i]);
        MPI_Isend(out, 1, column, NEXT, 0, WORLD, &requests[2 + i]);
    }
    MPI_Type_free(&column);
    out[1]++; /* in a gap */
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(absolute_addresses)
{
    int value = rank, other = -1;
    MPI_Aint places[2];
    MPI_Datatype types[2];
    MPI_Get_address(&value, &places[0]);
    MPI_Get_address(&other, &places[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Type_create_hindexed_block(1, 1, &places[i], MPI_INT, &types[i]);
        MPI_Type_commit(&types[i]);
    }
    MPI_Sendrecv(MPI_BOTTOM, 1, types[0], NEXT, 0, MPI_BOTTOM, 1, types[1], PREVIOUS, 0, WORLD,
                 IGNORE);
    EXPECT(other == PREVIOUS);
    MPI_Type_free(&types[0]);
    MPI_Type_free(&types[1]);
}

SCENARIO(nobody)
{
    MPI_Status status;
    MPI_Message message;
    MPI_Request requests[3];
    MPI_Sendrecv(in, 9, MPI_INT, MPI_PROC_NULL, 0, in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 3, in, 1, MPI_INT,
                 rank > 0 ? rank - 1 : MPI_PROC_NULL, 3, WORLD, &status);
    EXPECT(status.MPI_SOURCE == (rank > 0 ? rank - 1 : MPI_PROC_NULL));
    EXPECT(count_of(&status) == (rank > 0));
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE);
    MPI_Imrecv(in, 1, MPI_INT, &message, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Isend(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]);
    for (int i = 0, index = 0; i < 4; i++) {
        MPI_Waitany(3, requests, &index, IGNORE);
        EXPECT((index == MPI_UNDEFINED) == (i == 3));
    }
}

SCENARIO(replaced)
{
    for (int count = 1; count <= MEBI_INTS; count *= 512) {
        in[count - 1] = rank;
        MPI_Sendrecv_replace(in, count, MPI_INT, NEXT, 0, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
        EXPECT(in[count - 1] == PREVIOUS);
    }
}

SCENARIO(cancelled)
{
    MPI_Request request;
    MPI_Status status;
    int flag = 0;
    MPI_Irecv(in, 1, MPI_FLOAT, PREVIOUS, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    EXPECT(flag);
    MPI_Irecv(in, 1, MPI_FLOAT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    MPI_Barrier(WORLD);
    pass_on(1, MPI_INT, 1, MPI_INT);

    MPI_Isend(out, 1, MPI_INT, NEXT, 5, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    MPI_Sendrecv_replace(&flag, 1, MPI_INT, NEXT, 6, PREVIOUS, 6, WORLD, IGNORE);
    if (!flag)
        receive_int(PREVIOUS, 5);
}

SCENARIO(persistent_beyond_its_handles)
{
    MPI_Request requests[2];
    MPI_Comm comm;
    MPI_Datatype column = make_column(2);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Recv_init(in, 2, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]);
    MPI_Send_init(out, 1, column, NEXT, 0, comm, &requests[1]);
    MPI_Type_free(&column);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 4; i++) {
        out[2] = i;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        EXPECT(in[1] == i);
        if (i == 1)
            MPI_Comm_free(&comm);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

SCENARIO(seen_complete)
{
    MPI_Request requests[2];
    MPI_Irecv(in, 1, MPI_INT, PREVIOUS, 0, WORLD, &requests[0]);
    MPI_Isend(out, 1, MPI_INT, NEXT, 0, WORLD, &requests[1]);
    for (int i = 0, done = 0; i < 2; i += done)
        MPI_Request_get_status(requests[i], &done, IGNORE);
    in[0]++;
    out[0]++;
    MPI_Request_free(&requests[0]);
    MPI_Wait(&requests[1], IGNORE);
}

SCENARIO(send_freed)
{
    MPI_Request request;
    for (int count = 1; count <= MEBI_INTS; count *= 512) {
        MPI_Isend(out, count, MPI_INT, NEXT, 0, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Recv(in, count, MPI_INT, PREVIOUS, 0, WORLD, IGNORE);
        MPI_Barrier(WORLD);
        out[0]++;
    }
}

SCENARIO(halo_of_200)
{
    MPI_Request requests[400], request;
    for (int i = 0; i < 200; i++) {
        MPI_Irecv(in + i, 1, MPI_INT, PREVIOUS, i % 7, WORLD, &request);
        requests[i] = request;
    }
    for (int i = 0; i < 200; i++)
        MPI_Isend(out + i, 1, MPI_INT, NEXT, i % 7, WORLD, &requests[200 + i]);
    for (int i = 400; i-- > 0;)
        MPI_Wait(&requests[i], IGNORE);
}

SCENARIO(buffer_reused)
{
    static char space[400 + MPI_BSEND_OVERHEAD];
    MPI_Request request;
    MPI_Buffer_attach(space, sizeof space);
    MPI_Bsend_init(out, 100, MPI_INT, NEXT, 0, WORLD, &request);
    for (int i = 0; i < 6; i++) {
        if (i % 2)
            MPI_Bsend(out, 100, MPI_INT, NEXT, 0, WORLD);
        else
            MPI_Start(&request);
        MPI_Wait(&request, IGNORE);
        MPI_Recv(in, 100, MPI_INT, PREVIOUS, 0, WORLD, IGNORE);
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
    detach();
}

SCENARIO(failures_handled)
{
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm spoilt; /* Open MPI delivers nothing more on it */
    MPI_Comm_dup(WORLD, &spoilt);
    EXPECT(MPI_Bsend(out, MEBI_INTS, MPI_FLOAT, NEXT, 0, spoilt) != MPI_SUCCESS);
    MPI_Comm_free(&spoilt);
    MPI_Irecv(in, 1, MPI_INT, PREVIOUS, 0, WORLD, &request);
    EXPECT(class_of(MPI_Start(&request)) == MPI_ERR_REQUEST);
    send_int(NEXT, 0);
    MPI_Wait(&request, IGNORE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static int query(void *state, MPI_Status *status)
{
    ++*(int *)state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int release(void *state)
{
    *(int *)state += 10;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

SCENARIO(generalized)
{
    int calls = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    EXPECT(calls == 11 && count_of(&status) == 3 && request == MPI_REQUEST_NULL);
}

#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 40100000 /* where only its tests poll it */
static MPI_Request polled[2];
static double due;

static int ask_when_due(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    if (MPI_Wtime() < due)
        return MPI_SUCCESS;
    send_int(1, 0);
    return MPI_Grequest_complete(polled[1]);
}

static int ask_in_the_end(int count, void **states, double timeout, MPI_Status *status)
{
    (void)count, (void)timeout;
    due = 0;
    return ask_when_due(states[0], status);
}

/* The second request sends the question whose answer the first one receives. */
SCENARIO(generalized_and_polled)
{
    int calls = 0;
    MPI_Status statuses[2];
    if (rank == 0) {
        due = MPI_Wtime() + 0.4;
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &polled[0]);
        MPIX_Grequest_start(query, release, cancel, ask_when_due, ask_in_the_end, &calls,
                            &polled[1]);
        MPI_Waitall(2, polled, statuses);
        EXPECT(calls == 11 && count_of(&statuses[0]) == 1 && count_of(&statuses[1]) == 3);
    } else if (rank == 1) {
        receive_int(0, 0);
        send_int(0, 0);
    }
}
#endif

#ifdef MPI_SESSION_NULL /* MPI 4, or Open MPI 5, which has most of it */
SCENARIO(newer_calls)
{
    MPI_Request requests[2];
    MPI_Precv_init(in, 3, 2, MPI_INT, PREVIOUS, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(out, 2, 3, MPI_INT, NEXT, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        for (int i = 0; i < 2; i++) {
            out[3 * i] = round + i;
            MPI_Pready(i, requests[1]);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        EXPECT(in[0] == round && in[3] == round + 1);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    /* Each partition is filled while others are ready, and all of them once a test succeeds. */
    MPI_Precv_init(in, 1, 4, MPI_INT, PREVIOUS, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(out, 4, 1, MPI_INT, NEXT, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        out[0] = out[3] = round;
        MPI_Pready_list(2, (int[]){3, 0}, requests[1]);
        int done = 0;
        for (int i = 0; i < 20 && !done; i++) /* Open MPI 5 succeeds in the second round */
            MPI_Test(&requests[1], &done, IGNORE);
        out[1] = out[2] = round + 5;
        MPI_Pready_range(1, 2, requests[1]);
        while (!done)
            MPI_Test(&requests[1], &done, IGNORE);
        memset(out, -1, 4 * sizeof *out);
        MPI_Wait(&requests[0], IGNORE);
        EXPECT(in[2] == round + 5 && in[3] == round);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    /* Two columns, of which one is ready while the other is received into. */
    MPI_Datatype strided, column;
    MPI_Type_vector(3, 1, 2, MPI_INT, &strided);
    MPI_Type_create_resized(strided, 0, sizeof(int), &column);
    MPI_Type_commit(&column);
    MPI_Precv_init(in, 2, 3, MPI_INT, PREVIOUS, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(out, 2, 1, column, NEXT, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready(1, requests[1]);
    MPI_Sendrecv(&(int){77}, 1, MPI_INT, 0, 0, out + 2, 1, MPI_INT, 0, 0, MPI_COMM_SELF, IGNORE);
    MPI_Pready(0, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(in[1] == 77);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Type_free(&column);
    MPI_Type_free(&strided);

    out[0] = in[1] = rank;
    MPI_Isendrecv(out, 1, MPI_INT, NEXT, 1, in, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
    MPI_Isendrecv_replace(in + 1, 1, MPI_INT, NEXT, 2, PREVIOUS, 2, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(in[0] == PREVIOUS && in[1] == PREVIOUS);
#if MPI_VERSION >= 4
    MPI_Sendrecv_c(out, 1, MPI_INT, NEXT, 0, in, 1, MPI_INT, PREVIOUS, 0, WORLD, IGNORE);
#endif
}
#endif

/* Rank 0 waits for 1, and 1 for any rank, while 2 takes longer than the test's DEADLOCK-TIMEOUT. */
SCENARIO(slow_rank)
{
    if (rank == 2)
        usleep(700000);
    else
        receive_int(rank == 0 ? 1 : MPI_ANY_SOURCE, 0);
    if (rank > 0)
        send_int(rank - 1, 0);
}

/* Ranks 0 and 1 wait for each other, but a message from 2 will do as well. */
SCENARIO(one_way_out)
{
    MPI_Request requests[2];
    int index = 0;
    if (rank == 0) {
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
        MPI_Irecv(in + 1, 1, MPI_INT, 2, 0, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &index, IGNORE);
        send_int(1, 0);
        MPI_Wait(&requests[0], IGNORE);
    } else {
        rank == 1 ? receive_int(0, 0) : (void)usleep(200000);
        send_int(0, 0);
    }
}

/* The receive is posted, but its rank is in a call that the checker does not wait in. */
SCENARIO(received_in_a_fence)
{
    MPI_Win window;
    MPI_Request request;
    MPI_Win_create(in + 8, 4, 4, MPI_INFO_NULL, WORLD, &window);
    MPI_Irecv(in, 1, MPI_INT, PREVIOUS, 0, WORLD, &request);
    send_int(NEXT, 0);
    MPI_Win_fence(0, window);
    MPI_Wait(&request, IGNORE);
    MPI_Win_free(&window);
}

enum {
    THREADS = 4,
    BATCH = 8
};

/* All threads share one tag, so any of them can get any message. */
static void *exchange(void *sum)
{
    for (int round = 0; round < 40; round++) {
        MPI_Request requests[2 * BATCH];
        int given[BATCH], got[BATCH], indices[2 * BATCH];
        for (int i = 0; i < BATCH; i++) {
            given[i] = round * BATCH + i;
            MPI_Irecv(&got[i], 1, MPI_INT, i % 2 ? PREVIOUS : MPI_ANY_SOURCE, 9, WORLD,
                      &requests[i]);
            MPI_Isend(&given[i], 1, MPI_INT, NEXT, 9, WORLD, &requests[BATCH + i]);
        }
        for (int count = 0; count != MPI_UNDEFINED;)
            (round % 2 ? MPI_Testsome : MPI_Waitsome)(2 * BATCH, requests, &count, indices,
                                                      MPI_STATUSES_IGNORE);
        for (int i = 0; i < BATCH; i++)
            *(long *)sum += got[i];
    }
    return NULL;
}

SCENARIO(threads_share_a_tag)
{
    pthread_t threads[THREADS];
    long sums[THREADS] = {0}, total = 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, &sums[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        total += sums[i];
    }
    EXPECT(total == THREADS * (320L * 319 / 2));
}

static void *send_later(void *unused)
{
    usleep(300000);
    send_int(NEXT, 0);
    return unused;
}

SCENARIO(another_thread_sends)
{
    pthread_t thread;
    pthread_create(&thread, NULL, send_later, NULL);
    receive_int(PREVIOUS, 0);
    pthread_join(thread, NULL);
}
