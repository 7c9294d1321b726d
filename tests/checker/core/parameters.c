/* Calls with invalid arguments, error handlers, and the legal calls next to them. */
#include "scenario.h"

static int data[8];

#define REFUSED(call, class) EXPECT(class_of(call) == (class))

SCENARIO(destination)
{
    REFUSED(MPI_Send(data, 4, MPI_INT, 9, 0, WORLD), MPI_ERR_RANK); /* to rank 9 */
}

SCENARIO(source)
{
    MPI_Request request;
    REFUSED(MPI_Irecv(data, 1, MPI_INT, -7, 0, WORLD, &request), MPI_ERR_RANK);
    EXPECT(request == MPI_REQUEST_NULL);
}

SCENARIO(count)
{
    REFUSED(MPI_Recv(data, -1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_COUNT);
}

SCENARIO(tag)
{
    REFUSED(MPI_Send(data, 1, MPI_INT, 0, -9, WORLD), MPI_ERR_TAG);
}

SCENARIO(wildcard_tag)
{
    REFUSED(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
}

SCENARIO(null_buffer)
{
    REFUSED(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
}

SCENARIO(null_type)
{
    REFUSED(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
}

SCENARIO(null_comm)
{
    REFUSED(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
}

SCENARIO(null_result)
{
    REFUSED(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
}

SCENARIO(uncommitted_type)
{
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    REFUSED(MPI_Send(data, 1, pair, 0, 0, WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&pair);
}

SCENARIO(freed_type)
{
    MPI_Datatype pair, stale;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    stale = pair;
    MPI_Type_free(&pair);
    REFUSED(MPI_Send(data, 1, stale, 0, 0, WORLD), MPI_ERR_TYPE);
}

SCENARIO(freed_comm)
{
    MPI_Comm copy, stale;
    MPI_Comm_dup(WORLD, &copy);
    stale = copy;
    MPI_Comm_free(&copy);
    REFUSED(MPI_Barrier(stale), MPI_ERR_COMM);
}

SCENARIO(freeing_the_world)
{
    MPI_Comm world = WORLD;
    REFUSED(MPI_Comm_free(&world), MPI_ERR_COMM);
}

SCENARIO(local_reduction)
{
    REFUSED(MPI_Reduce_local(data, data + 4, 1, MPI_INT, MPI_MAXLOC), MPI_ERR_OP);
}

SCENARIO(no_grid)
{
    REFUSED(MPI_Cart_get(WORLD, 1, &data[0], &data[1], &data[2]), MPI_ERR_TOPOLOGY);
}

SCENARIO(negative_extents)
{
    REFUSED(MPI_Cart_map(WORLD, 2, (int[]){-1, -1}, (int[]){0, 0}, data), MPI_ERR_DIMS);
}

SCENARIO(large_grid)
{
    REFUSED(MPI_Cart_map(WORLD, 2, (int[]){3, 2}, (int[]){0, 0}, data), MPI_ERR_ARG);
}

SCENARIO(found_by_mpi)
{
    int dims[] = {5, 0};
    EXPECT(MPI_Dims_create(12, 2, dims) != MPI_SUCCESS);
}

/* The rest is legal. */

SCENARIO(ignored_arguments)
{
    MPI_Sendrecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, NULL, 0, MPI_INT, MPI_PROC_NULL, MPI_ANY_TAG,
                 WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_INT, rank, 32767, NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 WORLD, MPI_STATUS_IGNORE);
    MPI_Request none = MPI_REQUEST_NULL;
    MPI_Wait(&none, MPI_STATUS_IGNORE);
}

SCENARIO(grid)
{
    MPI_Comm line = make_line(1);
    MPI_Comm copy;
    MPI_Comm_dup(line, &copy);
    MPI_Cart_get(copy, 1, &data[0], &data[1], &data[2]);
    EXPECT(data[0] == size);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&line);
}

SCENARIO(reused_handles)
{
    for (int i = 0; i < 3; i++) {
        MPI_Comm copy;
        MPI_Group groups[2];
        MPI_Comm_dup(WORLD, &copy);
        MPI_Comm_group(copy, &groups[0]);
        MPI_Comm_group(copy, &groups[1]);
        MPI_Group_free(&groups[0]);
        MPI_Group_size(groups[1], &data[0]);
        MPI_Group_free(&groups[1]);
        MPI_Comm_free(&copy);
    }
}

SCENARIO(missing_file)
{
    MPI_File file;
    REFUSED(MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
            MPI_ERR_NO_SUCH_FILE);
}

static int handled;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    handled += class_of(*code) == MPI_ERR_RANK;
}

SCENARIO(own_handlers)
{
    MPI_Errhandler before, own;
    MPI_Comm_get_errhandler(WORLD, &before);
    EXPECT(before == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    REFUSED(MPI_Send(data, 1, MPI_INT, 9, 0, WORLD), MPI_ERR_RANK);
    MPI_Comm_create_errhandler(note_error, &own);
    MPI_Comm_set_errhandler(WORLD, own);
    REFUSED(MPI_Send(data, 1, MPI_INT, 9, 0, WORLD), MPI_ERR_RANK);
    EXPECT(handled == 1);
    MPI_Comm_set_errhandler(WORLD, before);
    MPI_Errhandler_free(&before);
    MPI_Errhandler_free(&own);
}
