/* A target's own loads and stores beside narrow one-sided operations, on two ranks. Scenarios that
 * begin with ok_ are legal. */
#include "../core/scenario.h"

static MPI_Win win;
static volatile double sink;

#define IN_FENCES(type, unit, count, operation, access)                              \
    static _Alignas(64) volatile type memory[count];                                 \
    type value = 1;                                                                  \
    MPI_Win_create((void *)memory, sizeof memory, unit, MPI_INFO_NULL, WORLD, &win); \
    MPI_Win_fence(0, win);                                                           \
    operation;                                                                       \
    access;                                                                          \
    MPI_Win_fence(0, win);                                                           \
    sink = memory[0] + memory[(count)-1];                                            \
    MPI_Win_free(&win)

#define TO_ZERO(call) \
    if (rank == 1)    \
    call
#define PUT(datatype, place) MPI_Put(&value, 1, datatype, 1 - rank, place, 1, datatype, win)
#define ADD(datatype, place) \
    MPI_Accumulate(&value, 1, datatype, 1 - rank, place, 1, datatype, MPI_SUM, win)
#define GET(datatype, place) MPI_Get(&value, 1, datatype, 1 - rank, place, 1, datatype, win)

SCENARIO(put_of_a_float)
{
    IN_FENCES(float, 4, 3, TO_ZERO(PUT(MPI_FLOAT, 1)), sink = memory[1]);
}

SCENARIO(put_of_a_char)
{
    IN_FENCES(char, 1, 4, TO_ZERO(PUT(MPI_CHAR, 3)), sink = memory[3]);
}

SCENARIO(put_of_a_short_and_store)
{
    IN_FENCES(short, 2, 8, TO_ZERO(PUT(MPI_SHORT, 2)), memory[2] = 5);
}

SCENARIO(puts_far_inside)
{
    IN_FENCES(int, 4, 100, PUT(MPI_INT, 77), sink = memory[77]);
}

#define PUT_ROW(place, count) \
    int row[10] = {value};    \
    TO_ZERO(MPI_Put(row, count, MPI_INT, 0, place, count, MPI_INT, win))

SCENARIO(put_of_a_row)
{
    IN_FENCES(int, 4, 100, PUT_ROW(0, 10), sink = memory[5]);
}

SCENARIO(put_of_a_row_and_store)
{
    IN_FENCES(int, 4, 100, PUT_ROW(2, 2), memory[3] = 5);
}

SCENARIO(ok_beside_a_row)
{
    IN_FENCES(int, 4, 100, PUT_ROW(3, 2), memory[2] = memory[5]);
}

SCENARIO(sum_of_a_double)
{
    IN_FENCES(double, 1, 1, TO_ZERO(ADD(MPI_DOUBLE, 0)), sink = memory[0]);
}

SCENARIO(sum_of_an_int)
{
    IN_FENCES(int, 4, 2, TO_ZERO(ADD(MPI_INT, 1)), sink = memory[1]);
}

/* The line of a call would not do. */
static void store(volatile int *place)
{
    *place = 5; /* the store */
}

SCENARIO(get_and_store)
{
    IN_FENCES(int, 4, 2, TO_ZERO(GET(MPI_INT, 1)), store(&memory[1]));
}

SCENARIO(ok_neighbours_in_one_word)
{
    IN_FENCES(char, 1, 4, PUT(MPI_CHAR, 1), memory[0] = memory[2]);
}

SCENARIO(ok_neighbours_of_a_sum)
{
    IN_FENCES(int, 4, 3, ADD(MPI_INT, 1), memory[2] = memory[0]);
}

SCENARIO(ok_get_and_load)
{
    IN_FENCES(int, 4, 2, GET(MPI_INT, 1), sink = memory[1]);
}

#define UNDER_LOCKS(operation, access)                                         \
    static _Alignas(64) volatile int flag;                                     \
    int value = 1;                                                             \
    MPI_Win_create((void *)&flag, sizeof flag, 1, MPI_INFO_NULL, WORLD, &win); \
    MPI_Win_lock_all(0, win);                                                  \
    operation;                                                                 \
    MPI_Win_flush_all(win);                                                    \
    access;                                                                    \
    MPI_Win_unlock_all(win);                                                   \
    MPI_Win_free(&win)

static void make_progress(void)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

SCENARIO(put_under_a_lock)
{
    UNDER_LOCKS(TO_ZERO(PUT(MPI_INT, 0)), sink = flag);
}

SCENARIO(ok_poll_for_a_put)
{
    UNDER_LOCKS(PUT(MPI_INT, 0), while (flag != value) make_progress());
}

SCENARIO(ok_poll_for_a_sum)
{
    UNDER_LOCKS(ADD(MPI_INT, 0), while ((sink = flag) == 0) make_progress());
}
