/* Jacobi relaxation of a ring of cells, with a part of it on each rank's GPU. The edges go through
 * the host while a second stream relaxes the interior, so any MPI will do.
 *
 *   nvcc -ccbin mpicxx -o jacobi jacobi.cu
 *   mpirun -n 2 veritrace record --cuda ./jacobi [STEPS]
 */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <stdio.h>
#include <stdlib.h>
#include <utility>

constexpr int cells = 1 << 22; /* between two ghost cells */
constexpr int block_size = 256;

static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "jacobi: %s\n", cudaGetErrorString(error));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

__global__ void relax_interior(const double *from, double *to)
{
    int i = 2 + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < cells)
        to[i] = (from[i - 1] + from[i] + from[i + 1]) / 3;
}

__global__ void relax_edges(const double *from, double *to)
{
    int i = threadIdx.x == 0 ? 1 : cells;
    to[i] = (from[i - 1] + from[i] + from[i + 1]) / 3;
}

static void copy_cell(double *to, const double *from, cudaStream_t stream)
{
    check(cudaMemcpyAsync(to, from, sizeof *to, cudaMemcpyDefault, stream));
}

/* `host` has room for two cells to send and two to receive. */
static void exchange(double *field, double *host, cudaStream_t stream, int rank, int ranks)
{
    int left = (rank + ranks - 1) % ranks;
    int right = (rank + 1) % ranks;
    nvtxRangePushA("exchange");
    copy_cell(&host[0], &field[1], stream);
    copy_cell(&host[1], &field[cells], stream);
    check(cudaStreamSynchronize(stream));
    MPI_Sendrecv(&host[0], 1, MPI_DOUBLE, left, 0, &host[3], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&host[1], 1, MPI_DOUBLE, right, 1, &host[2], 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    copy_cell(&field[0], &host[2], stream);
    copy_cell(&field[cells + 1], &host[3], stream);
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    int devices;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    check(cudaGetDeviceCount(&devices));
    check(cudaSetDevice(rank % devices));

    cudaStream_t interior;
    cudaStream_t edges;
    check(cudaStreamCreate(&interior));
    check(cudaStreamCreate(&edges));
    nvtxNameCudaStreamA(interior, "interior");
    nvtxNameCudaStreamA(edges, "edges");

    const size_t size = (cells + 2) * sizeof(double);
    double *field;
    double *next;
    double *host;
    check(cudaMalloc(&field, size));
    check(cudaMalloc(&next, size));
    check(cudaMallocHost(&host, 4 * sizeof *host));
    check(cudaMemsetAsync(field, 0, size, edges));
    host[0] = rank + 1;
    copy_cell(&field[1], &host[0], edges);
    check(cudaDeviceSynchronize());

    for (long step = argc > 1 ? strtol(argv[1], NULL, 10) : 100; step > 0; step--) {
        nvtxRangePushA("step");
        relax_interior<<<cells / block_size, block_size, 0, interior>>>(field, next);
        exchange(field, host, edges, rank, ranks);
        relax_edges<<<1, 2, 0, edges>>>(field, next);
        check(cudaGetLastError());
        check(cudaDeviceSynchronize());
        std::swap(field, next);
        nvtxRangePop();
    }

    copy_cell(&host[0], &field[1], edges);
    check(cudaStreamSynchronize(edges));
    printf("rank %d: first cell %.6f\n", rank, host[0]);
    MPI_Finalize();
    return 0;
}
