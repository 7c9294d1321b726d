/* Usage: two_jobs spawn|accept|connect SCENARIO... Two jobs meet anew for each scenario. The first
 * job is the parent or the server, whose port goes through the file `port`. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum {
    LONG_MESSAGE = 100000
};

static int rank, size, is_second;
static int data[LONG_MESSAGE];

static void receive(int source, int tag, MPI_Comm comm)
{
    MPI_Recv(data, LONG_MESSAGE, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE); /* the receive */
}

static void both_receive(MPI_Comm *inter)
{
    if (rank == 0)
        receive(0, 1, *inter);
}

static void wrong_tag(MPI_Comm *inter)
{
    if (rank == 0 && is_second)
        receive(MPI_ANY_SOURCE, 1, *inter);
    else if (rank == 0)
        MPI_Ssend(data, 1, MPI_INT, 0, 2, *inter);
}

static void through_the_world(MPI_Comm *inter)
{
    MPI_Comm all, reversed;
    int own;
    MPI_Intercomm_merge(*inter, is_second, &all);
    MPI_Comm_rank(all, &own);
    MPI_Comm_split(all, 0, -own, &reversed);
    if (own == 0)
        MPI_Barrier(WORLD);
    else if (own == 1)
        receive(0, 1, reversed);
    else
        MPI_Bcast(data, 1, MPI_INT, 0, all);
}

static void first_job_finalizes(MPI_Comm *inter)
{
    if (is_second)
        receive(0, 1, *inter);
    MPI_Finalize();
    exit(0);
}

static void collectives_differ(MPI_Comm *inter)
{
    if (is_second)
        MPI_Bcast(data, 1, MPI_INT, 0, *inter);
    else
        MPI_Barrier(*inter);
}

static void fences_cross(MPI_Comm *inter)
{
    MPI_Comm all;
    MPI_Win windows[2];
    MPI_Intercomm_merge(*inter, is_second, &all);
    for (int i = 0; i < 2; i++)
        MPI_Win_create(&data[i], sizeof *data, 1, MPI_INFO_NULL, all, &windows[i]);
    MPI_Win_fence(0, windows[is_second]);
}

static void closes_cross(MPI_Comm *inter)
{
    MPI_Comm all;
    MPI_File files[2];
    MPI_Intercomm_merge(*inter, is_second, &all);
    for (int i = 0; i < 2; i++)
        MPI_File_open(all, i ? "one" : "two", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                      &files[i]);
    MPI_File_close(&files[is_second]);
}

/* The rest is legal. */

static void slow_partner(MPI_Comm *inter)
{
    if (is_second)
        receive(rank, 1, *inter);
    usleep(is_second ? 0 : 1200000);
    if (!is_second)
        MPI_Send(data, LONG_MESSAGE, MPI_INT, rank, 1, *inter);
}

static void exchange(MPI_Comm comm, int peer)
{
    static char attached[1000];
    static int out[LONG_MESSAGE];
    MPI_Request requests[2];
    MPI_Message message;
    void *buffer;
    int bytes;
    MPI_Buffer_attach(attached, sizeof attached);
    MPI_Recv_init(data, LONG_MESSAGE, MPI_INT, MPI_ANY_SOURCE, 3, comm, &requests[0]);
    for (int round = 1; round <= 20; round++) {
        out[0] = round;
        MPI_Start(&requests[0]);
        MPI_Issend(out, round % 2 ? 1 : LONG_MESSAGE, MPI_INT, peer, 3, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (data[0] != round)
            MPI_Abort(WORLD, 3);
        MPI_Bsend(out, 1, MPI_INT, peer, 4, comm);
        MPI_Probe(peer, 4, comm, MPI_STATUS_IGNORE);
        MPI_Mprobe(peer, MPI_ANY_TAG, comm, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(data, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Buffer_detach(&buffer, &bytes);
}

/* A pair outlives the communicators that hold all ranks, which the jobs give up in two orders. */
static void derived_communicators(MPI_Comm *inter)
{
    MPI_Comm all, copy, pair;
    MPI_Request request;
    int sum = 1;
    exchange(*inter, rank);
    MPI_Bcast(data, 1, MPI_INT, is_second ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, *inter);
    MPI_Intercomm_merge(*inter, is_second, &all);
    MPI_Comm_idup(all, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(copy, rank, 0, &pair);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
    MPI_Comm_free(&copy);
    exchange(pair, !is_second);
    if (is_second)
        MPI_Comm_free(&all);
    MPI_Comm_disconnect(inter);
    if (!is_second)
        MPI_Comm_free(&all);
    exchange(pair, !is_second);
    MPI_Barrier(pair);
    MPI_Comm_free(&pair);
    if (sum != 2 * size)
        MPI_Abort(WORLD, 3);
}

/* The other job goes on only once this one has returned from MPI_Comm_free, and frees nothing. */
static void free_alone(MPI_Comm *inter, int frees, const char *sign)
{
    MPI_Barrier(*inter);
    if (frees) {
        MPI_Comm_free(inter);
        fclose(fopen(sign, "w"));
    }
    while (access(sign, F_OK) != 0)
        usleep(10000);
    *inter = MPI_COMM_NULL;
}

static void only_the_first_frees(MPI_Comm *inter)
{
    free_alone(inter, !is_second, "first");
}

static void only_the_second_frees(MPI_Comm *inter)
{
    free_alone(inter, is_second, "second");
}

static void second_frees_late(MPI_Comm *inter)
{
    while (is_second && remove("freed") != 0)
        usleep(10000);
    MPI_Comm_free(inter);
    if (!is_second)
        fclose(fopen("freed", "w"));
}

/* The second job frees its communicator only after a message that the first sends after its free.
 */
static void frees_around_a_message(MPI_Comm *inter)
{
    MPI_Comm all, pair;
    MPI_Intercomm_merge(*inter, is_second, &all);
    MPI_Comm_split(all, rank, 0, &pair);
    MPI_Comm_disconnect(inter);
    if (is_second)
        receive(0, 1, pair);
    MPI_Comm_free(&all);
    if (!is_second)
        MPI_Send(data, 1, MPI_INT, 1, 1, pair);
    exchange(pair, !is_second);
    MPI_Comm_free(&pair);
}

static void run(const char *name, MPI_Comm inter)
{
#define ENTRY(function)     \
    {                       \
#function, function \
    }
    static const struct {
        const char *name;
        void (*run)(MPI_Comm *inter);
    } scenarios[] = {ENTRY(both_receive),
                     ENTRY(wrong_tag),
                     ENTRY(through_the_world),
                     ENTRY(first_job_finalizes),
                     ENTRY(collectives_differ),
                     ENTRY(slow_partner),
                     ENTRY(derived_communicators),
                     ENTRY(only_the_first_frees),
                     ENTRY(only_the_second_frees),
                     ENTRY(second_frees_late),
                     ENTRY(frees_around_a_message),
                     ENTRY(fences_cross),
                     ENTRY(closes_cross)};
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(scenarios[i].name, name) == 0)
            scenarios[i].run(&inter);
    }
    if (inter != MPI_COMM_NULL)
        MPI_Comm_disconnect(&inter);
}

static void pass_port(char port[MPI_MAX_PORT_NAME])
{
    FILE *file = fopen("port", is_second ? "r" : "w");
    if (!is_second)
        MPI_Open_port(MPI_INFO_NULL, port);
    if (!file || (is_second ? !fgets(port, MPI_MAX_PORT_NAME, file) : fputs(port, file) < 0))
        MPI_Abort(WORLD, 2);
    fclose(file);
    if (!is_second)
        puts("listening");
}

int main(int argc, char **argv)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Comm_get_parent(&inter);
    int spawns = strcmp(argv[1], "spawn") == 0, is_child = inter != MPI_COMM_NULL;
    is_second = is_child || strcmp(argv[1], "connect") == 0;
    if (!spawns && rank == 0)
        pass_port(port);
    for (int i = 2; i < argc; i++) {
        const char *child = getenv("CHILD") ? getenv("CHILD") : argv[0];
        if (spawns && !is_child)
            MPI_Comm_spawn(child, (char *[]){"spawn", argv[i], NULL}, size, MPI_INFO_NULL, size - 1,
                           WORLD, &inter, MPI_ERRCODES_IGNORE);
        else if (!spawns)
            (is_second ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, WORLD, &inter);
        run(argv[i], inter);
    }
    MPI_Finalize();
    if (rank == 0)
        puts("finished");
    return 0;
}
