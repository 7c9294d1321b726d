/* What the point-to-point scenarios share. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include "../core/scenario.h"

#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

/* Never inlined, so that a stack shows the scenario that called it. */
#define HELPER static __attribute__((noinline, unused))

enum {
    MEBI_INTS = 1 << 18
};

/* In unions, since they serve for data of any type. */
static union {
    int values[2 * MEBI_INTS];
} outgoing = {{7}}, incoming;

#define out outgoing.values
#define in incoming.values

HELPER void send_int(int dest, int tag)
{
    MPI_Send(out, 1, MPI_INT, dest, tag, WORLD);
}

HELPER void receive_int(int source, int tag)
{
    MPI_Recv(in, 1, MPI_INT, source, tag, WORLD, IGNORE);
}

static inline MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

/* Every other int. */
HELPER MPI_Datatype make_column(int length)
{
    MPI_Datatype type;
    MPI_Type_vector(length, 1, 2, MPI_INT, &type);
    return committed(type);
}

/* Two ints and a `last` of four bytes. */
static inline MPI_Datatype make_record(MPI_Datatype last)
{
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, last},
                           &type);
    return committed(type);
}

HELPER void detach(void)
{
    void *space = NULL;
    int bytes = 0;
    MPI_Buffer_detach(&space, &bytes);
}

#endif
