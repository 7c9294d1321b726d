/* A schema as NCCL registers it: an entry's enum has a static id, and may not be registered yet. */
#include <mpi.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>

enum {
    SCHEMA = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 5,
    OPERATION_ENUM = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 20
};

struct reduction {
    size_t bytes;
    int operation, root;
};

int main(int argc, char **argv)
{
    static const nvtxPayloadSchemaEntry_t entries[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_SIZE, .name = "bytes"},
        {.type = OPERATION_ENUM,
         .name = "operation",
         .offset = offsetof(struct reduction, operation)},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT,
         .name = "root",
         .offset = offsetof(struct reduction, root)}};
    const nvtxPayloadSchemaAttr_t schema = {
        .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
        .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
        .entries = entries,
        .numEntries = sizeof entries / sizeof *entries,
        .schemaId = SCHEMA};
    const struct reduction reduction = {4096, 2, 3};
    MPI_Init(&argc, &argv);
    nvtxPayloadSchemaRegister(NULL, &schema);
    nvtxMarkPayload(NULL, &(nvtxPayloadData_t){SCHEMA, sizeof reduction, &reduction}, 1);
    return MPI_Finalize();
}
