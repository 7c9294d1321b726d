/* Preloaded before libVT, this damages one number of any program just before MPI is given it.
 * PLANT is "RANK TURN BIT": in that rank's TURN-th call that gives doubles, flip that bit, or with
 * -1 plant a NaN. It prints where that was, and at the end how many turns each rank had. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum {
    MOST = 1 << 14,
    DEEPEST = 128
};

static long turns;
static struct {
    uintptr_t key;
    long calls;
} paths[MOST];
static struct {
    MPI_Request request;
    const void *buffer;
    int count;
} sends[MOST];
static int send_count;

static long count_call(void)
{
    void *frames[DEEPEST];
    uintptr_t key = 1;
    for (int i = backtrace(frames, DEEPEST); i-- > 0;)
        key = key * 1000003 + (uintptr_t)frames[i];
    size_t slot = key % MOST;
    while (paths[slot].key != 0 && paths[slot].key != key)
        slot = (slot + 1) % MOST;
    paths[slot].key = key;
    return ++paths[slot].calls;
}

static void plant(const char *function, const void *buffer, int count)
{
    long call = count_call();
    char *text = getenv("PLANT");
    if (text == NULL)
        return;
    long victim = strtol(text, &text, 10), turn = strtol(text, &text, 10),
         bit = strtol(text, NULL, 10);
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (count == 0 || turns++ != turn || rank != victim)
        return;
    double *number = (double *)buffer + turn % count;
    uint64_t bits;
    memcpy(&bits, number, sizeof bits);
    bits ^= (uint64_t)1 << (bit & 63);
    memcpy(number, &bits, sizeof bits);
    *number = bit < 0 ? NAN : *number;
    dprintf(2, "planted %s %ld %ld\n", function, call, turn % count);
}

static int doubles(int count, MPI_Datatype type)
{
    return type == MPI_DOUBLE ? count : 0;
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    plant("MPI_Send", buf, dest == MPI_PROC_NULL ? 0 : doubles(count, datatype));
    return NEXT(MPI_Send)(buf, count, datatype, dest, tag, comm);
}

int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    plant("MPI_Isend", buf, dest == MPI_PROC_NULL ? 0 : doubles(count, datatype));
    return NEXT(MPI_Isend)(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm)
{
    plant("MPI_Allreduce", sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf, doubles(count, datatype));
    return NEXT(MPI_Allreduce)(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Send_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                  MPI_Comm comm, MPI_Request *request)
{
    int code = NEXT(MPI_Send_init)(buf, count, datatype, dest, tag, comm, request);
    sends[send_count].request = *request;
    sends[send_count].buffer = buf;
    sends[send_count++].count = doubles(count, datatype);
    return code;
}

int MPI_Request_free(MPI_Request *request)
{
    for (int i = 0; i < send_count; i++) {
        if (sends[i].request == *request)
            sends[i] = sends[--send_count];
    }
    return NEXT(MPI_Request_free)(request);
}

int MPI_Startall(int count, MPI_Request array_of_requests[])
{
    int found = 0;
    while (found < send_count && (count == 0 || sends[found].request != array_of_requests[0]))
        found++;
    plant("MPI_Startall", sends[found].buffer, found < send_count ? sends[found].count : 0);
    return NEXT(MPI_Startall)(count, array_of_requests);
}

int MPI_Finalize(void)
{
    dprintf(2, "turns %ld\n", turns);
    return NEXT(MPI_Finalize)();
}
