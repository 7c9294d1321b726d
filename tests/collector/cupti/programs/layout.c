/* Compiles only if collector/sources/cupti/abi.h agrees with NVIDIA's headers. */
#include "collector/sources/cupti/abi.h"

#if __has_include(<cupti.h>)
#include <cupti.h>

/* clang-format off */
#define SAME(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours);
#define FIELD(ours, our_field, theirs, their_field) \
    SAME(offsetof(struct ours, our_field), offsetof(theirs, their_field)) \
    SAME(sizeof(((struct ours *)0)->our_field), sizeof(((theirs *)0)->their_field))
#define WORK(ours, theirs) \
    FIELD(ours, kind, theirs, kind) \
    FIELD(ours, start, theirs, start) \
    FIELD(ours, end, theirs, end) \
    FIELD(ours, device, theirs, deviceId) \
    FIELD(ours, context, theirs, contextId) \
    FIELD(ours, stream, theirs, streamId)
#define KERNEL(theirs) \
    WORK(cupti_kernel, theirs) \
    FIELD(cupti_kernel, correlation, theirs, correlationId) \
    FIELD(cupti_kernel, name, theirs, name) \
    FIELD(cupti_kernel, grid[2], theirs, gridZ) \
    FIELD(cupti_kernel, block[2], theirs, blockZ)
#define TRANSFER(theirs) WORK(cupti_transfer, theirs) FIELD(cupti_transfer, bytes, theirs, bytes)
#define COPY(theirs) TRANSFER(theirs) FIELD(cupti_transfer, direction, theirs, copyKind)

KERNEL(CUpti_ActivityKernel7)
COPY(CUpti_ActivityMemcpy5)
FIELD(cupti_transfer, correlation, CUpti_ActivityMemcpy5, correlationId)
#if CUPTI_API_VERSION >= 130000
KERNEL(CUpti_ActivityKernel9)
KERNEL(CUpti_ActivityKernel10)
COPY(CUpti_ActivityMemcpy6)
FIELD(cupti_transfer, correlation, CUpti_ActivityMemcpy6, correlationId)
#endif
TRANSFER(CUpti_ActivityMemset4)
FIELD(cupti_transfer, correlation, CUpti_ActivityMemset4, correlationId)
COPY(CUpti_ActivityMemcpyPtoP4)
FIELD(cupti_peer_copy, correlation, CUpti_ActivityMemcpyPtoP4, correlationId)
FIELD(cupti_call, phase, CUpti_CallbackData, callbackSite)
FIELD(cupti_call, name, CUpti_CallbackData, functionName)
FIELD(cupti_call, correlation, CUpti_CallbackData, correlationId)

SAME(CUPTI_OK, CUPTI_SUCCESS)
SAME(CUPTI_NO_MORE_RECORDS, CUPTI_ERROR_MAX_LIMIT_REACHED)
SAME(CUPTI_HAS_SUBSCRIBER, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
SAME(CUPTI_COPY, CUPTI_ACTIVITY_KIND_MEMCPY)
SAME(CUPTI_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET)
SAME(CUPTI_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
SAME(CUPTI_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2)
SAME(CUPTI_HOST_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD)
SAME(CUPTI_ARRAY_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH)
SAME(CUPTI_DEVICE_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD)
SAME(CUPTI_PEER_TO_PEER, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP)
SAME(CUPTI_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API)
SAME(CUPTI_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API)
SAME(CUPTI_CALL_BEGINS, CUPTI_API_ENTER)
SAME(CUPTI_FLUSH_ALL, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)

#define EXISTS(name, parameters) SAME(sizeof &cupti##name, sizeof(void *))
CUPTI_FUNCTIONS(EXISTS)
/* clang-format on */

#endif
