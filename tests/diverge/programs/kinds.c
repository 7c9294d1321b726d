/* Passes data in every way, on two ranks. The first argument fills gaps and padding, and the second
 * is added to one number that rank 1 gives in each routine. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATE __attribute__((noinline))

enum {
    COUNT = 5000
};

static int rank, filling;
static double change, in[2 * COUNT], out[2 * COUNT];

/* Numbers at every `stride`, and the filling between and behind them. */
static void prepare(int count, int stride)
{
    memset(in, filling, sizeof in);
    memset(out, filling, sizeof out);
    for (int i = 0; i < count; i++)
        out[(size_t)i * stride] = i + (i == count - 1 && rank == 1 ? change : 0);
}

static SEPARATE void strided(void)
{
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_vector(COUNT, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    prepare(COUNT, 2);
    MPI_Irecv(in, 1, type, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Send(out, 1, type, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static SEPARATE void padded(void)
{
    struct cell {
        char kind;
        double value;
    } cells[3];
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct cell, value)},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    memset(cells, filling, sizeof cells);
    for (int i = 0; i < 3; i++) {
        cells[i].kind = 'a';
        cells[i].value = i + change;
    }
    MPI_Bcast(cells, 3, type, 1, MPI_COMM_WORLD);
    MPI_Type_free(&type);
}

static SEPARATE void long_doubles(void)
{
    long double value;
    memset(&value, filling, sizeof value);
    *(volatile long double *)&value = 1 + change;
    MPI_Bcast(&value, 1, MPI_LONG_DOUBLE, 1, MPI_COMM_WORLD);
}

static SEPARATE void short_message(void)
{
    prepare(10, 1);
    MPI_Sendrecv(out, 10, MPI_DOUBLE, 1 - rank, 0, in, COUNT, MPI_DOUBLE, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static SEPARATE void persistent(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(in, COUNT, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, 10, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    prepare(10, 1);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static SEPARATE void gathered(void)
{
    prepare(10, 1);
    MPI_Gatherv(out, 10, MPI_DOUBLE, in, (int[]){10, 10}, (int[]){100, 0}, MPI_DOUBLE, 0,
                MPI_COMM_WORLD);
}

static SEPARATE void in_place(void)
{
    MPI_Request request;
    prepare(10, 1);
    MPI_Iallreduce(MPI_IN_PLACE, out, 10, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static SEPARATE void one_sided(void)
{
    MPI_Win window;
    double *memory;
    MPI_Win_allocate(10 * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                     &window);
    prepare(10, 1);
    MPI_Win_fence(0, window);
    MPI_Put(out, 10, MPI_DOUBLE, 1 - rank, 0, 10, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    MPI_Get(in, 10, MPI_DOUBLE, 1 - rank, 0, 10, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static SEPARATE void written(void)
{
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, rank ? "one" : "zero",
                  MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    prepare(10, 1);
    MPI_File_write_at(file, 0, out, 10, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, in, 10, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* Neither looking at these numbers nor adding them up may trap, or set a flag. */
static SEPARATE void dangerous(void)
{
    double values[64] = {__builtin_nans(""), INFINITY, -INFINITY, 1e308, 1e308, 1e-310, 0.1};
    MPI_Bcast(values, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW);
    MPI_Bcast(values, 64, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    printf("flags %d\n", fetestexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW));
    fedisableexcept(FE_ALL_EXCEPT);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    filling = (int)strtol(argv[1], NULL, 10);
    change = strtod(argv[2], NULL);
    strided();
    padded();
    long_doubles();
    short_message();
    persistent();
    gathered();
    in_place();
    one_sided();
    written();
    dangerous();
    return MPI_Finalize();
}
