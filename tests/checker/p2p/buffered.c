/* Buffered sends of rank 0 to rank 1, with room for one message. For three ranks. Rank 1 receives
 * early in the wrong scenarios and late in the legal ones, which must make no difference. */
#include "messages.h"

HELPER void attach(void)
{
    static char space[sizeof(int) + MPI_BSEND_OVERHEAD];
    MPI_Barrier(WORLD);
    MPI_Buffer_attach(space, sizeof space);
}

HELPER void bsend(void)
{
    if (rank == 0)
        MPI_Bsend(out, 1, MPI_INT, 1, 0, WORLD);
}

HELPER void receive(void)
{
    if (rank == 1)
        receive_int(0, 0);
}

HELPER void tell(int from, int to)
{
    if (rank == from)
        send_int(to, 1);
    if (rank == to)
        receive_int(from, 1);
}

HELPER void pause_on(int slow)
{
    usleep(rank == slow ? 50000 : 0);
}

#define BETWEEN_TWO_SENDS(...) \
    attach();                  \
    bsend();                   \
    __VA_ARGS__;               \
    bsend();                   \
    receive();                 \
    detach()

SCENARIO(received_but_not_told)
{
    BETWEEN_TWO_SENDS(receive(), pause_on(0));
}

SCENARIO(received_after_a_barrier)
{
    BETWEEN_TWO_SENDS(MPI_Barrier(WORLD), receive(), pause_on(0));
}

SCENARIO(received_late_after_a_barrier)
{
    BETWEEN_TWO_SENDS(MPI_Barrier(WORLD), pause_on(1), receive());
}

SCENARIO(told_before_the_receive)
{
    BETWEEN_TWO_SENDS(tell(1, 0), receive(), pause_on(0));
}

SCENARIO(told_by_another_rank)
{
    BETWEEN_TWO_SENDS(receive(), pause_on(2), tell(2, 0));
}

SCENARIO(legal_answer)
{
    BETWEEN_TWO_SENDS(pause_on(1), receive(), tell(1, 0));
}

SCENARIO(legal_answer_through_another_rank)
{
    BETWEEN_TWO_SENDS(pause_on(1), receive(), tell(1, 2), tell(2, 0));
}

SCENARIO(legal_barrier)
{
    BETWEEN_TWO_SENDS(pause_on(1), receive(), MPI_Barrier(WORLD));
}

SCENARIO(legal_nonblocking_barrier)
{
    MPI_Request request;
    BETWEEN_TWO_SENDS(receive(), MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, IGNORE));
}

SCENARIO(legal_disconnect)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    attach();
    if (rank == 0)
        MPI_Bsend(out, 1, MPI_INT, 1, 0, copy);
    if (rank == 1)
        MPI_Recv(in, 1, MPI_INT, 0, 0, copy, IGNORE);
    MPI_Comm_disconnect(&copy);
    bsend();
    receive();
    detach();
}

SCENARIO(legal_to_itself)
{
    attach();
    for (int i = 0; i < 3; i++) {
        MPI_Bsend(out, 1, MPI_INT, rank, 0, WORLD);
        receive_int(rank, 0);
    }
    detach();
}

/* Rank 2 learns of the receive in a way that carries no header, and tells rank 0. */

HELPER void send_synchronously(void)
{
    if (rank == 2)
        MPI_Ssend(out, 1, MPI_INT, 1, 2, WORLD);
    if (rank == 1)
        receive_int(2, 2);
}

SCENARIO(legal_synchronous_send)
{
    BETWEEN_TWO_SENDS(receive(), send_synchronously(), tell(2, 0));
}

HELPER void tell_by_a_probe(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1)
        MPI_Isend(out, 1, MPI_INT, 2, 2, WORLD, &request);
    if (rank == 2)
        MPI_Probe(1, 2, WORLD, IGNORE);
    tell(2, 0);
    if (rank == 2)
        receive_int(1, 2);
    MPI_Wait(&request, IGNORE);
}

SCENARIO(legal_probe)
{
    BETWEEN_TWO_SENDS(receive(), tell_by_a_probe());
}

HELPER void tell_by_shared_memory(_Atomic int *flag)
{
    if (rank == 1)
        *flag = 1;
    while (rank == 0 && !*flag)
        usleep(1000);
}

SCENARIO(legal_shared_memory)
{
    _Atomic int *flag = NULL;
    MPI_Aint bytes = rank == 0 ? sizeof *flag : 0;
    int unit = 1;
    MPI_Win win;
    MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, WORLD, &flag, &win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &flag);
    *flag = 0;
    BETWEEN_TWO_SENDS(receive(), tell_by_shared_memory(flag));
    MPI_Win_free(&win);
}
