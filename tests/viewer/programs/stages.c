/* A time loop with coloured NVTX ranges, a mark, uneven work and a halo exchange. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

enum {
    STEPS = 8,
    CELLS = 256
};

static void push(const char *name, uint32_t colour)
{
    nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                        .colorType = NVTX_COLOR_ARGB,
                                        .color = colour,
                                        .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                        .message.ascii = name};
    nvtxRangePushEx(&attributes);
}

static void work(const char *name, uint32_t colour, int milliseconds)
{
    push(name, colour);
    usleep(1000 * milliseconds);
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    static double out[CELLS], in[CELLS];
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 0; step < STEPS; step++) {
        push("time step", 0xff44546a);
        work("assemble", 0xff76b900, 10 + 4 * rank);
        push("halo", 0xff7f6bd6);
        MPI_Sendrecv(out, CELLS, MPI_DOUBLE, (rank + 1) % ranks, step, in, CELLS, MPI_DOUBLE,
                     (rank + ranks - 1) % ranks, step, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        nvtxRangePop();
        work("solve", 0xff2b93b8, rank == 1 ? 24 : 12);
        nvtxMarkA("solved");
        MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        nvtxRangePop();
    }
    MPI_Finalize();
    return 0;
}
