/* All of NVTX's core interface. */
#include "expect.h"

#include <errno.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static nvtxEventAttributes_t named(const char *name)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

static void nest(void)
{
    errno = EDOM;
    EXPECT(nvtxRangePop() < 0);
    EXPECT(nvtxRangePushA("outer") == 0); /* the line of outer */
    EXPECT(nvtxRangePushW(L"wide \u00e9\u4e16\U0001f600") == 1);
    EXPECT(nvtxRangePushA(NULL) == 2);
    EXPECT(nvtxRangePop() == 2);
    EXPECT(nvtxRangePop() == 1);
    EXPECT(nvtxRangePop() == 0);
    EXPECT(nvtxRangePop() < 0);
    EXPECT(errno == EDOM);

    char reused[16];
    for (int i = 0; i < 4; i++) {
        snprintf(reused, sizeof reused, "pass %d", i % 2);
        nvtxRangePushA(reused);
        nvtxRangePop();
    }
}

static void cross_domains(void)
{
    nvtxDomainHandle_t left = nvtxDomainCreateA("left");
    nvtxDomainHandle_t right = nvtxDomainCreateW(L"right");
    nvtxEventAttributes_t event = named("crossing");
    EXPECT(nvtxDomainRangePushEx(left, &event) == 0);
    EXPECT(nvtxDomainRangePushEx(right, &event) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT(nvtxDomainRangePop(nvtxDomainCreateA("left")) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT(nvtxDomainRangePop(right) == 0);

    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringW(left, L"registered");
    nvtxDomainMarkEx(left, &event);
    nvtxDomainRangeEnd(left, nvtxDomainRangeStartEx(left, &event));

    enum {
        MANY = 100
    };
    nvtxDomainHandle_t many[MANY];
    event = named("one of many");
    for (int i = 0; i < MANY; i++) {
        char name[16];
        snprintf(name, sizeof name, "many %d", i);
        many[i] = nvtxDomainCreateA(name);
        EXPECT(nvtxDomainRangePushEx(many[i], &event) == 0);
    }
    for (int i = 0; i < MANY; i++) {
        EXPECT(nvtxDomainRangePop(many[i]) == 0);
        nvtxDomainDestroy(many[i]);
    }
}

static void annotate(void)
{
    nvtxNameCategoryA(1, "solver");
    nvtxEventAttributes_t event = named("coloured");
    event.colorType = NVTX_COLOR_ARGB;
    event.color = 0xff00ff7f;
    event.category = 1;
    event.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
    event.payload.dValue = 2.5;
    nvtxRangePushEx(&event);
    nvtxRangePop();

    event = named("values");
    event.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
    event.payload.ullValue = UINT64_MAX;
    nvtxMarkEx(&event);
    event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
    event.payload.iValue = -7;
    nvtxMarkEx(&event);
    event.payloadType = NVTX_PAYLOAD_TYPE_FLOAT;
    event.payload.fValue = 0.25F;
    event.category = 2;
    nvtxRangeEnd(nvtxRangeStartEx(&event));
    nvtxNameCategoryW(2, L"named later");

    event = named("other domain");
    event.category = 1;
    nvtxDomainMarkEx(nvtxDomainCreateA("left"), &event);
}

static void *end_elsewhere(void *id)
{
    nvtxNameOsThreadA((uint32_t)syscall(SYS_gettid), "worker");
    EXPECT(nvtxRangePushA("left open") == 0);
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

static void overlap(void)
{
    nvtxRangeId_t first = nvtxRangeStartA("first");
    nvtxRangeId_t second = nvtxRangeStartW(L"second");
    EXPECT(first != 0 && second != 0 && first != second);
    nvtxMarkA("both open");
    for (int i = 0; i < 2; i++) { /* the second time it has ended already */
        pthread_t thread;
        pthread_create(&thread, NULL, end_elsewhere, &first);
        pthread_join(thread, NULL);
    }
    nvtxRangeId_t third = nvtxRangeStartA("third");
    nvtxRangeEnd(first);
    nvtxRangeEnd(0);
    nvtxMarkW(L"first ended");
    nvtxRangeEnd(second);
    nvtxRangeEnd(third);
}

static void misuse(void)
{
    nvtxEventAttributes_t event = named("too small");
    event.size = 4;
    for (int i = 0; i < 3; i++)
        EXPECT(nvtxRangePushEx(&event) < 0);
    EXPECT(nvtxRangeStartEx(&event) == 0);
}

static void pause_recording(void)
{
    nvtxEventAttributes_t event = named("paused");
    event.category = 1;
    MPI_Pcontrol(0);
    EXPECT(nvtxRangePushEx(&event) == 0);
    nvtxMarkEx(&event);
    nvtxRangeId_t id = nvtxRangeStartEx(&event);
    MPI_Pcontrol(1);
    nvtxRangeEnd(id);
    EXPECT(nvtxRangePop() == 0);
}

int main(int argc, char **argv)
{
    nvtxNameOsThreadW((uint32_t)pthread_self(), L"main thread");
    nvtxRangeId_t whole = nvtxRangeStartA("whole run");
    MPI_Init(&argc, &argv);
    nest();
    cross_domains();
    annotate();
    overlap();
    misuse();
    pause_recording();
    MPI_Finalize();
    nvtxRangeEnd(whole);
    return 0;
}
