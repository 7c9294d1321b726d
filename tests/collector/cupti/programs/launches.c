/* Plays a CUDA program. Usage: launches [streams|killed|early|polls|hang HOW] */
#include "stand_in.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

/* These are recorded also by a build without NVTX. */
int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);

enum {
    UNIT = 200000, /* nanoseconds */
    STREAMS = 300
};

static uint64_t origin;

static uint64_t at(int units)
{
    return origin + (uint64_t)units * UNIT;
}

static void wait_until(int units)
{
    while (stand_in_clock() <= at(units))
        usleep(100);
}

static void run_kernel(const char *name, uint32_t launch, uint32_t stream, int start, int end)
{
    struct cupti_kernel kernel = {CUPTI_KERNEL,      .start = at(start),  .end = at(end),
                                  .device = 1,       .context = 1,        .stream = stream,
                                  .grid = {4, 2, 1}, .block = {32, 2, 2}, .correlation = launch,
                                  .name = name};
    stand_in_add(&kernel, sizeof kernel);
}

static void run_at(const char *name, uint32_t stream, uint64_t start, uint64_t end)
{
    stand_in_add(&(struct cupti_kernel){CUPTI_KERNEL, .start = start, .end = end, .device = 1,
                                        .stream = stream, .name = name},
                 sizeof(struct cupti_kernel));
}

static struct cupti_transfer transfer(uint32_t kind, uint8_t direction, uint32_t launch, int start,
                                      int end)
{
    return (struct cupti_transfer){kind,
                                   direction,
                                   .bytes = UINT64_C(1) << 33,
                                   .start = at(start),
                                   .end = at(end),
                                   .device = 1,
                                   .context = 1,
                                   .stream = 7,
                                   .correlation = launch};
}

static void *launch_elsewhere(void *launch)
{
    *(uint32_t *)launch = stand_in_call(NULL, "cuLaunchKernel");
    return NULL;
}

static void give_names(void)
{
#ifdef WITH_NVTX /* The headers that have these calls need CUDA's. */
    nvtxInitialize(NULL);
    NVTX_VERSIONED_IDENTIFIER(nvtxGlobals)
        .nvtxNameCudaStreamA_impl_fnptr((void *)&(uint32_t){7}, "compute");
    NVTX_VERSIONED_IDENTIFIER(nvtxGlobals).nvtxNameCuDeviceW_impl_fnptr(1, L"big");
#endif
}

/* All work runs after the ranges that launched it have ended. */
static void launch_in_ranges(void)
{
    uint64_t started = roctxRangeStartA("started");
    roctxRangePushA("step");
    stand_in_call("__cudaPushCallConfiguration", NULL);
    stand_in_call("cudaMalloc", "cuPointerGetAttribute");
    uint32_t copy = stand_in_call("cudaMemcpyAsync", "cuMemcpyAsync");
    roctxRangePushA("solve");
    uint32_t kernel = stand_in_call("cudaLaunchKernel", "cuLaunchKernel");
    uint32_t graph = stand_in_call("cudaGraphLaunch", NULL);
    uint32_t foreign;
    pthread_t thread;
    pthread_create(&thread, NULL, launch_elsewhere, &foreign);
    pthread_join(thread, NULL);
    roctxRangePop();
    roctxRangePop();
    uint32_t fill = stand_in_call("cudaMemsetAsync", NULL);
    roctxRangeStop(started);
    uint32_t peer = stand_in_call("cudaMemcpyPeerAsync", NULL);
    stand_in_call(NULL, "cuPointerGetAttribute");
    MPI_Pcontrol(0);
    uint32_t paused = stand_in_call("cudaLaunchKernel", NULL);
    MPI_Pcontrol(1);

    roctxRangePushA("wait");
    origin = stand_in_clock();
    struct cupti_transfer record = transfer(CUPTI_COPY, CUPTI_HOST_TO_DEVICE, copy, 1, 2);
    stand_in_add(&record, sizeof record);
    run_kernel("_Z4axpyIdEvPT_", kernel, 7, 2, 6);
    run_kernel("node", graph, 8, 3, 6);
    run_kernel("node", graph, 8, 5, 8);
    run_kernel("foreign", foreign, 9, 1, 3);
    record = transfer(CUPTI_MEMSET, 0, fill, 9, 10);
    stand_in_add(&record, sizeof record);
    struct cupti_peer_copy between = {transfer(CUPTI_PEER_COPY, CUPTI_PEER_TO_PEER, 0, 10, 12),
                                      .correlation = peer};
    stand_in_add(&between, sizeof between);
    run_kernel("paused", paused, 7, 12, 13);
    wait_until(13);
    roctxRangePop();

    stand_in_call("cudaDeviceReset", NULL);
    give_names();
    stand_in_drop(5);
    run_at("running", 7, at(13), STAND_IN_NEVER);
}

static void launch_in_many_streams(void)
{
    origin = stand_in_clock();
    for (int i = 0; i < STREAMS; i++)
        run_kernel("short", stand_in_call("cudaLaunchKernel", NULL), (uint32_t)i, i, i + 1);
    wait_until(STREAMS);
}

/* Nothing here asks for a flush. That of the second kernel shows that the first is written. */
static void launch_and_die(void)
{
    for (int i = 0; i < 2; i++) {
        origin = stand_in_clock();
        run_kernel(i == 0 ? "early" : "late", stand_in_call("cudaLaunchKernel", NULL), 7, 0, 1);
        while (stand_in_queued())
            usleep(10000);
    }
    raise(SIGKILL);
}

static void launch_one(const char *name)
{
    uint32_t launch = stand_in_call("__cudaLaunchKernel", "cuLaunchKernel");
    origin = stand_in_clock();
    run_kernel(name, launch, 7, 1, 11);
    wait_until(12);
}

/* Two kernels have the times of another clock, and one outlasts some flushes. */
static void launch_at_odd_times(void)
{
    launch_one("after");
    run_at("past", 7, 1000, 2000);
    run_at("future", 7, 2 * origin, 2 * origin + UNIT);
    run_at("backwards", 7, at(1), at(0));
    run_kernel("long", 0, 8, 0, 3500);
    wait_until(3500);
}

/* Nothing here asks for a flush. Two rounds of them show that the first has been written. */
static void hang(const char *how)
{
    origin = stand_in_clock();
    for (int i = 0; i < 100; i++)
        run_kernel("finished", 0, 7, i, i + 1);
    run_at("stuck", 7, at(100), STAND_IN_NEVER);
    run_at("behind", 7, at(100), STAND_IN_NEVER);
    run_kernel("beside", 0, 8, 0, 100);
    wait_until(100);
    if (strcmp(how, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    if (strcmp(how, "terminate") == 0)
        raise(SIGTERM);
    if (strcmp(how, "stop") == 0 && fclose(fopen("stop", "w")) == 0)
        pause();
    for (int round = 0; round < 4; round++) {
        stand_in_add(&(struct cupti_transfer){CUPTI_MEMSET, .start = at(0), .end = at(1)},
                     sizeof(struct cupti_transfer));
        while (stand_in_queued() > 2)
            usleep(10000);
    }
    raise(SIGKILL);
}

static void wait_for_a_late_sender(void)
{
    int rank = 0;
    int flag = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = 0; tag < 2 && rank == 0; tag++) {
        usleep(300000);
        MPI_Send(NULL, 0, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
    }
    if (rank == 0)
        return;
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    while (!flag)
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "early") == 0)
        launch_one("before");
    MPI_Init(&argc, &argv);
    if (strcmp(mode, "streams") == 0)
        launch_in_many_streams();
    else if (strcmp(mode, "killed") == 0)
        launch_and_die();
    else if (strcmp(mode, "early") == 0)
        launch_at_odd_times();
    else if (strcmp(mode, "hang") == 0)
        hang(argv[2]);
    else if (strcmp(mode, "polls") == 0)
        wait_for_a_late_sender();
    else
        launch_in_ranges();
    MPI_Finalize();
    fputs("done\n", stdout);
    return 0;
}
