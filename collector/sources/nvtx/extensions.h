/* NVTX's payload and counter extensions, whose headers come with CUDA 13. */
#ifndef VT_COLLECTOR_SOURCES_NVTX_EXTENSIONS_H
#define VT_COLLECTOR_SOURCES_NVTX_EXTENSIONS_H

#include "collector/sources/nvtx/nvtx.h"

#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtPayload.h>

#pragma GCC visibility push(hidden)

#define NVTX_PAYLOAD_HANDLER(call, function)                                             \
    {                                                                                    \
        NVTX_EXT_PAYLOAD_MODULEID, NVTX3EXT_CBID_##call, (NvtxFunctionPointer)(function) \
    }
#define NVTX_COUNTER_HANDLER(call, function)                                              \
    {                                                                                     \
        NVTX_EXT_COUNTERS_MODULEID, NVTX3EXT_CBID_##call, (NvtxFunctionPointer)(function) \
    }

extern const struct nvtx_handler nvtx_schema_handlers[], nvtx_scope_handlers[],
    nvtx_counter_handlers[];

/* Why `wanted` cannot be the id of a new object, or NULL. 0 asks for a dynamic id. Hold vt_lock()
 * from here to nvtx_register(). */
const char *nvtx_fault_in_id(const struct nvtx_domain *domain, enum nvtx_registry registry,
                             uint64_t wanted);

/* Returns the object's id, or 0 without memory. */
uint64_t nvtx_register(struct nvtx_domain *domain, enum nvtx_registry registry, uint64_t wanted,
                       void *object);

/* NULL if nothing has that id. */
void *nvtx_registered(const struct nvtx_domain *domain, enum nvtx_registry registry, uint64_t id);

/* NULL unless the id was registered in the domain. */
const char *nvtx_scope_path(const struct nvtx_domain *domain, uint64_t id);

void nvtx_event_add_payloads(struct nvtx_event *event, struct nvtx_domain *domain,
                             const nvtxPayloadData_t *payloads, size_t count);

#pragma GCC visibility pop

#endif
