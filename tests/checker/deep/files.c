/* MPI-IO on two ranks. Scenarios that begin with ok_ are legal. */
#include "../core/scenario.h"

#define NEW (MPI_MODE_CREATE | MPI_MODE_RDWR)

static MPI_File file;
static int values[4];

#define ON_FILE(name, mode)                                              \
    static inline __attribute__((always_inline)) void name##_body(void); \
    SCENARIO(name)                                                       \
    {                                                                    \
        values[0] = values[1] = rank;                                    \
        fclose(fopen("data", "a"));                                      \
        if (MPI_File_open(WORLD, "data", mode, MPI_INFO_NULL, &file))    \
            return;                                                      \
        name##_body();                                                   \
        MPI_File_close(&file);                                           \
    }                                                                    \
    static inline void name##_body(void)

#define WRITE_AT(offset) MPI_File_write_at(file, offset, values, 2, MPI_INT, MPI_STATUS_IGNORE)

static void view(MPI_Offset start, MPI_Datatype etype, int second)
{
    MPI_Datatype pair, tile;
    MPI_Type_create_indexed_block(2, 1, (int[]){1, second}, etype, &pair);
    MPI_Type_create_resized(pair, 0, 32, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, start, etype, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
    MPI_Type_free(&pair);
}

ON_FILE(modes_differ, rank ? MPI_MODE_RDWR : MPI_MODE_WRONLY)
{
}
ON_FILE(created_read_only, MPI_MODE_RDONLY | MPI_MODE_CREATE)
{
}
ON_FILE(written_read_only, MPI_MODE_RDONLY)
{
    if (rank == 0)
        WRITE_AT(0);
}
ON_FILE(sizes_differ, NEW)
{
    MPI_File_set_size(file, rank);
}
ON_FILE(decreasing_view, NEW)
{
    view(0, MPI_INT, 0);
}

ON_FILE(not_the_etype, NEW)
{
    view(0, MPI_FLOAT, 3);
    if (rank == 0)
        WRITE_AT(0);
}

ON_FILE(read_and_write, NEW)
{
    if (rank == 0)
        MPI_File_write_all(file, values, 1, MPI_INT, MPI_STATUS_IGNORE);
    else
        MPI_File_read_all(file, values, 1, MPI_INT, MPI_STATUS_IGNORE);
}

ON_FILE(end_alone, NEW)
{
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    if (rank == 0)
        MPI_File_write_all_end(file, values, MPI_STATUS_IGNORE);
}

ON_FILE(overlapping_writes, NEW)
{
    WRITE_AT(4L * rank);
}

ON_FILE(overlapping_views, NEW)
{
    view(8L * rank, MPI_INT, 3);
    MPI_File_write_all(file, values, 4, MPI_INT, MPI_STATUS_IGNORE);
}

ON_FILE(sync_and_barrier, NEW)
{
    rank ? MPI_File_sync(file) : MPI_Barrier(WORLD);
}

ON_FILE(begun_by_one, NEW)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_File_iwrite_all(file, values, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

ON_FILE(begun_at_different_times, NEW)
{
    MPI_Request request;
    if (rank == 0)
        MPI_File_iwrite_at_all(file, 0, values, 1, MPI_INT, &request);
    MPI_File_set_info(file, MPI_INFO_NULL);
    if (rank != 0)
        MPI_File_iwrite_at_all(file, 4L * rank, values, 1, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* To begin waits for nobody. */
ON_FILE(ok_begun_in_turn, NEW)
{
    MPI_Request requests[2];
    int back = 0;
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at_all(file, 4L * rank, &rank, 1, MPI_INT, &requests[0]);
    if (rank + 1 < size)
        MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_File_iread_at_all(file, 4L * rank, &back, 1, MPI_INT, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(back == rank);
}

/* The write needs both ranks to go on with it, and the message comes only afterwards. */
ON_FILE(ok_awaited_behind_a_message, NEW)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    view(4L * rank, MPI_INT, 3);
    MPI_File_iwrite_all(file, values, 2, MPI_INT, &requests[1]);
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 7, WORLD, &requests[0]);
        MPI_Waitall(2, requests, statuses);
        int count = 0;
        MPI_Get_count(&statuses[1], MPI_INT, &count);
        EXPECT(statuses[0].MPI_TAG == 7 && count == 2 && requests[1] == MPI_REQUEST_NULL);
    } else {
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_INT, 0, 7, WORLD);
    }
}

/* MPICH can complete them only one after the other. */
ON_FILE(ok_several_writes_awaited_together, NEW)
{
    MPI_Request requests[8];
    view(4L * rank, MPI_INT, 3);
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 8; i++)
            MPI_File_iwrite_all(file, values, 4, MPI_INT, &requests[i]);
        MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
    }
}

ON_FILE(ok_interleaved_views, NEW)
{
    view(4L * rank, MPI_INT, 3);
    MPI_File_write_all(file, values, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_all_begin(file, values, 3, MPI_INT);
    MPI_File_write_all_end(file, values, MPI_STATUS_IGNORE);
    MPI_File_write(file, values, 3, MPI_INT, MPI_STATUS_IGNORE);
}

ON_FILE(ok_in_turn, NEW)
{
    for (int turn = 0; turn < size; turn++) {
        if (turn == rank)
            WRITE_AT(0);
        MPI_File_sync(file);
        MPI_Barrier(WORLD);
        MPI_File_sync(file);
    }
}

ON_FILE(ok_atomic, NEW)
{
    MPI_File_set_atomicity(file, 1);
    WRITE_AT(4L * rank);
}
