/* Rank 0 sends to rank 1 along every path that MPI has. A message with tag N holds N ints, and is
 * received into a larger buffer. */
#include <mpi.h>
#include <stdio.h>

enum {
    ROOM = 256,
    MANY = 40
};

static int out[ROOM], in[MANY][ROOM];
static int rank;
#define WORLD MPI_COMM_WORLD

static void receive(int tag)
{
    MPI_Recv(in[0], ROOM, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);
}

static void send(int tag)
{
    MPI_Send(out, tag, MPI_INT, 1, tag, WORLD);
}

static void modes(void)
{
    static char space[4096];
    void *detached;
    int size;
    MPI_Request ready;
    if (rank == 1) {
        MPI_Irecv(in[1], ROOM, MPI_INT, 0, 4, WORLD, &ready);
        MPI_Barrier(WORLD);
        for (int tag = 0; tag < 4; tag++)
            receive(tag);
        MPI_Wait(&ready, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Buffer_attach(space, sizeof space);
    MPI_Barrier(WORLD);
    send(0);
    send(1);
    MPI_Ssend(out, 2, MPI_INT, 1, 2, WORLD);
    MPI_Bsend(out, 3, MPI_INT, 1, 3, WORLD);
    MPI_Rsend(out, 4, MPI_INT, 1, 4, WORLD);
    MPI_Buffer_detach(&detached, &size);
}

static void begin(int first, int count, MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        if (rank == 0)
            MPI_Isend(out, first + i, MPI_INT, 1, first + i, WORLD, &requests[i]);
        else
            MPI_Irecv(in[i], ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
    }
}

/* Tags 10 to 25, and 100 to 139. Small sends share one request handle. */
static void completions(void)
{
    MPI_Request r[MANY];
    int index, count, flag = 0, indices[2];
    begin(10, 2, r);
    MPI_Wait(&r[1], MPI_STATUS_IGNORE);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
    begin(12, 2, r);
    for (int i = 0; i < 3; i++)
        MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);
    begin(14, 2, r);
    do
        MPI_Waitsome(2, r, &count, indices, MPI_STATUSES_IGNORE);
    while (count != MPI_UNDEFINED);
    begin(16, 2, r);
    for (int i = 0; i < 2; i += flag)
        MPI_Test(&r[i], &flag, MPI_STATUS_IGNORE);
    begin(18, 2, r);
    do
        MPI_Testany(2, r, &index, &flag, MPI_STATUS_IGNORE);
    while (!flag || index != MPI_UNDEFINED);
    begin(20, 2, r);
    do
        MPI_Testsome(2, r, &count, indices, MPI_STATUSES_IGNORE);
    while (count != MPI_UNDEFINED);
    begin(22, 2, r);
    do
        MPI_Testall(2, r, &flag, MPI_STATUSES_IGNORE);
    while (!flag);
    begin(24, 2, r);
    do
        MPI_Request_get_status(r[0], &flag, MPI_STATUS_IGNORE);
    while (!flag);
    MPI_Request copies[2] = {r[1], r[0]};
    MPI_Waitall(2, copies, MPI_STATUSES_IGNORE);
    begin(100, MANY, r);
    MPI_Waitall(MANY, r, MPI_STATUSES_IGNORE);
}

/* Tags 30 and 31, three times each. */
static void persistent(void)
{
    MPI_Request r[2];
    for (int i = 0; i < 2; i++) {
        if (rank == 0)
            MPI_Send_init(out, 30 + i, MPI_INT, 1, 30 + i, WORLD, &r[i]);
        else
            MPI_Recv_init(in[i], ROOM, MPI_INT, MPI_ANY_SOURCE, 30 + i, WORLD, &r[i]);
    }
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, r);
        MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
        MPI_Wait(&r[0], MPI_STATUS_IGNORE); /* inactive by now */
    }
    MPI_Request_free(&r[0]);
    MPI_Request_free(&r[1]);
}

static void probes(void)
{
    MPI_Message first, second;
    MPI_Request request;
    if (rank == 0) {
        for (int tag = 40; tag < 43; tag++)
            send(tag);
        return;
    }
    MPI_Probe(0, 40, WORLD, MPI_STATUS_IGNORE);
    receive(40);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first, MPI_STATUS_IGNORE);
    for (int flag = 0; !flag;)
        MPI_Improbe(0, MPI_ANY_TAG, WORLD, &flag, &second, MPI_STATUS_IGNORE);
    MPI_Imrecv(in[1], ROOM, MPI_INT, &second, &request);
    MPI_Mrecv(in[0], ROOM, MPI_INT, &first, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void cancelled_and_freed(void)
{
    MPI_Request request;
    if (rank == 1) {
        MPI_Irecv(in[0], ROOM, MPI_INT, 0, 50, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Isend(out, 50, MPI_INT, 1, 50, WORLD, &request);
        MPI_Request_free(&request);
    } else {
        receive(50);
    }
}

/* Tags 60 and 61 go both ways. */
static void exchanges(void)
{
    MPI_Status status;
    int count;
    MPI_Sendrecv(out, 60, MPI_INT, !rank, 60, in[0], ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    printf("rank %d got %d from %d\n", rank, count, status.MPI_SOURCE);
    MPI_Sendrecv_replace(in[0], 61, MPI_INT, !rank, 61, !rank, 61, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 5, MPI_INT, MPI_PROC_NULL, 62, NULL, 0, MPI_INT, MPI_PROC_NULL, 62, WORLD,
                 MPI_STATUS_IGNORE);
}

static void derived(void)
{
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Type_vector(35, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    if (rank == 0)
        MPI_Isend(out, 2, strided, 1, 70, WORLD, &request);
    else
        MPI_Irecv(in[0], 3, strided, 0, 70, WORLD, &request);
    MPI_Type_free(&strided);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Peers have other ranks here than in the world. */
static void other_communicators(void)
{
    MPI_Comm reversed, bridge;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed, \"odd\"");
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, !rank, 999, &bridge);
    MPI_Comm_set_name(bridge, "bridge");
    if (rank == 0) {
        MPI_Send(out, 71, MPI_INT, 0, 71, reversed);
        MPI_Send(out, 72, MPI_INT, 0, 72, bridge);
    } else {
        MPI_Recv(in[0], ROOM, MPI_INT, 1, 71, reversed, MPI_STATUS_IGNORE);
        MPI_Recv(in[0], ROOM, MPI_INT, MPI_ANY_SOURCE, 72, bridge, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&reversed);
    MPI_Comm_free(&bridge);
}

#ifdef MPI_SESSION_NULL /* MPI 4, or Open MPI 5, which has most of it */
/* Tag 80 twice, in partitions; 81 with a large count; 82 and 83 both ways. */
static void version_4(void)
{
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(out, 4, 20, MPI_INT, 1, 80, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(in[0], 2, 40, MPI_INT, 0, 80, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&request);
        if (rank == 0)
            MPI_Pready_range(0, 3, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);

#if MPI_VERSION >= 4
    if (rank == 0)
        MPI_Send_c(out, 81, MPI_INT, 1, 81, WORLD);
    else
        MPI_Recv_c(in[0], ROOM, MPI_INT, 0, 81, WORLD, MPI_STATUS_IGNORE);
    fputs("large counts\n", stdout);
#endif

    MPI_Isendrecv(out, 82, MPI_INT, !rank, 82, in[0], ROOM, MPI_INT, !rank, 82, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isendrecv(out, 83, MPI_INT, !rank, 83, in[0], ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                  WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
#endif

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    modes();
    completions();
    persistent();
    probes();
    cancelled_and_freed();
    exchanges();
    derived();
    other_communicators();
#ifdef MPI_SESSION_NULL
    version_4();
    fputs("MPI 4\n", stdout);
#endif
    return MPI_Finalize();
}
