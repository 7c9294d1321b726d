/* Plays a CUDA program. Usage: launches [streams|killed] */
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

/* libVT has these, also in a build without NVTX. */
__attribute__((weak)) int roctxRangePushA(const char *name);
__attribute__((weak)) int roctxRangePop(void);
__attribute__((weak)) uint64_t roctxRangeStartA(const char *name);
__attribute__((weak)) void roctxRangeStop(uint64_t id);

enum {
    UNIT = 10000, /* ticks */
    STREAMS = 300
};

static uint64_t origin;

static uint64_t at(int units)
{
    return origin + (uint64_t)units * UNIT;
}

static void wait_until(int units)
{
    while (origin != 0 && stand_in_clock() <= at(units))
        usleep(100);
}

static void run_kernel(const char *name, uint32_t launch, uint32_t stream, int start, int end)
{
    struct cupti_kernel kernel = {CUPTI_KERNEL,      .start = at(start),  .end = at(end),
                                  .device = 1,       .context = 1,        .stream = stream,
                                  .grid = {4, 2, 1}, .block = {32, 2, 2}, .correlation = launch,
                                  .name = name};
    stand_in_add(&kernel, sizeof kernel, 1);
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
    stand_in_add(&record, sizeof record, 1);
    run_kernel("_Z4axpyIdEvPT_", kernel, 7, 2, 6);
    run_kernel("node", graph, 8, 3, 6);
    run_kernel("node", graph, 8, 5, 8);
    run_kernel("foreign", foreign, 9, 1, 3);
    record = transfer(CUPTI_MEMSET, 0, fill, 9, 10);
    stand_in_add(&record, sizeof record, 1);
    struct cupti_peer_copy between = {transfer(CUPTI_PEER_COPY, CUPTI_PEER_TO_PEER, 0, 10, 12),
                                      .correlation = peer};
    stand_in_add(&between, sizeof between, 1);
    run_kernel("paused", paused, 7, 12, 13);
    wait_until(13);
    roctxRangePop();

    stand_in_call("cudaDeviceReset", NULL);
    give_names();
    stand_in_drop(5);
    stand_in_add(&(struct cupti_kernel){CUPTI_KERNEL, .start = at(13), .name = "running"},
                 sizeof(struct cupti_kernel), 0);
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

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc == 1)
        launch_in_ranges();
    else if (strcmp(argv[1], "streams") == 0)
        launch_in_many_streams();
    else
        launch_and_die();
    MPI_Finalize();
    fputs("done\n", stdout);
    return 0;
}
