/* The import from OTF2. libotf2 parses the bytes, and its faults are not ours to mend; we follow
 * what they say. So the input is a script, from which libotf2 writes a well-formed archive of any
 * nonsense, out/in.otf2. Its definitions replace or add to those of a sound run of two ranks. */
#include "analyzer/export/otf2_common.h"
#include "tests/fuzz/targets/fuzz.h"

enum {
    LOCATIONS = 3,
    MOST_MEMBERS = 4,
    FIRST_EVENT = 21,
    STEPS = FIRST_EVENT + 34
};

/* What the import looks for. */
static const char *const texts[] = {"MPI_Send",
                                    "MPI_Win_post",
                                    "MPI_Win_start",
                                    "MPI_Win_complete",
                                    "MPI_Win_flush_local",
                                    "MPI_Neighbor_alltoall",
                                    "work",
                                    "",
                                    "MPI",
                                    "MPI_COMM_WORLD",
                                    "calls",
                                    "status",
                                    "unfinished",
                                    "launch",
                                    "bytes",
                                    "Offset",
                                    "severity",
                                    "check",
                                    "text",
                                    "error",
                                    "REPORT",
                                    "GPU_LAUNCH",
                                    VT_OTF2_RANGES,
                                    VT_OTF2_BOTH_SIDES};

static const uint8_t *next, *end;

static uint8_t byte(void)
{
    return next < end ? *next++ : 0;
}

/* Mostly so small that references meet their definitions. */
static uint64_t number(void)
{
    static const uint64_t extremes[] = {1000,       INT32_MAX, UINT32_MAX - 1, UINT32_MAX,
                                        1ULL << 45, INT64_MAX, 1ULL << 63,     UINT64_MAX};
    uint8_t chosen = byte();
    return chosen < 224 ? chosen % 4 : extremes[chosen % VT_COUNT_OF(extremes)];
}

#define N number()
#define ID ((uint32_t)number())
#define KIND ((uint8_t)(byte() % 32))
#define TEXT ((uint32_t)(byte() % (VT_COUNT_OF(texts) + 1)))
#define DEFINE(kind, ...) OTF2_GlobalDefWriter_Write##kind(writer, __VA_ARGS__)
#define EVENT(kind, ...) OTF2_EvtWriter_##kind(writer, attributes, time, ##__VA_ARGS__)

static void define_sound_run(OTF2_GlobalDefWriter *writer)
{
    static const uint64_t ranks[] = {0, 1};
    DEFINE(ClockProperties, 1000000000, 0, 0, 0);
    for (uint32_t i = 0; i < VT_COUNT_OF(texts); i++) {
        DEFINE(String, i, texts[i]);
        DEFINE(Attribute, i, i, i, OTF2_TYPE_INT64);
        DEFINE(Region, i, i, i, i, 0, OTF2_PARADIGM_MPI, 0, i, i, i);
        DEFINE(Parameter, i, i, OTF2_PARAMETER_TYPE_STRING);
    }
    for (uint32_t i = 0; i < VT_COUNT_OF(ranks); i++) {
        DEFINE(LocationGroup, i, 0, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0, 0);
        DEFINE(Location, i, 0, OTF2_LOCATION_TYPE_CPU_THREAD, 0, i);
    }
    DEFINE(Group, 0, 0, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, 0, 2, ranks);
    DEFINE(Group, 1, 0, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, 0, 2, ranks);
    DEFINE(Comm, 0, 0, 0, 0, 0);
    DEFINE(RmaWin, 0, 0, 0, 0);
}

static OTF2_ErrorCode define(OTF2_GlobalDefWriter *writer, int step)
{
    uint64_t members[MOST_MEMBERS];
    uint32_t ids[MOST_MEMBERS];
    uint8_t count = step < 3 ? byte() % (MOST_MEMBERS + 1) : 0;
    for (int i = 0; i < count; i++)
        ids[i] = (uint32_t)(members[i] = N);
    /* clang-format off */
    switch (step) {
    case 0: return DEFINE(Group, ID, TEXT, byte() % 8, OTF2_PARADIGM_MPI, ID, count, members);
    case 1: return DEFINE(Group, ID, TEXT, KIND, KIND, ID, count, members);
    case 2: return DEFINE(MetricClass, ID, count, ids, 0, 0);
    case 3: return DEFINE(String, TEXT, texts[byte() % VT_COUNT_OF(texts)]);
    case 4: return DEFINE(ClockProperties, N, N, 0, N);
    case 5: return DEFINE(SystemTreeNode, ID, TEXT, TEXT, ID);
    case 6: return DEFINE(LocationGroup, ID, TEXT, KIND, ID, ID);
    case 7: return DEFINE(Location, byte() % LOCATIONS, TEXT, byte() % 5, 0, ID);
    case 8: return DEFINE(LocationProperty, N, TEXT, OTF2_TYPE_UINT8, (OTF2_AttributeValue){0});
    case 9: return DEFINE(Region, TEXT, TEXT, 0, TEXT, 0, byte(), 0, TEXT, ID, 0);
    case 10: return DEFINE(Comm, ID, TEXT, ID, 0, 0);
    case 11: return DEFINE(InterComm, ID, TEXT, ID, ID, 0, 0);
    case 12: return DEFINE(RmaWin, ID, TEXT, ID, 0);
    case 13: return DEFINE(IoHandle, ID, TEXT, ID, 0, 0, ID, 0);
    case 14: return DEFINE(IoRegularFile, ID, TEXT, ID);
    case 15: return DEFINE(SourceCodeLocation, ID, TEXT, ID);
    case 16: return DEFINE(CallingContext, ID, TEXT, ID, ID);
    case 17: return DEFINE(MetricMember, ID, TEXT, TEXT, 0, byte(), KIND, KIND, (int64_t)N, TEXT);
    case 18: return DEFINE(MetricInstance, ID, ID, 0, KIND, 0);
    case 19: return DEFINE(Attribute, TEXT, TEXT, TEXT, KIND);
    default: return DEFINE(Parameter, TEXT, TEXT, KIND);
    }
    /* clang-format on */
}

static void add_attribute(OTF2_AttributeList *attributes)
{
    static const OTF2_Type types[] = {OTF2_TYPE_INT64,  OTF2_TYPE_UINT64,
                                      OTF2_TYPE_DOUBLE, OTF2_TYPE_STRING,
                                      OTF2_TYPE_REGION, OTF2_TYPE_SOURCE_CODE_LOCATION};
    OTF2_Type type = types[byte() % VT_COUNT_OF(types)];
    OTF2_AttributeValue value = {.uint64 = type == OTF2_TYPE_STRING ? TEXT : N};
    OTF2_AttributeList_AddAttribute(attributes, TEXT, type, value);
}

static OTF2_ErrorCode write_metric(OTF2_EvtWriter *writer, OTF2_AttributeList *attributes,
                                   uint64_t time)
{
    static const OTF2_Type types[] = {OTF2_TYPE_INT64, OTF2_TYPE_DOUBLE, OTF2_TYPE_UINT64};
    const OTF2_MetricValue values[] = {
        {.unsigned_int = N}, {.unsigned_int = N}, {.unsigned_int = N}};
    return EVENT(Metric, ID, byte() % (VT_COUNT_OF(types) + 1), types, values);
}

static OTF2_ErrorCode write_event(OTF2_EvtWriter *writer, OTF2_AttributeList *attributes,
                                  uint64_t time, int step)
{
    /* clang-format off */
    switch (step) {
    case 0: return EVENT(Enter, TEXT);
    case 1: return EVENT(Leave, TEXT);
    case 2: return EVENT(CallingContextEnter, ID, 0);
    case 3: return EVENT(CallingContextLeave, ID);
    case 4: return EVENT(BufferFlush, N);
    case 5: return write_metric(writer, attributes, time);
    case 6: return EVENT(ParameterString, TEXT, TEXT);
    case 7: return EVENT(ParameterInt, TEXT, (int64_t)N);
    case 8: return EVENT(ParameterUnsignedInt, TEXT, N);
    case 9: return EVENT(ThreadBegin, ID, N);
    case 10: return EVENT(MpiSend, ID, ID, ID, N);
    case 11: return EVENT(MpiIsend, ID, ID, ID, N, N);
    case 12: return EVENT(MpiIsendComplete, N);
    case 13: return EVENT(MpiRequestCancelled, N);
    case 14: return EVENT(MpiIrecvRequest, N);
    case 15: return EVENT(MpiRecv, ID, ID, ID, N);
    case 16: return EVENT(MpiIrecv, ID, ID, ID, N, N);
    case 17: return EVENT(MpiCollectiveBegin);
    case 18: return EVENT(MpiCollectiveEnd, KIND, ID, ID, N, N);
    case 19: return EVENT(NonBlockingCollectiveRequest, N);
    case 20: return EVENT(NonBlockingCollectiveComplete, KIND, ID, ID, N, N, N);
    case 21: return EVENT(RmaPut, ID, ID, N, 0);
    case 22: return EVENT(RmaGet, ID, ID, N, 0);
    case 23: return EVENT(RmaAtomic, ID, ID, KIND, N, N, 0);
    case 24: return EVENT(RmaOpCompleteBlocking, ID, 0);
    case 25: return EVENT(RmaCollectiveEnd, KIND, 0, ID, 0, 0, 0);
    case 26: return EVENT(RmaGroupSync, 0, ID, ID);
    case 27: return EVENT(RmaRequestLock, ID, ID, 0, KIND);
    case 28: return EVENT(RmaReleaseLock, ID, ID, 0);
    case 29: return EVENT(RmaSync, ID, ID, 0);
    case 30: return EVENT(IoOperationBegin, ID, KIND, KIND, N, N);
    case 31: return EVENT(IoOperationComplete, ID, N, N);
    case 32: return EVENT(IoOperationCancelled, ID, N);
    default: add_attribute(attributes); return OTF2_SUCCESS;
    }
    /* clang-format on */
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

static void write_archive(void)
{
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    OTF2_Archive *archive =
        OTF2_Archive_Open("out", "in", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                          OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flushing, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_SetCreator(archive, byte() % 2 ? VT_OTF2_CREATOR : "another tool");
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_GlobalDefWriter *definitions = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_AttributeList *attributes = OTF2_AttributeList_New();
    OTF2_EvtWriter *writers[LOCATIONS];
    uint64_t times[LOCATIONS] = {0};
    for (int i = 0; i < LOCATIONS; i++)
        writers[i] = OTF2_Archive_GetEvtWriter(archive, (uint64_t)i);
    define_sound_run(definitions);
    while (next < end) {
        uint8_t chosen = byte();
        int step = chosen % STEPS;
        int location = chosen / STEPS % LOCATIONS;
        if (step < FIRST_EVENT)
            define(definitions, step);
        else
            write_event(writers[location], attributes, times[location] += N, step - FIRST_EVENT);
    }
    for (int i = 0; i < LOCATIONS; i++)
        OTF2_Archive_CloseEvtWriter(archive, writers[i]);
    OTF2_AttributeList_Delete(attributes);
    OTF2_Archive_CloseEvtFiles(archive);
    OTF2_Archive_Close(archive);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    next = data;
    end = data + size;
    fuzz_empty_folder("out");
    otf2_catch_errors();
    write_archive();
    if (fuzz_run("import out/in.otf2 -o out/in.stf") == 0 && !fuzz_replay("out/in.stf", false))
        abort();
    return 0;
}
