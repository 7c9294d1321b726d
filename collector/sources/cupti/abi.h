/* The part of CUPTI's binary interface that is used, so that the build needs no CUDA header. It is
 * the same from CUDA 11.6 to 13. A test compares it with NVIDIA's headers where they are found. */
#ifndef VT_COLLECTOR_SOURCES_CUPTI_ABI_H
#define VT_COLLECTOR_SOURCES_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_FIRST_UNKNOWN_VERSION = 140000
};

enum cupti_result {
    CUPTI_OK = 0,
    CUPTI_NO_MORE_RECORDS = 12,
    CUPTI_HAS_SUBSCRIBER = 39
};

enum cupti_activity_kind {
    CUPTI_COPY = 1,
    CUPTI_MEMSET = 2,
    CUPTI_KERNEL = 10, /* the kind that lets kernels run side by side */
    CUPTI_PEER_COPY = 22
};

enum cupti_direction {
    CUPTI_HOST_TO_DEVICE = 1,
    CUPTI_DEVICE_TO_HOST,
    CUPTI_HOST_TO_ARRAY,
    CUPTI_ARRAY_TO_HOST,
    CUPTI_ARRAY_TO_ARRAY,
    CUPTI_ARRAY_TO_DEVICE,
    CUPTI_DEVICE_TO_ARRAY,
    CUPTI_DEVICE_TO_DEVICE,
    CUPTI_HOST_TO_HOST,
    CUPTI_PEER_TO_PEER
};

enum cupti_domain {
    CUPTI_DRIVER = 1,
    CUPTI_RUNTIME = 2
};

enum {
    CUPTI_CALL_BEGINS = 0,
    CUPTI_FLUSH_ALL = 1 /* even records that are not complete */
};

/* Only the start of each record is declared. */
struct cupti_kernel {
    uint32_t kind;
    uint32_t unused[3];
    uint64_t start, end, completed;
    uint32_t device, context, stream;
    int32_t grid[3], block[3];
    uint32_t memory[4];
    uint32_t correlation;
    int64_t grid_id;
    const char *name;
};

/* Copies and memsets. */
struct cupti_transfer {
    uint32_t kind;
    uint8_t direction; /* of a copy */
    uint8_t unused[3];
    uint64_t bytes, start, end;
    uint32_t device, context, stream;
    uint32_t correlation;
};

struct cupti_peer_copy {
    struct cupti_transfer transfer; /* its `correlation` is something else */
    uint32_t ends[3];
    uint32_t correlation;
};

struct cupti_call {
    uint32_t phase;
    const char *name;
    const void *unused[4];
    uint32_t context;
    uint64_t *user_data;
    uint32_t correlation;
};

typedef void cupti_call_handler(void *user, uint32_t domain, uint32_t id, const void *call);
typedef void cupti_buffer_source(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_buffer_sink(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used);

/* X(name, parameters). Each is `cupti<name>` and returns an enum cupti_result. */
#define CUPTI_FUNCTIONS(X)                                                                 \
    X(GetVersion, (uint32_t * version))                                                    \
    X(GetResultString, (int result, const char **text))                                    \
    X(Subscribe, (void **subscriber, cupti_call_handler *handler, void *user))             \
    X(Unsubscribe, (void *subscriber))                                                     \
    X(EnableDomain, (uint32_t on, void *subscriber, uint32_t domain))                      \
    X(EnableCallback, (uint32_t on, void *subscriber, uint32_t domain, uint32_t id))       \
    X(GetCallbackName, (uint32_t domain, uint32_t id, const char **name))                  \
    X(GetStreamIdEx, (void *context, void *stream, uint8_t per_thread, uint32_t *id))      \
    X(GetTimestamp, (uint64_t * ns))                                                       \
    X(ActivityRegisterCallbacks, (cupti_buffer_source * source, cupti_buffer_sink * sink)) \
    X(ActivityEnable, (uint32_t kind))                                                     \
    X(ActivityGetNextRecord, (uint8_t * buffer, size_t used, void **record))               \
    X(ActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *count))       \
    X(ActivityFlushAll, (uint32_t flag))

#endif
