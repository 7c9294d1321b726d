/* A time-step loop with a wrapper of MPI, and one fault at a time:
 *
 *   late    rank 1 computes for long in chemistry() of step 13
 *   crowd   all ranks run on one CPU, and rank 1 leaks memory
 *   host    the ranks on host2 take longer in each step
 *   killed  the only rank fills 150 MB, and is killed
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

enum {
    STEPS = 30,
    MEGABYTE = 1000000
};

static volatile double value;
static void *volatile leaked;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static KEPT void chemistry(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        for (int i = 0; i < 50000; i++)
            value += 1;
    }
}

static inline __attribute__((always_inline)) void reduce(double *sum)
{
    MPI_Allreduce(MPI_IN_PLACE, sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* reduce */
}

static KEPT void global_sum(void)
{
    double sum = 1;
    reduce(&sum);
    value = sum;
}

static KEPT void transport(void)
{
    global_sum();
    value += 1;
}

static KEPT void react(double seconds)
{
    chemistry(seconds);
    global_sum(); /* react */
    value += 1;
}

static void fill(size_t megabytes)
{
    leaked = malloc(megabytes * MEGABYTE);
    memset(leaked, 1, megabytes * MEGABYTE);
}

/* Every rank may run on the same CPUs, so all pick the same one. */
static void move_to_first_cpu(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    int first = 0;
    while (!CPU_ISSET(first, &cpus))
        first++;
    MPI_Bcast(&first, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CPU_ZERO(&cpus);
    CPU_SET(first, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "killed") == 0) {
        fill(150);
        sleep(1);
        raise(SIGKILL);
    }
    int crowds = strcmp(argv[1], "crowd") == 0;
    int is_late = strcmp(argv[1], "late") == 0 && rank == 1;
    if (crowds)
        move_to_first_cpu();
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    for (int step = 0; step < STEPS; step++) {
        transport();
        if (strcmp(argv[1], "host") == 0)
            usleep(strcmp(host, "host2") == 0 ? 30000 : 8000);
        if (crowds && rank == 1)
            fill(3);
        react(crowds ? 0.008 : is_late && step == 13 ? 0.3 : 0);
    }
    MPI_Finalize();
    return 0;
}
