/* On two ranks: persistent receives that MPI_Request_get_status finds complete, collective calls on
 * a file for which one rank is late, and calls enough to fill blocks. With "hang", rank 1 then
 * never comes to a barrier. With "pause", rank 0 leaves a collective write out of its trace. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    FORMS = 4,
    LATE_US = 300000,
    CALLS = 20000
};

static int is_complete(MPI_Request request, int form)
{
    int done = 0;
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
    int index = 0;
    MPI_Status status;
    if (form == 1)
        MPI_Request_get_status_all(1, &request, &done, &status);
    if (form == 2)
        MPI_Request_get_status_any(1, &request, &index, &done, MPI_STATUS_IGNORE);
    if (form == 3)
        MPI_Request_get_status_some(1, &request, &done, &index, MPI_STATUSES_IGNORE);
#else
    form = 0;
#endif
    if (form == 0)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    return done;
}

static void receive_persistently(void)
{
    char data[100];
    MPI_Request request;
    MPI_Recv_init(data, sizeof data, MPI_CHAR, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &request);
    for (int form = 0; form < FORMS; form++) {
        MPI_Start(&request);
        while (!is_complete(request, form))
            usleep(100);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
    }
    MPI_Request_free(&request);
}

int main(int argc, char **argv)
{
    int rank = 0;
    char data[100] = "";
    int hangs = argc > 1 && strcmp(argv[1], "hang") == 0;
    int pauses = argc > 1 && strcmp(argv[1], "pause") == 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        receive_persistently();
    for (int form = 0; rank == 1 && form < FORMS; form++)
        MPI_Send(data, 10 + form, MPI_CHAR, 0, 1, MPI_COMM_WORLD);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    if (pauses) {
        MPI_Pcontrol(rank != 0);
        MPI_File_write_at_all(file, 0, data, 0, MPI_CHAR, MPI_STATUS_IGNORE);
        MPI_Pcontrol(1);
    }
    if (rank == 0)
        usleep(LATE_US);
    MPI_File_write_ordered(file, data, sizeof data, MPI_CHAR, MPI_STATUS_IGNORE);
    if (rank == 1)
        usleep(LATE_US);
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
    MPI_File_sync(file);
    if (rank == 1)
        usleep(LATE_US);
    MPI_File_close(&file);

    for (int i = 0; i < CALLS; i++)
        MPI_Bcast(data, 0, MPI_CHAR, 0, MPI_COMM_SELF);
    if (hangs) {
        puts("at the end");
        fflush(stdout);
    }
    while (hangs && rank == 1)
        pause();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
