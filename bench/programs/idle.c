/* Sleeps, and then has rank 0 run a command. Prints the CPU time that VeriTrace's threads in rank 0
 * take in either phase. Usage: idle SECONDS COMMAND */
#include "now.h"

#include <glob.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void read_line(const char *folder, const char *name, char *line, int size)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *in = fopen(path, "r");
    if (in == NULL || fgets(line, size, in) == NULL)
        line[0] = '\0';
    if (in != NULL)
        fclose(in);
}

static double own_threads_seconds(void)
{
    glob_t threads = {0};
    glob("/proc/self/task/*", 0, NULL, &threads);
    double nanoseconds = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char name[32], times[64];
        read_line(threads.gl_pathv[i], "comm", name, sizeof name);
        read_line(threads.gl_pathv[i], "schedstat", times, sizeof times);
        if (strcmp(name, "veritrace\n") == 0)
            nanoseconds += strtod(times, NULL);
    }
    globfree(&threads);
    return nanoseconds * 1e-9;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: idle SECONDS COMMAND\n", stderr);
        return 2;
    }
    int rank, status = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = now(), at_start = own_threads_seconds();
    sleep((unsigned)strtoul(argv[1], NULL, 10));
    double asked = now(), when_asked = own_threads_seconds();
    if (rank == 0) {
        status = system(argv[2]); /* NOLINT(cert-env33-c): the suite's own command */
        printf("\nunasked %.9f\nasked %.9f\nanswer %.6f\n",
               (when_asked - at_start) / (asked - start), own_threads_seconds() - when_asked,
               now() - asked);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return status != 0;
}
