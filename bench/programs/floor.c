/* The least that a tracer can do: read the cheapest clock before and after each call, and keep
 * both readings in memory. */
#include <mpi.h>
#include <stdint.h>
#include <time.h>

#define RING_SIZE 4096

static volatile uint64_t ring[RING_SIZE];
static unsigned readings;

static void stamp(void)
{
#ifdef __x86_64__
    uint64_t ticks = __builtin_ia32_rdtsc();
#else
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t ticks = (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
#endif
    ring[readings++ % RING_SIZE] = ticks;
}

static int stamped(int result)
{
    stamp();
    return result;
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    stamp();
    return stamped(PMPI_Send(buf, count, datatype, dest, tag, comm));
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    stamp();
    return stamped(PMPI_Recv(buf, count, datatype, source, tag, comm, status));
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    stamp();
    return stamped(PMPI_Isend(buf, count, datatype, dest, tag, comm, request));
}

int MPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    stamp();
    return stamped(PMPI_Irecv(buf, count, datatype, source, tag, comm, request));
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[])
{
    stamp();
    return stamped(PMPI_Waitall(count, requests, statuses));
}
