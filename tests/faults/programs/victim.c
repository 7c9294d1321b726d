/* Usage: victim STEPS [PHASE MICROSECONDS RANK]. Two ranks poll and swap messages, step by step.
 * Each counts its finished steps in the file progress.RANK, which outlives it. RANK gets SIGKILL
 * that long after the start of PHASE: loop, finalize or exit. With PAUSE_AT set, the ranks wait
 * after that step until there is a file "go". */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    CALLS_PER_STEP = 1000
};

static int rank;

static void begin_phase(const char *phase, char **plan)
{
    if (plan[0] == NULL || strcmp(plan[0], phase) != 0 || strtol(plan[2], NULL, 10) != rank)
        return;
    long delay = strtol(plan[1], NULL, 10);
    struct itimerspec when = {.it_value = {delay / 1000000, delay % 1000000 * 1000 + 1}};
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGKILL}, &timer);
    timer_settime(timer, 0, &when, NULL);
}

struct progress {
    long sends, polls, swaps;
};

static volatile struct progress *map_progress(void)
{
    char name[32];
    snprintf(name, sizeof name, "progress.%d", rank);
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || ftruncate(file, sizeof(struct progress)) != 0)
        exit(2);
    return mmap(NULL, sizeof(struct progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void pause_after(long step)
{
    const char *wanted = getenv("PAUSE_AT");
    if (wanted == NULL || strtol(wanted, NULL, 10) != step)
        return;
    puts("paused");
    fflush(stdout);
    while (access("go", F_OK) != 0)
        usleep(1000);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    volatile struct progress *done = map_progress();
    MPI_Barrier(MPI_COMM_WORLD);
    begin_phase("loop", argv + 2);
    long steps = strtol(argv[1], NULL, 10);
    long sum = 0;
    for (long step = 1; step <= steps; step++) {
        int flag;
        long got;
        for (int i = 0; i < CALLS_PER_STEP; i++, done->sends++)
            MPI_Send(&step, 1, MPI_LONG, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        for (int i = 0; i < CALLS_PER_STEP; i++, done->polls++)
            MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&step, 1, MPI_LONG, 1 - rank, 0, &got, 1, MPI_LONG, 1 - rank, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        done->swaps++;
        sum += got;
        pause_after(step);
    }
    begin_phase("finalize", argv + 2);
    MPI_Finalize();
    printf("sum %ld\n", sum);
    fflush(stdout);
    begin_phase("exit", argv + 2);
    return 0;
}
