/* Programs that need MPI to buffer a send, and neighbours that only seem to. For three ranks;
 * the legal ones need a fourth. */
#include "messages.h"

#include <pthread.h>

enum {
    MANY = 40000 /* more waits than a replay may lag behind before the program waits for it */
};

HELPER void exchange(int peer, int tag, int sends_first)
{
    for (int turn = 0; turn < 2; turn++)
        turn != sends_first ? send_int(peer, tag) : receive_int(peer, tag);
}

/* These need buffering. */

SCENARIO(late)
{
    for (int i = 0; i <= MANY / 8 && rank < 2; i++)
        exchange(!rank, 0, rank == 0 || i == MANY / 8);
}

SCENARIO(late_in_a_stream)
{
    for (int i = 0; i < MANY && rank < 2; i++)
        rank == 0 ? send_int(1, i % 2) : receive_int(0, i < MANY - 2 ? i % 2 : !(i % 2));
}

SCENARIO(ring)
{
    send_int((rank + 1) % size, 0);
    receive_int((rank + size - 1) % size, 0);
}

SCENARIO(received_much_later)
{
    if (rank == 0)
        send_int(1, 1);
    for (int i = 0; i < MANY && rank < 2; i++)
        rank == 0 ? send_int(1, 0) : receive_int(0, 0);
    if (rank == 1)
        receive_int(0, 1);
}

SCENARIO(probe_out_of_order)
{
    if (rank == 1)
        MPI_Probe(0, 1, WORLD, IGNORE);
    for (int i = 0; i < 2 && rank < 2; i++)
        rank == 0 ? send_int(1, i) : receive_int(0, i);
}

SCENARIO(any_source_with_one_sender)
{
    for (int i = 0; i < 2 && rank < 2; i++)
        rank == 0 ? send_int(1, 70 + i) : receive_int(MPI_ANY_SOURCE, 71 - i);
}

/* Another rank then sends with so many tags that a table of fixed size could not tell them apart.
 */
SCENARIO(any_source_among_many_tags)
{
    for (int i = 0; i < 2 && rank < 2; i++)
        rank == 0 ? send_int(1, 72 + i) : receive_int(MPI_ANY_SOURCE, 73 - i);
    for (int tag = 1000; tag < 9000 && rank > 0; tag++)
        rank == 2 ? send_int(1, tag) : receive_int(MPI_ANY_SOURCE, tag);
}

/* Rank 1 gets its first message only after rank 0 has sent it the second. */
HELPER void relay_by_wildcards(int tag)
{
    if (rank == 0) {
        send_int(1, tag);
        send_int(2, tag + 1);
    } else if (rank == 1) {
        receive_int(MPI_ANY_SOURCE, tag + 2);
        receive_int(0, tag);
    } else {
        receive_int(MPI_ANY_SOURCE, tag + 1);
        send_int(1, tag + 2);
    }
}

SCENARIO(two_wildcards)
{
    relay_by_wildcards(40);
}

SCENARIO(any_of_one_request)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int index = 0;
    if (rank < 2) {
        MPI_Isend(out, 1, MPI_INT, !rank, 0, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &index, IGNORE);
        receive_int(!rank, 0);
    }
}

SCENARIO(behind_a_test)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank < 2) {
        MPI_Isend(out, 1, MPI_INT, !rank, 20, WORLD, &request);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, IGNORE);
        exchange(!rank, 21, 1);
        receive_int(!rank, 20);
    }
}

SCENARIO(matched_but_not_received)
{
    MPI_Message message = MPI_MESSAGE_NULL;
    if (rank == 0) {
        exchange(1, 30, 1);
    } else if (rank == 1) {
        MPI_Mprobe(0, 30, WORLD, &message, IGNORE);
        send_int(0, 30);
        MPI_Mrecv(in, 1, MPI_INT, &message, IGNORE);
    }
}

HELPER void create_from_group(void)
{
    MPI_Group all;
    MPI_Comm made;
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_create_group(WORLD, all, 1, &made);
    MPI_Comm_free(&made);
    MPI_Group_free(&all);
}

HELPER void create_intercomm(void)
{
    MPI_Comm made;
    if (rank < 2) {
        MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, !rank, 1, &made);
        MPI_Comm_free(&made);
    }
}

SCENARIO(across_create_group)
{
    if (rank == 0)
        send_int(1, 31);
    create_from_group();
    if (rank == 1)
        receive_int(0, 31);
}

SCENARIO(across_intercomm_create)
{
    if (rank == 0)
        send_int(1, 32);
    create_intercomm();
    if (rank == 1)
        receive_int(0, 32);
}

/* Rank 0 sends before its last start of a persistent collective, or after. */
HELPER void send_around_starts(int rounds, int is_message_first)
{
    MPI_Request request;
    MPI_Allreduce_init(out + 2, in + 2, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 1; round <= rounds; round++) {
        int is_early = is_message_first && round == rounds;
        if (rank == 0 && is_early)
            send_int(1, 34);
        MPI_Start(&request);
        if (rank == 0 && !is_early)
            send_int(1, 34);
        if (rank == 1 && !is_early)
            receive_int(0, 34);
        MPI_Wait(&request, IGNORE);
        if (rank == 1 && is_early)
            receive_int(0, 34);
    }
    MPI_Request_free(&request);
}

SCENARIO(before_a_persistent_start)
{
    send_around_starts(3, 1);
}

HELPER MPI_Win make_window(void)
{
    void *memory = NULL;
    MPI_Win win;
    MPI_Win_allocate(16, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    return win;
}

/* Between ranks 0 and 1. */
HELPER void begin_epoch(int (*call)(MPI_Group, int, MPI_Win), MPI_Win win)
{
    MPI_Group all, peer;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, (int[]){!rank}, &peer);
    call(peer, 0, win);
    MPI_Group_free(&peer);
    MPI_Group_free(&all);
}

SCENARIO(before_the_post)
{
    MPI_Win win = make_window();
    if (rank == 0) {
        send_int(1, 50);
        begin_epoch(MPI_Win_post, win);
        MPI_Win_wait(win);
    } else if (rank == 1) {
        begin_epoch(MPI_Win_start, win);
        receive_int(0, 50);
        MPI_Win_complete(win);
    }
    MPI_Win_free(&win);
}

SCENARIO(before_the_completion)
{
    MPI_Win win = make_window();
    if (rank == 0) {
        begin_epoch(MPI_Win_start, win);
        send_int(1, 51);
        MPI_Win_complete(win);
    } else if (rank == 1) {
        begin_epoch(MPI_Win_post, win);
        MPI_Win_wait(win);
        receive_int(0, 51);
    }
    MPI_Win_free(&win);
}

SCENARIO(across_a_fence)
{
    MPI_Win win = make_window();
    if (rank == 0)
        send_int(1, 59);
    MPI_Win_fence(0, win);
    if (rank == 1)
        receive_int(0, 59);
    MPI_Win_free(&win);
}

static void *send_first_in_a_thread(void *unused)
{
    int value = 0;
    MPI_Send(&value, 1, MPI_INT, !rank, 80, WORLD);
    MPI_Recv(&value, 1, MPI_INT, !rank, 80, WORLD, IGNORE);
    return unused;
}

SCENARIO(send_first_in_a_thread_beside_another)
{
    pthread_t thread;
    if (rank < 2) {
        pthread_create(&thread, NULL, send_first_in_a_thread, NULL);
        exchange(!rank, 81, rank);
        pthread_join(thread, NULL);
    }
}

/* These do not. Buffering only lets their messages arrive in another order. */

/* Rank 0 sends to rank 1 and then, through rank 2, has another message sent there. */
HELPER void overtake(int first_tag, int second_tag)
{
    if (rank == 0) {
        send_int(1, first_tag);
        send_int(2, 0);
    } else if (rank == 2) {
        receive_int(0, 0);
        send_int(1, second_tag);
    }
}

SCENARIO(legal_any_source)
{
    for (int i = 0; i < 2000; i++) {
        overtake(5, 5);
        for (int k = 0; k < 2 && rank == 1; k++)
            receive_int(MPI_ANY_SOURCE, 5);
        MPI_Barrier(WORLD);
    }
}

SCENARIO(legal_any_source_with_a_slow_rival)
{
    if (rank == 0) {
        send_int(1, 60);
        send_int(1, 61);
    } else if (rank == 1) {
        receive_int(MPI_ANY_SOURCE, 61);
        receive_int(0, 60);
        receive_int(MPI_ANY_SOURCE, 61);
    } else if (rank == 2) {
        usleep(100000);
        send_int(1, 61);
    }
}

/* Each of the two receives in turn could have taken the message of a slow rank. */
SCENARIO(legal_two_wildcards_with_an_alternative)
{
    for (int receiver = 1; receiver <= 2; receiver++) {
        int tag = 40 + 3 * receiver, slow_tag = tag + 3 - receiver;
        if (rank == 3) {
            usleep(100000);
            send_int(receiver, slow_tag);
        } else {
            relay_by_wildcards(tag);
        }
        if (rank == receiver)
            receive_int(MPI_ANY_SOURCE, slow_tag);
        MPI_Barrier(WORLD);
    }
}

SCENARIO(legal_polling)
{
    overtake(1, 2);
    if (rank == 1)
        usleep(50000);
    for (int left = 2, tag = 2, found = 0; rank == 1 && left > 0; tag = 3 - tag, left -= found) {
        MPI_Iprobe(tag == 1 ? 0 : 2, tag, WORLD, &found, IGNORE);
        if (found)
            receive_int(tag == 1 ? 0 : 2, tag);
    }
}

/* Whether the program would go on testing for ever cannot be seen. */
SCENARIO(legal_test_that_gives_up)
{
    MPI_Request request = MPI_REQUEST_NULL;
    for (int i = 0; i < 1000 && rank < 2; i++) {
        MPI_Isend(out, 1, MPI_INT, !rank, 4, WORLD, &request);
        for (int tries = 0, done = 0; !done && tries < 1000; tries++)
            MPI_Test(&request, &done, IGNORE);
        receive_int(!rank, 4);
        MPI_Wait(&request, IGNORE);
    }
}

SCENARIO(legal_wait_for_any)
{
    MPI_Request requests[2];
    int index = 0;
    if (rank == 0) {
        receive_int(1, 3);
        send_int(1, 1);
        send_int(1, 2);
    } else if (rank == 1) {
        MPI_Irecv(in, 1, MPI_INT, 0, 2, WORLD, &requests[0]);
        MPI_Isend(out, 1, MPI_INT, 0, 3, WORLD, &requests[1]);
        usleep(50000);
        MPI_Waitany(2, requests, &index, IGNORE);
        MPI_Recv(in + 1, 1, MPI_INT, 0, 1, WORLD, IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

SCENARIO(legal_receive_begun_in_time)
{
    for (int i = 0; i < 4; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Message message = MPI_MESSAGE_NULL;
        if (rank == 0) {
            exchange(1, 33, 1);
        } else if (rank == 1) {
            MPI_Mprobe(0, 33, WORLD, &message, IGNORE);
            MPI_Imrecv(in + 1, 1, MPI_INT, &message, &request);
            send_int(0, 33);
        }
        i % 2 ? create_from_group() : create_intercomm();
        MPI_Wait(&request, IGNORE);
    }
}

static void *receive_late(void *unused)
{
    int value = 0;
    usleep(50000);
    MPI_Recv(&value, 1, MPI_INT, !rank, 90, WORLD, IGNORE);
    return unused;
}

SCENARIO(legal_receive_in_another_thread)
{
    pthread_t thread;
    if (rank < 2) {
        pthread_create(&thread, NULL, receive_late, NULL);
        send_int(!rank, 90);
        exchange(!rank, 91, rank);
        pthread_join(thread, NULL);
    }
}

SCENARIO(legal_receive_awaited_much_later)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        send_int(1, 1);
    else if (rank == 1)
        MPI_Irecv(in + 1, 1, MPI_INT, 0, 1, WORLD, &request);
    for (int i = 0; i < 4 * MANY && rank < 2; i++)
        rank == 0 ? send_int(1, 0) : receive_int(0, 0);
    MPI_Wait(&request, IGNORE);
}

SCENARIO(legal_persistent_starts)
{
    send_around_starts(50, 0);
}

SCENARIO(legal_epochs)
{
    MPI_Win win = make_window();
    for (int i = 0; i < 300 && rank < 2; i++) {
        begin_epoch(MPI_Win_post, win);
        exchange(!rank, 52, rank);
        begin_epoch(MPI_Win_start, win);
        exchange(!rank, 53, rank);
        MPI_Win_complete(win);
        if (rank == 0)
            send_int(1, 54);
        MPI_Win_wait(win);
        if (rank == 1)
            receive_int(0, 54);
    }
    MPI_Win_free(&win);
}

#if MPI_VERSION >= 4 /* Open MPI 5 has the calls, but hangs unless all ranks make them */
/* Rank 0 sends a message before its last partition is ready, or after. */
HELPER void send_partitions(int tag, int is_message_first)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Psend_init(out + 2, 2, 1, MPI_INT, 1, tag, WORLD, MPI_INFO_NULL, &request);
    else if (rank == 1)
        MPI_Precv_init(in + 2, 2, 1, MPI_INT, 0, tag, WORLD, MPI_INFO_NULL, &request);
    for (int round = 1; round <= 3 && rank < 2; round++) {
        int is_early = is_message_first && round == 3;
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready(0, request);
            if (is_early)
                send_int(1, tag + 1);
            MPI_Pready(1, request);
            if (!is_early)
                send_int(1, tag + 1);
        }
        MPI_Wait(&request, IGNORE);
        if (rank == 1)
            receive_int(0, tag + 1);
    }
    if (rank < 2)
        MPI_Request_free(&request);
}

SCENARIO(before_the_last_partition)
{
    send_partitions(55, 1);
}

SCENARIO(before_the_partitioned_receive)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        MPI_Psend_init(out + 2, 1, 1, MPI_INT, 1, 57, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        MPI_Pready(0, request);
    } else if (rank == 1) {
        MPI_Precv_init(in + 2, 1, 1, MPI_INT, 0, 57, WORLD, MPI_INFO_NULL, &request);
        send_int(0, 58);
        MPI_Start(&request);
    }
    MPI_Wait(&request, IGNORE);
    if (rank == 0)
        receive_int(1, 58);
    if (rank < 2)
        MPI_Request_free(&request);
}

SCENARIO(legal_partitions)
{
    for (int i = 0; i < 2; i++)
        send_partitions(55, 0);
}
#endif
