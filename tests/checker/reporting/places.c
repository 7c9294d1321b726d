/* Findings that repeat, beside those that do not. */
#include "../core/scenario.h"
#include "library.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int value, pair[2];

#define FOUR_TIMES(statement) statement, statement, statement, statement

SCENARIO(library_from_sixteen_callers)
{
    FOUR_TIMES((FOUR_TIMES(library_exchange(pair))));
}

static void complete(MPI_Request requests[2])
{
    for (int i = 0; i < 2; i++)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

SCENARIO(own_fault_in_a_loop)
{
    for (int i = 0; i < 20; i++) {
        MPI_Request requests[2];
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]); /* in the loop */
        complete(requests);
    }
}

static __attribute__((noinline)) void step(void)
{
    own_fault_in_a_loop();
}

SCENARIO(own_fault_from_three_callers)
{
    step();
    step();
    own_fault_in_a_loop();
}

static void *fault_with_cancellation_pending(void *has_returned)
{
    pthread_cancel(pthread_self());
    own_fault_in_a_loop();
    *(int *)has_returned = 1;
    pthread_testcancel();
    return NULL;
}

SCENARIO(cancelled_thread)
{
    pthread_t thread;
    int has_returned = 0;
    void *result = NULL;
    pthread_create(&thread, NULL, fault_with_cancellation_pending, &has_returned);
    pthread_join(thread, &result);
    EXPECT(has_returned && result == PTHREAD_CANCELED);
}

SCENARIO(two_own_faults_through_the_library)
{
    MPI_Request requests[2];
    library_receive(&value, &requests[0]);
    library_receive(&value, &requests[1]);
    complete(requests);
    library_receive(&value, &requests[0]);
    library_receive(&value, &requests[1]);
    complete(requests);
}

/* The last rank has no finding before it dies, and the others never call MPI again. */
static void die_alone(int signal)
{
    if (rank == 0)
        own_fault_in_a_loop();
    if (rank == 1)
        library_from_sixteen_callers();
    MPI_Barrier(WORLD);
    if (rank == size - 1)
        raise(signal);
    for (;;)
        pause();
}

SCENARIO(crash)
{
    die_alone(SIGSEGV);
}

SCENARIO(killed)
{
    die_alone(SIGKILL);
}

SCENARIO(hang)
{
    puts("hanging");
    fflush(stdout);
    for (;;)
        pause();
}

SCENARIO(many_pending_puts)
{
    static int values[5000];
    int *base = NULL;
    MPI_Win window;
    MPI_Win_allocate(sizeof values, sizeof *values, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < 4100; i++)
        MPI_Put(&values[i], 1, MPI_INT, rank, i, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}
