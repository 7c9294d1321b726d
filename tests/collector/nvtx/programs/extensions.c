/* NVTX's schemas, scopes and counters. With the argument "misuse", their invalid forms. */
#include "expect.h"

#include <mpi.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <stddef.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define SCHEMA(type, entries, packing, id) \
    schema(NVTX_PAYLOAD_SCHEMA_TYPE_##type, entries, COUNT(entries), packing, id)
#define STATIC_ID (NVTX_SCOPE_ID_STATIC_START + 5)

static nvtxDomainHandle_t domain;

static uint64_t schema(uint64_t type, const nvtxPayloadSchemaEntry_t *entries, size_t count,
                       size_t packing, uint64_t id)
{
    nvtxPayloadSchemaAttr_t attributes = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT |
                                                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
                                          .name = (const char *)1, /* not in the mask */
                                          .type = type,
                                          .entries = entries,
                                          .numEntries = count,
                                          .packAlign = packing,
                                          .schemaId = id};
    return nvtxPayloadSchemaRegister(domain, &attributes);
}

static void mark(const char *name, uint64_t schema_id, const void *data, size_t size)
{
    nvtxPayloadData_t payload = {schema_id, size, data};
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = NVTX_PAYLOAD_TYPE_EXT,
                                   .reserved0 = 1,
                                   .payload.ullValue = (uintptr_t)&payload,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
    nvtxDomainMarkEx(domain, &event);
}

static void static_layouts(void)
{
    const nvtxPayloadEnum_t modes[] = {{"read", 1, 1}, {"write", 2, 1}, {"none", 0, 0}};
    nvtxPayloadEnumAttr_t mode = {.fieldMask = NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                               NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                               NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                                  .entries = modes,
                                  .numEntries = COUNT(modes),
                                  .sizeOfEnum = 2};
    const nvtxPayloadSchemaEntry_t point[] = {{.type = TYPE(INT8), .name = "x"},
                                              {.type = TYPE(DOUBLE), .name = "y"}};
    const nvtxPayloadSchemaEntry_t entries[] = {
        {.type = TYPE(CHAR)},
        {.type = SCHEMA(STATIC, point, 0, 0), .name = "point"},
        {.flags = FLAG(ARRAY_FIXED_SIZE),
         .type = nvtxPayloadEnumRegister(domain, &mode),
         .name = "modes",
         .arrayOrUnionDetail = 3},
        {.type = TYPE(CSTRING), .name = "inline", .arrayOrUnionDetail = 4},
        {.type = TYPE(CSTRING_UTF16), .name = "pointer"},
        {.flags = FLAG(HIDE), .type = TYPE(INT), .name = "hidden"},
        {.type = TYPE(FLOAT16), .name = "half"},
        {.flags = FLAG(POINTER), .type = TYPE(DOUBLE), .name = "device"}};
    static const uint16_t utf16[] = {'a', 0xd83d, 0xde00, 0};
    const struct {
        char first;
        struct {
            int8_t x;
            double y;
        } point;
        uint16_t modes[3];
        char text[4];
        const uint16_t *pointer;
        int hidden;
        uint16_t half;
        double *device;
    } value = {65, {-3, 1.5}, {3, 0, 8}, {'f', 'u', 'l', 'l'}, utf16, 9, 0xc100, (double *)16};
    EXPECT(SCHEMA(STATIC, entries, 0, STATIC_ID) == STATIC_ID);
    mark("static", STATIC_ID, &value, sizeof value);
    mark("cut short", STATIC_ID, &value, 10);

    const struct __attribute__((packed)) {
        int8_t x;
        double y;
    } packed = {1, 0.5};
    mark("packed", SCHEMA(STATIC, point, 1, 0), &packed, sizeof packed);
    mark("plain text", TYPE(CSTRING), "hello", SIZE_MAX);
}

static void dynamic_layouts(void)
{
    const nvtxPayloadSchemaEntry_t choices[] = {{.type = TYPE(INT32), .name = "whole"},
                                                {.type = TYPE(FLOAT), .name = "real"}};
    const nvtxPayloadSchemaEntry_t entries[] = {
        {.type = TYPE(UINT32), .name = "count"},
        {.flags = FLAG(ARRAY_LENGTH_INDEX),
         .type = TYPE(INT16),
         .name = "items",
         .arrayOrUnionDetail = 0},
        {.flags = FLAG(ARRAY_ZERO_TERMINATED), .type = TYPE(CSTRING), .name = "text"},
        {.type = TYPE(UINT8), .name = "which"},
        {.type = SCHEMA(UNION, choices, 0, 0), .name = "choice", .arrayOrUnionDetail = 3}};
    const struct {
        uint32_t count;
        int16_t items[2];
        char text[3];
        uint8_t which;
        float real;
    } value = {2, {-1, 300}, "ok", 1, 0.75F};
    mark("dynamic", SCHEMA(DYNAMIC, entries, 0, 0), &value, sizeof value);
}

static void events_of_payloads(void)
{
    const nvtxPayloadSchemaEntry_t entries[] = {
        {.flags = FLAG(EVENT_MESSAGE), .type = TYPE(CSTRING)},
        {.type = TYPE(COLOR_ARGB)},
        {.type = TYPE(INT), .name = "step"}};
    struct {
        const char *message;
        uint32_t colour;
        int step;
    } value = {"pushed", 0xff0000ff, 1};
    nvtxPayloadData_t payload = {SCHEMA(STATIC, entries, 0, 0), sizeof value, &value};
    nvtxPayloadData_t result = {TYPE(INT), sizeof(int), &(int){-5}};
    EXPECT(nvtxDomainIsEnabled(domain));
    EXPECT(nvtxRangePushPayload(domain, &payload, 1) == 0);
    EXPECT(nvtxRangePopPayload(domain, &result, 1) == 0);
    value.message = "started";
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &payload, 1), &result, 1);
    value.message = "marked";
    nvtxMarkPayload(domain, &payload, 1);
}

static uint64_t scope(const char *path, uint64_t parent, uint64_t id)
{
    return nvtxScopeRegister(domain, &(nvtxScopeAttr_t){sizeof(nvtxScopeAttr_t), path, parent, id});
}

static uint64_t counter(const char *name, uint64_t schema_id, uint64_t scope_id,
                        const nvtxSemanticsCounter_t *semantics)
{
    return nvtxCounterRegister(domain, &(nvtxCounterAttr_t){.structSize = sizeof(nvtxCounterAttr_t),
                                                            .schemaId = schema_id,
                                                            .name = name,
                                                            .scopeId = scope_id,
                                                            .semantics = (const void *)semantics});
}

static void scopes_and_counters(void)
{
    uint64_t node = scope("//rack[2]/node", NVTX_SCOPE_ROOT, NVTX_SCOPE_NONE);
    EXPECT(node >= NVTX_SCOPE_ID_DYNAMIC_START);
    EXPECT(scope("GPU[CUDAID:1]", node, STATIC_ID) == STATIC_ID);
    EXPECT(scope("CPU[NUMA_HW:0:12]/", node, 0) > node);
    EXPECT(scope("rack[2]/node 2/a\\/b\\[0\\]", NVTX_SCOPE_NONE, 0) != 0);
    EXPECT(scope("", NVTX_SCOPE_ROOT, 0) != 0);
    struct {
        nvtxScopeAttr_t known;
        uint64_t newer;
    } larger = {{sizeof larger, "rack[2]", 0, 0}, 0};
    EXPECT(nvtxScopeRegister(domain, &larger.known) != 0);

    uint64_t queue = counter("queue", TYPE(INT64), scope(NULL, node, 0), NULL);
    nvtxCounterSampleInt64(domain, queue, 5);
    nvtxCounterSampleNoValue(domain, queue, NVTX_COUNTER_SAMPLE_ZERO);
    nvtxCounterSampleNoValue(domain, queue, NVTX_COUNTER_SAMPLE_UNAVAILABLE);
    const int64_t batch[] = {9, -2};
    nvtxCounterBatchSubmit(
        domain,
        &(nvtxCounterBatch_t){.counterId = queue, .counters = batch, .countersSize = sizeof batch});
    nvtxCounterSampleNoValue(domain, queue, NVTX_COUNTER_SAMPLE_UNCHANGED);

    const nvtxSemanticsCounter_t milliwatts = {
        {sizeof milliwatts, NVTX_SEMANTIC_ID_COUNTERS_V1, NVTX_COUNTER_SEMANTIC_VERSION, NULL},
        .unit = "W",
        .unitScaleNumerator = 1,
        .unitScaleDenominator = 1000};
    const nvtxPayloadSchemaEntry_t entries[] = {
        {.type = TYPE(UINT32), .name = "power", .semantics = &milliwatts.header},
        {.type = TYPE(FLOAT), .name = "heat"}};
    const struct {
        uint32_t power;
        float heat;
    } sample = {1500, 61.5F};
    nvtxCounterSample(domain, counter("board", SCHEMA(STATIC, entries, 0, 0), STATIC_ID, NULL),
                      &sample, sizeof sample);
    nvtxCounterSampleFloat64(
        domain, counter("residual", TYPE(DOUBLE), NVTX_SCOPE_CURRENT_SW_THREAD, NULL), 0.125);

    nvtxDomainDestroy(domain);
    domain = nvtxDomainCreateA("app");
    EXPECT(scope("rack[2]", 0, STATIC_ID) == STATIC_ID);
}

static void misuse(void)
{
    static const char *const paths[] = {"open[1",   "close]", "a[1]b", "[1]",
                                        "a[]",      "tab\t",  "\xff",  "good/GPU[CUDAID:x]",
                                        "CPU[OS:1]"};
    for (size_t i = 0; i < 2 * COUNT(paths); i++)
        EXPECT(scope(paths[i / 2], 0, 0) == NVTX_SCOPE_NONE);
    EXPECT(nvtxScopeRegister(domain, NULL) == 0);
    EXPECT(nvtxScopeRegister(domain, &(nvtxScopeAttr_t){.structSize = 8, .path = "small"}) == 0);
    EXPECT(scope("low", 0, 77) == 0);
    EXPECT(scope("high", 0, NVTX_SCOPE_ID_DYNAMIC_START) == 0);
    EXPECT(scope("current", NVTX_SCOPE_CURRENT_HW_MACHINE, 0) == 0);
    EXPECT(scope("once", 0, STATIC_ID) == STATIC_ID);
    EXPECT(scope("twice", 0, STATIC_ID) == 0);
    domain = NULL;
    EXPECT(scope("foreign", STATIC_ID, 0) == 0);

    const nvtxPayloadSchemaEntry_t entries[] = {{.type = 31}};
    EXPECT(SCHEMA(STATIC, entries, 0, 0) == 0);
    EXPECT(counter("unknown", 999, 0, NULL) == 0);
    nvtxCounterSampleInt64(domain, 0, 1);
    mark("no schema", STATIC_ID, "", 1);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    domain = nvtxDomainCreateA("app");
    if (argc > 1 && strcmp(argv[1], "misuse") == 0) {
        misuse();
    } else {
        static_layouts();
        dynamic_layouts();
        events_of_payloads();
        scopes_and_counters();
    }
    MPI_Finalize();
    return 0;
}
