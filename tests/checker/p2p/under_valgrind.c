/* What only Memcheck can see. */
#include "messages.h"

static volatile int sink;

HELPER void exchange_halves(int used)
{
    int *values = malloc(2 * sizeof *values);
    if (rank == 0) {
        values[0] = 1;
        MPI_Send(values, 2, MPI_INT, 1, 0, WORLD);
    } else {
        values[0] = values[1] = 0;
        MPI_Recv(values, 2, MPI_INT, 0, 0, WORLD, IGNORE);
        if (values[used] == 12345)
            fputs("unlikely\n", stdout);
    }
    free(values);
}

SCENARIO(uses_what_was_never_set)
{
    exchange_halves(1);
}

SCENARIO(uses_what_was_set)
{
    exchange_halves(0);
}

HELPER void read_while_receiving(int index)
{
    MPI_Request request;
    MPI_Datatype column = make_column(2);
    if (rank == 0) {
        MPI_Isend(out, 2, MPI_INT, 1, 0, WORLD, &request);
        sink = out[0];
    } else {
        MPI_Irecv(in, 1, column, 0, 0, WORLD, &request);
        sink = in[index];
    }
    MPI_Wait(&request, IGNORE);
    sink = in[2];
    MPI_Type_free(&column);
}

SCENARIO(reads_too_early)
{
    read_while_receiving(2);
}

SCENARIO(reads_a_gap)
{
    read_while_receiving(1);
}
