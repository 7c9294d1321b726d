/* Ways for a job to end, and faults for the options that govern reports. */
#include "scenario.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

SCENARIO(crash)
{
    if (rank == 1)
        *(volatile int *)16 = 1; /* the crash */
    MPI_Barrier(WORLD);
}

/* MPI crashes as it delivers the message, inside the call that has the overlap. */
SCENARIO(crash_after_a_finding)
{
    MPI_Request requests[2];
    int item = 0;
    void *page = mmap(NULL, sizeof item, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Irecv(page, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Irecv(&item, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[1]);
    mprotect(page, sizeof item, PROT_NONE);
    MPI_Send(&item, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
}

SCENARIO(early_exit)
{
    if (rank == 1)
        exit(0); /* the exit */
    MPI_Barrier(WORLD);
}

SCENARIO(own_abort)
{
    if (rank == 1)
        MPI_Abort(WORLD, 7);
    MPI_Barrier(WORLD);
}

static void call_late(void)
{
    MPI_Barrier(WORLD);
}

SCENARIO(after_finalize)
{
    atexit(call_late);
}

__attribute__((constructor)) static void before_init(void)
{
    if (getenv("BEFORE_INIT"))
        MPI_Comm_rank(WORLD, &rank);
}

SCENARIO(bad_send)
{
    MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD); /* the send */
}

SCENARIO(many_bad_sends)
{
    for (int i = 0; i < 5 && rank == 0; i++)
        MPI_Send(&rank, 1, MPI_INT, size + i, 0, WORLD);
}

/* The other ranks never call MPI again. */
SCENARIO(bad_send_and_sleepers)
{
    if (rank == 1)
        bad_send();
    for (;;)
        pause();
}

SCENARIO(leak)
{
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
}

static void write_results(void)
{
    usleep(1500000);
    printf("rank %d has written its results\n", rank);
}

/* Rank 1 goes on working after MPI_Finalize. */
SCENARIO(late_results)
{
    if (rank == 1)
        atexit(write_results);
}

SCENARIO(odd_name)
{
    MPI_Comm_set_name(WORLD, "<a href=\"x\">&\n\xff");
    MPI_Bcast(&size, 1, MPI_INT, rank, WORLD);
}

/* The rest is legal. */

SCENARIO(child_exits)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        exit(0);
    waitpid(child, &status, 0);
    EXPECT(status == 0);
}

static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
    caught = number;
}

SCENARIO(own_signal_handler)
{
    signal(SIGUSR1, catch_signal);
    raise(SIGUSR1);
    EXPECT(caught == SIGUSR1);
}
