/* A table from request handles to records, on the recording hot path. A plain map would be
 * wrong twice over:
 *  - Both MPIs give every send that is complete at once the same handle. So a handle has a ring of
 *    records, and the address of the program's variable tells them apart where it can.
 *  - MPI may give a handle to another thread before the thread that completed it has removed its
 *    record. So take a stamp before the call, and look only for records that are no younger.
 * Hold `lock`, through pmpi_lock(), around every function here but pmpi_requests_stamp(). */
#ifndef VT_PMPI_REQUESTS_H
#define VT_PMPI_REQUESTS_H

#include "pmpi/world.h"
#include "util/hash.h"

/* The first member of every record. */
struct pmpi_request {
    uint64_t key;
    struct pmpi_request *next_handle; /* in the bucket; only a handle's newest record is there */
    struct pmpi_request *older, *newer;
    const void *variable; /* only compared, never read */
    uint64_t stamp;
};

enum {
    PMPI_FIRST_BUCKET_BITS = 8
};

struct pmpi_requests {
    struct pmpi_request **buckets;
    unsigned shift; /* 64 less the bits of a bucket's number */
    struct pmpi_request *spare;
    uint64_t stamp;
    size_t record_size, records;
    pthread_mutex_t lock;
};

#define PMPI_REQUESTS_OF(type)                                               \
    {                                                                        \
        .buckets = (struct pmpi_request * [1 << PMPI_FIRST_BUCKET_BITS]){0}, \
        .shift = 64 - PMPI_FIRST_BUCKET_BITS, .record_size = sizeof(type),   \
        .lock = PTHREAD_MUTEX_INITIALIZER                                    \
    }

VT_INLINE uint64_t pmpi_requests_stamp(const struct pmpi_requests *table)
{
    return __atomic_load_n(&table->stamp, __ATOMIC_RELAXED);
}

/* The pointer to the handle's newest record, or the null pointer at the end of its bucket. */
VT_INLINE struct pmpi_request **pmpi_requests_slot(const struct pmpi_requests *table, uint64_t key)
{
    struct pmpi_request **slot = &table->buckets[key * VT_HASH_MULTIPLIER >> table->shift];
    while (*slot != NULL && VT_UNLIKELY((*slot)->key != key))
        slot = &(*slot)->next_handle;
    return slot;
}

/* Allocates a spare record. False without memory. */
bool pmpi_requests_grow(struct pmpi_requests *table);

/* A new record, set only as far as its struct pmpi_request. NULL without memory. */
VT_INLINE void *pmpi_requests_add(struct pmpi_requests *table, uint64_t key, const void *variable)
{
    if (VT_UNLIKELY(table->spare == NULL) && !pmpi_requests_grow(table))
        return NULL;
    struct pmpi_request *request = table->spare;
    table->spare = request->older;
    struct pmpi_request **slot = pmpi_requests_slot(table, key);
    struct pmpi_request *newest = *slot;
    uint64_t stamp = table->stamp + 1;
    if (newest == NULL) {
        *request = (struct pmpi_request){key, NULL, request, request, variable, stamp};
    } else {
        *request =
            (struct pmpi_request){key, newest->next_handle, newest, newest->newer, variable, stamp};
        request->newer->older = request;
        newest->newer = request;
    }
    *slot = request;
    __atomic_store_n(&table->stamp, stamp, __ATOMIC_RELAXED);
    return request;
}

/* pmpi_requests_find() among the records of one handle. */
void *pmpi_requests_choose(struct pmpi_request *newest, const void *variable, uint64_t stamp);

/* The record that a slot's handle stood for at `stamp`, or NULL. */
VT_INLINE void *pmpi_requests_find_at(struct pmpi_request *const *slot, const void *variable,
                                      uint64_t stamp)
{
    struct pmpi_request *newest = *slot;
    if (newest == NULL || VT_LIKELY(newest->variable == variable && newest->stamp <= stamp))
        return newest;
    return pmpi_requests_choose(newest, variable, stamp);
}

VT_INLINE void *pmpi_requests_find(const struct pmpi_requests *table, uint64_t key,
                                   const void *variable, uint64_t stamp)
{
    return pmpi_requests_find_at(pmpi_requests_slot(table, key), variable, stamp);
}

VT_INLINE void pmpi_requests_remove_at(struct pmpi_requests *table, struct pmpi_request **slot,
                                       struct pmpi_request *request)
{
    struct pmpi_request *older = request->older;
    if (older == request) {
        *slot = request->next_handle;
    } else {
        older->newer = request->newer;
        request->newer->older = older;
        if (*slot == request) {
            older->next_handle = request->next_handle;
            *slot = older;
        }
    }
    request->older = table->spare;
    table->spare = request;
}

VT_INLINE void pmpi_requests_remove(struct pmpi_requests *table, struct pmpi_request *request)
{
    pmpi_requests_remove_at(table, pmpi_requests_slot(table, request->key), request);
}

#endif
