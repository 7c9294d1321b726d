/* Two jobs meet, and each rank of one sends a number to its like in the other.
 *   spawn COMMAND, multiple COMMAND   start the other job, as `child`
 *   accept COUNT, connect             meet through the file `port`, COUNT times
 * With WRONG set, the job that came second sends to a rank that does not exist. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank;

static void converse(MPI_Comm other, int is_second, const char *name)
{
    int number = rank + 20;
    if (is_second && getenv("WRONG"))
        MPI_Send(&number, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    if (is_second)
        MPI_Recv(&number, 1, MPI_INT, rank, 0, other, MPI_STATUS_IGNORE);
    else
        MPI_Send(&(int){rank + 1}, 1, MPI_INT, rank, 0, other);
    MPI_Comm all;
    MPI_Intercomm_merge(other, is_second, &all);
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, all);
    if (rank == 0)
        printf("%s %d\n", name, number);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&other);
}

/* The arguments count at the root alone. */
static void spawn(char *command, int multiple)
{
    char *arguments[] = {"child", "two words", NULL};
    MPI_Comm other;
    if (multiple)
        MPI_Comm_spawn_multiple(2, (char *[]){command, command}, (char **[]){arguments, arguments},
                                (int[]){1, 1}, (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 1,
                                MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    else
        MPI_Comm_spawn(rank == 1 ? command : NULL, arguments, 2, MPI_INFO_NULL, 1, MPI_COMM_WORLD,
                       &other, MPI_ERRCODES_IGNORE);
    converse(other, 0, "parent");
}

static void accept_jobs(long count)
{
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        FILE *file = fopen("port", "w");
        fputs(port, file);
        fclose(file);
        puts("listening");
    }
    for (MPI_Comm other; count > 0; count--) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        converse(other, 0, "server");
    }
    if (rank == 0)
        MPI_Close_port(port);
}

static void connect_to_job(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    FILE *file = fopen("port", "r");
    if (file == NULL || fgets(port, sizeof port, file) == NULL)
        MPI_Abort(MPI_COMM_WORLD, 2);
    fclose(file);
    MPI_Comm other;
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    converse(other, 1, "client");
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        converse(parent, 1, argv[2]);
    else if (strcmp(argv[1], "accept") == 0)
        accept_jobs(strtol(argv[2], NULL, 10));
    else if (strcmp(argv[1], "connect") == 0)
        connect_to_job();
    else
        spawn(argv[2], strcmp(argv[1], "multiple") == 0);
    MPI_Finalize();
    return 0;
}
