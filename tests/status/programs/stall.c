/* A ring of ranks that exchange halos and sum, step after step, until one of them fails.
 *
 * Usage: stall FAULT RANK STEP. It prints "planted" at the fault, and ends once a file "end"
 * exists. With the fault "slow", that rank takes 1.2 s for every step from that one on. */
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *fault;
static volatile long counter;

static int is(const char *name)
{
    return strcmp(fault, name) == 0;
}

static int is_over(void)
{
    return access("end", F_OK) == 0;
}

static __attribute__((noinline)) void spin(void)
{
    while (!is_over()) {
        for (int i = 0; i < 10000000; i++)
            counter++;
    }
}

/* Its frame has a variable size, and holds what earlier calls have left on the stack. */
static __attribute__((noinline)) void nap(int size)
{
    char stale[size];
    stale[0] = 0;
    while (!is_over()) {
        if (nanosleep(&(struct timespec){0, 400000000}, NULL) != 0)
            printf("interrupted: %s %s\n", strerror(errno), stale);
    }
}

static __attribute__((noinline)) void read_pipe(void)
{
    int ends[2];
    char buffer[2048];
    if (pipe(ends) == 0 && read(ends[0], buffer, sizeof buffer) < 0)
        printf("interrupted: %s\n", strerror(errno));
}

static __attribute__((noinline)) void stop_here(void)
{
    raise(SIGSTOP);
    counter++;
}

static __attribute__((noinline)) void compute(int fails, int step)
{
    if (fails && is("spin"))
        spin();
    else if (fails && (is("sleep") || is("poll")))
        nap(4096 + step);
    else if (fails && is("pipe"))
        read_pipe();
    else if (fails && is("stop"))
        stop_here();
    else if (fails && is("kill"))
        raise(SIGKILL);
    usleep(fails && is("slow") ? 1200000 : 500);
}

static __attribute__((noinline)) void exchange(int rank, int size, int fails)
{
    int in[2];
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int side = 0; side < 2; side++) {
        int neighbour = (rank + size - 1 + 2 * side) % size;
        MPI_Irecv(&in[side], 1, MPI_INT, neighbour, fails && is("tag") && side ? 9 : side,
                  MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(&rank, 1, MPI_INT, neighbour, 1 - side, MPI_COMM_WORLD, &requests[2 + side]);
    }
    for (int done = !is("poll"); !done;)
        MPI_Testall(4, requests, &done, statuses);
    MPI_Waitall(4, requests, statuses);
}

/* It could end a wait at any time. */
static void *helper(void *unused)
{
    while (!is_over())
        usleep(100000);
    return unused;
}

int main(int argc, char **argv)
{
    int rank, size, level;
    if (argc != 4)
        return 2;
    fault = argv[1];
    int has_helper = getenv("HELPER") != NULL;
    MPI_Init_thread(&argc, &argv, getenv("MULTIPLE") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    pthread_t thread;
    if (has_helper)
        pthread_create(&thread, NULL, helper, NULL);
    long victim = strtol(argv[2], NULL, 10), fault_step = strtol(argv[3], NULL, 10);
    for (int step = 0, over = 0; !over; step++) {
        int fails = rank == victim && (step == fault_step || (step > fault_step && is("slow")));
        if (fails) {
            puts("planted");
            fflush(stdout);
        }
        compute(fails, step);
        exchange(rank, size, fails);
        over = is_over();
        if (!(fails && is("skip")))
            MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
