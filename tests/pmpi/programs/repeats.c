/* One rank sends to itself from one place, in runs of calls that differ in a single thing. Each
 * run prints what the trace must say of it. */
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>

enum {
    RUN = 5,
    MOST_INTS = 64
};

struct message {
    __typeof__(&MPI_Isend) start;
    MPI_Comm comm;
    MPI_Datatype type;
    int count, peer, tag;
};

static __attribute__((noinline)) void repeat(struct message message)
{
    static int out[MOST_INTS], in[MOST_INTS];
    for (volatile int i = 0; i < RUN; i++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, message.count, message.type, message.peer, message.tag, message.comm,
                  &requests[0]);
        message.start(out, message.count, message.type, message.peer, message.tag, message.comm,
                      &requests[1]);
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow `start`. */
        MPI_Waitall(2, requests, statuses);
    }
    char name[MPI_MAX_OBJECT_NAME];
    int size;
    MPI_Comm_get_name(message.comm, name, &size);
    MPI_Type_size(message.type, &size);
    if (message.peer != MPI_PROC_NULL)
        printf("%s %d %d\n", name, message.tag, message.count * size);
}

static jmp_buf way_out;

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void escape(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(way_out, 1);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm world;
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_set_name(world, "world");
    struct message message = {MPI_Isend, world, MPI_INT, 1, 0, 0};
    repeat(message);
    message.start = MPI_Issend;
    repeat(message);
    message.peer = MPI_PROC_NULL;
    repeat(message);
    message.peer = 0;
    message.type = MPI_SHORT;
    repeat(message);
    for (message.count = 0; message.count < 3; message.count++)
        repeat(message);
    for (int ints = 1; ints < 5; ints++) { /* MPI gives out the freed handle again */
        MPI_Type_contiguous(ints, MPI_INT, &message.type);
        MPI_Type_commit(&message.type);
        repeat(message);
        MPI_Type_free(&message.type);
    }
    message.type = MPI_INT;
    for (char name[] = "a"; name[0] < 'e'; name[0]++) {
        MPI_Comm_dup(world, &message.comm);
        MPI_Comm_set_name(message.comm, name);
        repeat(message);
        MPI_Comm_free(&message.comm);
    }
    message.comm = world;
    for (int i = 0; i < 2000; i++) { /* more shapes than one byte can number */
        message.tag = i % 300;
        repeat(message);
    }

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(escape, &handler);
    MPI_Comm_set_errhandler(world, handler);
    for (volatile int i = 0; i < RUN; i++)
        if (setjmp(way_out) == 0)
            MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, -5, world);
    MPI_Barrier(world);
    return MPI_Finalize();
}
