/* Legal loops and conditions that compilers turn into loads of an element that MPI is to fill, on
 * two ranks. Only the two calls of sum_all() at the end are wrong. */
#include <mpi.h>
#include <stddef.h>

#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
#define WORK(name) __attribute__((noinline)) static void name(void)

enum {
    LENGTH = 192,
    FILLED = 2
};

_Alignas(64) int row[LENGTH], out[LENGTH], is_wanted[LENGTH];
static const int source[LENGTH];
static volatile int length = LENGTH, zero, sink;

WORK(sum_odd)
{
    int sum = 0;
    for (long i = 0, end = length / 2; i < end; i++)
        sum += row[2 * i + 1];
    sink = sum;
}

WORK(multiply_pairs)
{
    for (long i = 0, end = length / 3; i < end; i++)
        out[i] = row[3 * i] * row[3 * i + 1];
}

WORK(load_wanted)
{
    for (int i = 0; i < LENGTH; i++) {
        if (is_wanted[i])
            out[i] = row[i];
    }
}

WORK(store_wanted)
{
    for (int i = 0; i < LENGTH; i++) {
        if (is_wanted[i])
            row[i] = out[i];
    }
}

WORK(choose)
{
    int other = length;
    sink = zero ? row[FILLED] : other;
}

WORK(sum_all)
{
    int sum = 0;
    for (int i = 0, end = length; i < end; i++)
        sum += row[i];
    sink = sum;
}

static void beside_a_receive(void (*work)(void), int place, int count)
{
    MPI_Request request;
    MPI_Irecv(&row[place], count, MPI_INT, 0, 0, SELF, &request);
    work();
    MPI_Send(source, count, MPI_INT, 0, 0, SELF);
    MPI_Wait(&request, IGNORE);
}

static void beside_a_put(void (*work)(void), int place, int count)
{
    MPI_Win win;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(row, sizeof row, sizeof *row, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 0)
        work();
    else
        MPI_Put(source, count, MPI_INT, 0, place, count, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

int main(void)
{
    static void (*const works[])(void) = {sum_odd, multiply_pairs, load_wanted, store_wanted,
                                          choose};
    MPI_Init(NULL, NULL);
    is_wanted[FILLED - 1] = 1;
    for (size_t i = 0; i < sizeof works / sizeof *works; i++) {
        beside_a_receive(works[i], FILLED, 1);
        beside_a_put(works[i], FILLED, 1);
    }
    beside_a_receive(sum_all, 0, LENGTH);
    beside_a_put(sum_all, 0, LENGTH);
    MPI_Finalize();
}
