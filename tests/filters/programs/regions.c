/* Regions around MPI calls:
 *
 *   Main:run (never ended)
 *     Solver:solve (calls itself twice)
 *       MPI_Barrier
 *       Solver:write_mesh, with MPI_Comm_size
 *     Helper:log, with MPI_Comm_rank
 *     MPI_Comm_rank, one-sided and file operations */
#include <VT.h>
#include <mpi.h>

static int region(const char *class_name, const char *name)
{
    int class_handle;
    int handle;
    VT_classdef(class_name, &class_handle);
    VT_funcdef(name, class_handle, &handle);
    return handle;
}

static void solve(int depth)
{
    int size;
    VT_begin(region("Solver", "solve"));
    MPI_Barrier(MPI_COMM_WORLD);
    if (depth > 0) {
        solve(depth - 1);
    } else {
        VT_begin(region("Solver", "write_mesh"));
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        VT_end(region("Solver", "write_mesh"));
    }
    VT_end(region("Solver", "solve"));
}

static void transfer(int rank)
{
    int data[3] = {0};
    void *base;
    MPI_Win window;
    MPI_Win_allocate(sizeof data, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(data, 2 + rank, MPI_INT, 1 - rank, 0, 2 + rank, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * (MPI_Offset)sizeof data, data, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    VT_begin(region("Main", "run"));
    solve(2);
    VT_begin(region("Helper", "log"));
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    VT_end(region("Helper", "log"));
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    transfer(rank);
    MPI_Finalize();
    return 0;
}
