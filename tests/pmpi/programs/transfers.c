/* One-sided transfers from rank 0 to rank 1, then MPI-IO. */
#include <mpi.h>
#include <stdio.h>

static int rank;
static int out[32], in[32];

static void one_sided(void)
{
    MPI_Comm reversed;
    MPI_Win win;
    MPI_Request request;
    int *memory;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(256, sizeof(int), MPI_INFO_NULL, reversed, &memory, &win);
    MPI_Win_fence(0, win);
    if (rank == 0) {
        MPI_Put(out, 2, MPI_INT, 0, 0, 2, MPI_INT, win);
        MPI_Get(in, 3, MPI_INT, 0, 4, 3, MPI_INT, win);
        MPI_Accumulate(out, 4, MPI_INT, 0, 8, 4, MPI_INT, MPI_SUM, win);
        MPI_Put(out, 2, MPI_INT, MPI_PROC_NULL, 0, 2, MPI_INT, win);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get_accumulate(out, 5, MPI_INT, in, 5, MPI_INT, 0, 0, 5, MPI_INT, MPI_SUM, win);
        MPI_Fetch_and_op(out, in + 8, MPI_INT, 0, 8, MPI_NO_OP, win);
        MPI_Compare_and_swap(out, out + 1, in + 9, MPI_INT, 0, 9, win);
        MPI_Rget(in + 16, 6, MPI_INT, 0, 16, 6, MPI_INT, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&reversed);
}

static void files(void)
{
    MPI_File file;
    MPI_Request request;
    if (MPI_File_open(MPI_COMM_WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != 0)
        fputs("no such file\n", stdout);
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 40L * rank, out, 10, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    if (rank == 0) {
        MPI_File_read(file, in, 3, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 60, in, 32, MPI_INT, MPI_STATUS_IGNORE); /* meets the end */
        MPI_File_iwrite_at(file, 80, out, 7, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    one_sided();
    files();
    return MPI_Finalize();
}
