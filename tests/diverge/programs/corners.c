/* Unusual but harmless calls, on two ranks. The argument fills what MPI must not look at. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COUNT = 8
};

static int rank, filling;
static double in[COUNT], out[COUNT] = {1, 2, 3, 4, 5, 6, 7, 8};

static void absolute_addresses(void)
{
    MPI_Aint address;
    MPI_Datatype type;
    memcpy(in, out, sizeof in);
    MPI_Get_address(in, &address);
    MPI_Type_create_hindexed(1, (int[]){COUNT}, &address, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
}

static void returned_errors(void)
{
    MPI_Comm comm;
    MPI_Datatype uncommitted;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Type_vector(2, 1, 2, MPI_DOUBLE, &uncommitted);
    int failures = MPI_Send(out, 1, uncommitted, 0, 0, comm) != MPI_SUCCESS;
    failures += MPI_Send(NULL, 1, MPI_DOUBLE, 0, 0, comm) != MPI_SUCCESS;
    failures += MPI_Bcast(MPI_IN_PLACE, 1, MPI_DOUBLE, 2, comm) != MPI_SUCCESS;
    failures += MPI_Send(MPI_IN_PLACE, 1, MPI_DOUBLE, 0, -5, comm) != MPI_SUCCESS;
    printf("failures %d\n", failures);
    MPI_Type_free(&uncommitted);
    MPI_Comm_free(&comm);
}

static void absent_neighbours(void)
{
#ifdef MPICH /* Open MPI refuses them in a graph */
    MPI_Comm comm;
    int peers[2] = {MPI_PROC_NULL, 1 - rank}, weights[2] = {1, 1};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, peers, weights, 2, peers, weights,
                                   MPI_INFO_NULL, 0, &comm);
    double given[2] = {filling, 1};
    memset(in, filling, sizeof in);
    MPI_Neighbor_alltoall(given, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, comm);
    MPI_Comm_free(&comm);
#endif
}

static void unfinished_receives(void)
{
    MPI_Request request;
    MPI_Message message;
    memset(in, filling, sizeof in);
    MPI_Irecv(in, COUNT, MPI_DOUBLE, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Isend(out, 2, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Mprobe(1 - rank, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, COUNT, MPI_DOUBLE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void short_reads(void)
{
    MPI_File file;
    MPI_Request request;
    MPI_File_open(MPI_COMM_SELF, rank ? "one" : "zero",
                  MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 0, out, 2, MPI_DOUBLE, MPI_STATUS_IGNORE);
    memset(in, filling, sizeof in);
    MPI_File_read_at(file, 0, in, COUNT, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 0, in, 2, MPI_DOUBLE, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    filling = (int)strtol(argv[1], NULL, 10);
    absolute_addresses();
    absent_neighbours();
    unfinished_receives();
    short_reads();
    returned_errors();
    return MPI_Finalize();
}
