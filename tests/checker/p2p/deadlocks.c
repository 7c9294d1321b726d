/* Deadlocks, real and potential. */
#include "messages.h"

#include <pthread.h>

HELPER void send_first(int count)
{
    MPI_Send(out, count, MPI_INT, !rank, 0, WORLD); /* sends first */
    MPI_Recv(in, count, MPI_INT, !rank, 0, WORLD, IGNORE);
}

HELPER void wait_first(int count)
{
    MPI_Request request;
    MPI_Isend(out, count, MPI_INT, !rank, 0, WORLD, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Recv(in, count, MPI_INT, !rank, 0, WORLD, IGNORE);
}

/* These work because MPI buffers. */

SCENARIO(short_sends)
{
    for (int i = 0; i < 50; i++) {
        out[0] = rank + i;
        send_first(1);
        EXPECT(in[0] == !rank + i);
    }
}

SCENARIO(short_waits)
{
    wait_first(1);
}

SCENARIO(send_across_a_barrier)
{
    if (rank == 0)
        send_int(1, 0);
    MPI_Barrier(WORLD);
    if (rank == 1)
        receive_int(0, 0);
}

SCENARIO(tags_out_of_order)
{
    for (int i = 0; i < 2; i++)
        rank == 0 ? send_int(1, i) : receive_int(0, 1 - i);
}

SCENARIO(send_to_self)
{
    if (rank == 0) {
        send_int(0, 0);
        receive_int(0, 0);
    }
}

SCENARIO(persistent_sends)
{
    MPI_Request request;
    MPI_Send_init(out, 1, MPI_INT, !rank, 0, WORLD, &request);
    for (int i = 0; i < 3; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, IGNORE);
        receive_int(!rank, 0);
    }
    MPI_Request_free(&request);
}

SCENARIO(detach_first)
{
    static char space[4 + MPI_BSEND_OVERHEAD];
    MPI_Buffer_attach(space, sizeof space);
    MPI_Bsend(out, 1, MPI_INT, !rank, 0, WORLD);
    detach();
    receive_int(!rank, 0);
}

/* The checker cannot prove this one, and must let it pass. */
SCENARIO(tests_first)
{
    MPI_Request request;
    MPI_Isend(out, 1, MPI_INT, !rank, 0, WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, IGNORE);
    receive_int(!rank, 0);
}

/* These only take long. */

static void *send_late(void *unused)
{
    while (access("go", F_OK) != 0)
        usleep(10000);
    send_int(!rank, 0);
    return unused;
}

SCENARIO(late_sender)
{
    pthread_t thread;
    pthread_create(&thread, NULL, send_late, NULL);
    receive_int(!rank, 0);
    pthread_join(thread, NULL);
}

SCENARIO(work_between_polls)
{
    if (rank == 0) {
        receive_int(1, 0);
        return;
    }
    for (double start = MPI_Wtime(); MPI_Wtime() - start < 3;) {
        int found = 0;
        for (volatile int i = 0; i < 100000; i++)
            continue;
        MPI_Iprobe(0, 9, WORLD, &found, IGNORE);
    }
    send_int(0, 0);
}

/* These hang. */

SCENARIO(long_sends)
{
    send_first(MEBI_INTS);
}

SCENARIO(long_waits)
{
    wait_first(MEBI_INTS);
}

SCENARIO(wrong_tag)
{
    if (rank == 0)
        MPI_Send(out, 1, MPI_INT, 1, 2, WORLD); /* sends tag 2 */
    else
        MPI_Recv(in, 1, MPI_INT, 0, 1, WORLD, IGNORE); /* waits for tag 1 */
}

SCENARIO(wrong_communicator)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0)
        MPI_Ssend(out, 1, MPI_INT, 1, 4, copy);
    else
        MPI_Probe(MPI_ANY_SOURCE, 4, WORLD, IGNORE);
}

/* Rank 3 never comes back to MPI. */
SCENARIO(ring_beside_a_worker)
{
    if (rank == 3)
        sleep(100);
    receive_int((rank + 1) % 3, 0);
}

SCENARIO(one_message_short)
{
    MPI_Request requests[2];
    if (rank == 0) {
        send_int(1, 0);
        MPI_Barrier(WORLD);
        return;
    }
    MPI_Irecv(in + 1, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &requests[0]); /* gets nothing */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(all_wait_for_any)
{
    MPI_Request requests[2];
    int index = 0;
    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[0]);
    MPI_Irecv(in + 1, 1, MPI_INT, (rank + 1) % size, MPI_ANY_TAG, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &index, IGNORE);
}

HELPER void create_group(int tag)
{
    MPI_Group all;
    MPI_Comm made;
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_create_group(WORLD, all, tag, &made);
}

SCENARIO(group_with_two_tags)
{
    create_group(rank);
}

SCENARIO(group_in_two_orders)
{
    MPI_Group all, own;
    MPI_Comm made;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 2, (int[]){rank, !rank}, &own);
    MPI_Comm_create_group(WORLD, own, 0, &made);
}

/* Both ranks hang inside MPI, in constructors whose members the checker does not have meet. */
SCENARIO(constructors_differ)
{
    MPI_Comm made;
#if MPI_VERSION >= 4
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_create_from_group(all, rank ? "one" : "two", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
#else
    MPI_Request request;
    MPI_Comm_idup(WORLD, &made, &request);
    MPI_Wait(&request, IGNORE);
    rank ? MPI_Comm_dup(WORLD, &made) : MPI_Comm_split(WORLD, 0, 0, &made);
#endif
}

/* Open MPI has the members of each communicator meet. */
SCENARIO(disconnects_cross)
{
    MPI_Comm copies[2];
    MPI_Comm_dup(WORLD, &copies[0]);
    MPI_Comm_dup(WORLD, &copies[1]);
    MPI_Comm_disconnect(&copies[rank]);
    MPI_Comm_disconnect(&copies[!rank]);
}

SCENARIO(nobody_accepts)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &server);
}

SCENARIO(freed_without_a_start)
{
    MPI_Request request;
    MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) {
        MPI_Start(&request);
        MPI_Wait(&request, IGNORE);
    }
    MPI_Request_free(&request);
}

SCENARIO(hints_of_one_rank)
{
    MPI_Win window;
    MPI_Info hints;
    MPI_Win_create(in, sizeof(int), 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Info_create(&hints);
    if (rank == 0)
        MPI_Win_set_info(window, hints);
    else
        receive_int(0, 0);
    send_int(1, 0);
}

static int query_nothing(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int free_nothing(void *state)
{
    return query_nothing(state, NULL);
}

static int cancel_nothing(void *state, int is_complete)
{
    (void)is_complete;
    return free_nothing(state);
}

/* The checker cannot tell whether the generalized request, which is rank 0's way out, will end. */
SCENARIO(cycle_with_an_unknown_way_out)
{
    MPI_Request requests[2];
    int index = 0;
    if (rank == 1)
        receive_int(0, 0);
    MPI_Grequest_start(query_nothing, free_nothing, cancel_nothing, NULL, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &requests[1]);
    MPI_Waitany(2, requests, &index, IGNORE);
}

SCENARIO(member_stays_away_from_group)
{
    rank == 2 ? receive_int(0, 0) : create_group(0);
}

/* The remote leader waits for a rank that is not the leader of its group. */
SCENARIO(leader_stays_away)
{
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank == 2, rank, &half);
    if (rank == 2)
        receive_int(1, 0);
    MPI_Intercomm_create(half, 0, WORLD, rank == 2 ? 0 : 2, 5, &inter);
    send_int(2, 0);
}

static void *receive(void *unused)
{
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, !rank, 1, WORLD, IGNORE);
    return unused;
}

static void *doze(void *unused)
{
    sleep(100);
    return unused;
}

SCENARIO(all_threads_wait)
{
    pthread_t thread;
    pthread_create(&thread, NULL, receive, NULL);
    receive_int(!rank, 0);
}

SCENARIO(a_thread_might_send)
{
    pthread_t thread;
    pthread_create(&thread, NULL, doze, NULL);
    receive_int(!rank, 0);
}

static void *wait_for_good(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (size > 0)
        pthread_cond_wait(&never, &mutex);
    return unused;
}

SCENARIO(no_thread_can_act)
{
    pthread_t idler, receiver;
    pthread_create(&idler, NULL, wait_for_good, NULL);
    pthread_create(&receiver, NULL, receive, NULL);
    pthread_join(receiver, NULL);
}

SCENARIO(polling_with_naps)
{
    for (int found = 0; !found; usleep(1000))
        MPI_Iprobe(!rank, 0, WORLD, &found, IGNORE);
}

SCENARIO(polling)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(in, 1, MPI_INT, 1, 0, WORLD, &request);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, IGNORE);
    }
    receive_int(0, 0);
}

SCENARIO(absent_rank)
{
    if (rank == 0)
        sleep(100);
    receive_int(0, 0);
}
