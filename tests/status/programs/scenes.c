/* Jobs that use more of MPI than stall.c does. Usage: scenes NAME. Each rank prints "ready" when
 * its part of the scene begins, and the job ends once a file "end" exists. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, word;
static volatile long counter;

static int is_over(void)
{
    return access("end", F_OK) == 0;
}

static void get_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static __attribute__((noinline)) void nap(void)
{
    while (!is_over())
        usleep(50000);
}

static __attribute__((noinline)) void work(void)
{
    while (!is_over()) {
        for (int i = 0; i < 10000000; i++)
            counter++;
    }
}

static void receive(int source)
{
    MPI_Recv(&word, 1, MPI_INT, source, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void send_to(int target)
{
    MPI_Send(&rank, 1, MPI_INT, target, 0, WORLD);
}

/* Rank 0 and one other. */
static MPI_Comm pair_with(int other)
{
    MPI_Comm pair;
    MPI_Comm_split(WORLD, rank == 0 || rank == other ? 0 : MPI_UNDEFINED, 0, &pair);
    return pair;
}

/* Five ranks wait for rank 0, each in another kind of call. */
static void calls(void)
{
    MPI_Comm pairs[] = {pair_with(1), pair_with(2), pair_with(3), pair_with(4)};
    MPI_Win fenced, exposed;
    MPI_File file;
    MPI_Group first;
    void *memory;
    if (rank == 0 || rank == 1)
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, pairs[0], &memory, &fenced);
    if (rank == 0 || rank == 2)
        MPI_Win_allocate(8, 1, MPI_INFO_NULL, pairs[1], &memory, &exposed);
    MPI_Comm_group(MPI_COMM_WORLD, &first);
    MPI_Group_incl(first, 1, (int[]){0}, &first);
    get_ready();
    if (rank == 0)
        nap();
    if (rank == 1)
        MPI_Win_fence(0, fenced);
    if (rank == 2) {
        MPI_Win_post(first, 0, exposed);
        MPI_Win_wait(exposed);
    }
    if (rank == 3)
        MPI_File_open(pairs[2], "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    if (rank == 4)
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, pairs[3], MPI_STATUS_IGNORE);
}

static void skip(void)
{
    get_ready();
    if (rank != 1)
        MPI_Barrier(WORLD);
}

static void workers(void)
{
    MPI_Barrier(WORLD);
    get_ready();
    for (int i = 1; rank == 0 && i < size; i++)
        receive(MPI_ANY_SOURCE);
    if (rank > 0) {
        work();
        send_to(0);
    }
}

/* Ranks 0 and 1 talk. Rank 2 has a long task, and rank 3 waits for a message from anybody. */
static void logger(void)
{
    get_ready();
    for (int over = 0; rank < 2 && !over; usleep(2000)) {
        over = rank == 0 && is_over();
        MPI_Sendrecv(&over, 1, MPI_INT, 1 - rank, 0, &word, 1, MPI_INT, 1 - rank, 0, WORLD,
                     MPI_STATUS_IGNORE);
        over |= word;
    }
    if (rank == 2) {
        nap();
        send_to(3);
    }
    if (rank == 3)
        receive(MPI_ANY_SOURCE);
}

static void *listen_to_partner(void *unused)
{
    receive(1 - rank);
    return unused;
}

static void listeners(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, listen_to_partner, NULL);
    get_ready();
    work();
    send_to(1 - rank);
    pthread_join(thread, NULL);
}

static void team(void)
{
    get_ready();
#pragma omp parallel for num_threads(3) schedule(static)
    for (int i = 0; i < 3; i++) {
        if (rank == 1 && i == 2)
            work();
    }
    MPI_Barrier(WORLD);
}

/* Many quick steps, and now and then a long pause of rank 1. The second one lasts. */
static void checkpoints(void)
{
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 3000000; i++)
            MPI_Type_size(MPI_INT, &word);
        for (int i = 0; i < 100000; i++)
            MPI_Barrier(MPI_COMM_SELF);
        MPI_Barrier(WORLD);
        if (round == 1)
            get_ready();
        if (rank == 1 && round == 0)
            sleep(3);
        if (rank == 1 && round == 1)
            nap();
        MPI_Barrier(WORLD);
    }
}

/* What is on its stack is gone a moment later. */
static void unloading(void)
{
    get_ready();
    for (int round = 1; !is_over(); round++) {
        void *library = dlopen(getenv("PLUGIN"), RTLD_NOW);
        if (library == NULL)
            exit(1);
        ((void (*)(void))dlsym(library, "compute"))();
        dlclose(library);
        int status = 0;
        pid_t child = round % 50 == 0 ? fork() : -1;
        if (child == 0)
            exit(0);
        if (child > 0 && (waitpid(child, &status, 0) != child || status != 0))
            exit(1);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"calls", calls},
                  {"skip", skip},
                  {"workers", workers},
                  {"logger", logger},
                  {"listeners", listeners},
                  {"team", team},
                  {"checkpoints", checkpoints},
                  {"unloading", unloading}};
    if (argc != 2)
        return 2;
    int level = strcmp(argv[1], "listeners") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    }
    MPI_Finalize();
    if (strcmp(argv[1], "linger") == 0) {
        get_ready();
        nap();
    }
    return 0;
}
