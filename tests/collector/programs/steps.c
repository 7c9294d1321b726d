/* Usage: steps COUNT ENDING. Each rank makes COUNT calls and joins a barrier. Then rank 1 waits for
 * a message, and rank 0 ends as told: it sends it only if ENDING is "well". */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void end_badly(const char *how)
{
    int flag;
    if (strcmp(how, "segfault") == 0)
        raise(SIGSEGV);
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(how, "_exit") == 0)
        _exit(7);
    if (strcmp(how, "exit") == 0)
        exit(7);
    for (int i = 0; i < 1000; i++)
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Ssend(&flag, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, value = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int keeps_pace = getenv("KEEP_PACE") != NULL;
    const char *limit = getenv("FILE_SIZE_LIMIT");
    if (limit != NULL)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){strtoul(limit, NULL, 10), RLIM_INFINITY});
    const char *flush_every = getenv("FLUSH_EVERY");
    long period = flush_every ? strtol(flush_every, NULL, 10) : 0;
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        if (keeps_pace && i % 10000 == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
        if (period > 0 && i % period == 0)
            MPI_Pcontrol(2);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (strcmp(argv[2], "well") == 0) {
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        while (strcmp(argv[2], "hang") != 0 && access("go", F_OK) != 0)
            usleep(1000);
        end_badly(argv[2]);
    }
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("finished with %ld KB\n", usage.ru_maxrss);
    return 0;
}
