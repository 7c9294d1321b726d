/* Wildcard receives on three ranks, threads and partitions. Scenarios that begin with ok_ are
 * legal. */
#include "../core/scenario.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define ANY MPI_ANY_SOURCE

static int value;

static int receive(int source)
{
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, source, 0, WORLD, &status);
    return status.MPI_SOURCE;
}

static void send_to(int dest)
{
    MPI_Send(&rank, 1, MPI_INT, dest, 0, WORLD);
}

/* Rank `first` comes well ahead of the other. */
static void both_send(int first)
{
    usleep(rank == first ? 0 : 300000);
    if (rank > 0)
        send_to(0);
}

#define ON_ZERO(...)        \
    do {                    \
        if (rank == 0) {    \
            __VA_ARGS__;    \
        }                   \
        MPI_Barrier(WORLD); \
    } while (0)

SCENARIO(lucky_order)
{
    both_send(1);
    ON_ZERO(receive(ANY), receive(2));
}

SCENARIO(unlucky_order)
{
    if (rank > 0)
        both_send(2);
    usleep(rank == 2 ? 600000 : 0);
    ON_ZERO(receive(ANY), receive(2));
}

SCENARIO(other_type)
{
    float real = 0;
    if (rank == 1)
        send_to(0);
    usleep(rank == 2 ? 300000 : 0);
    if (rank == 2)
        MPI_Send(&real, 1, MPI_FLOAT, 0, 0, WORLD);
    ON_ZERO(receive(ANY), MPI_Recv(&real, 1, MPI_FLOAT, ANY, 0, WORLD, MPI_STATUS_IGNORE));
}

SCENARIO(ok_any_order)
{
    both_send(1);
    ON_ZERO(receive(ANY), receive(ANY));
}

SCENARIO(ok_head_and_body)
{
    for (int part = 0; part < 2 && rank > 0; part++)
        send_to(0);
    ON_ZERO(receive(receive(ANY)), receive(receive(ANY)));
}

SCENARIO(ok_one_after_the_other)
{
    if (rank == 2)
        receive(0);
    if (rank > 0)
        send_to(0);
    ON_ZERO(receive(ANY), send_to(2), receive(2));
}

SCENARIO(ok_manager_that_drains)
{
    if (rank > 0) {
        send_to(0);
        receive(0);
    }
    ON_ZERO(int first = receive(ANY); send_to(first), send_to(receive(3 - first)));
}

static void on_two_threads(void *(*work)(void *), void *argument)
{
    pthread_t other;
    pthread_create(&other, NULL, work, argument);
    usleep(200000);
    work(argument);
    pthread_join(other, NULL);
}

static void *ask_rank(void *unused)
{
    MPI_Comm_rank(WORLD, &value);
    return unused;
}

static void *ask_harmlessly(void *unused)
{
    int answer;
    MPI_Is_thread_main(&answer);
    MPI_Wtime();
    return unused;
}

static void *meet(void *unused)
{
    MPI_Barrier(WORLD);
    return unused;
}

static void *wait_for(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

SCENARIO(from_another_thread)
{
    if (rank == 0)
        on_two_threads(ask_rank, NULL);
}
SCENARIO(ok_harmless_questions)
{
    on_two_threads(ask_harmlessly, NULL);
}
SCENARIO(in_turn)
{
    pthread_t other;
    pthread_create(&other, NULL, ask_rank, NULL);
    pthread_join(other, NULL);
    ask_rank(NULL);
}
SCENARIO(two_barriers)
{
    rank == 0 ? on_two_threads(meet, NULL) : (void)sleep(2);
}

static void stall(int signal)
{
    (void)signal;
    usleep(400000);
}

static void *stall_and_intrude(void *main_thread)
{
    for (;;) {
        usleep(50000);
        pthread_kill(*(pthread_t *)main_thread, SIGUSR1);
        usleep(10000);
        MPI_Barrier(MPI_COMM_SELF);
    }
    return NULL;
}

/* For TSan: the main thread is in the midst of the checker, which has needed no mutex so far. */
SCENARIO(beside_a_stalled_thread)
{
    pthread_t self = pthread_self(), intruder;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stall}, NULL);
    if (rank == 0)
        pthread_create(&intruder, NULL, stall_and_intrude, &self);
    else
        sleep(5);
    MPI_Barrier(WORLD);
}

SCENARIO(two_waits)
{
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    on_two_threads(wait_for, &request);
}

#ifdef MPI_SESSION_NULL /* MPI 4, or Open MPI 5, which has most of it */
SCENARIO(partitions)
{
    int parts[2] = {0};
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(parts, 2, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(parts, 2, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0) {
        MPI_Pready(2, request);
        MPI_Pready(0, request);
        MPI_Pready(0, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
        MPI_Pready(1, request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}
#endif
