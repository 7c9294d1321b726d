/* A table from request handles to records, for the tracer and for the checker. A plain map would
 * be wrong twice over:
 *  - Both MPIs give every send that is complete at once the same handle. So a handle has a ring of
 *    records, and the address of the program's variable tells them apart where it can.
 *  - MPI may give a handle to another thread before the thread that completed it has removed its
 *    record. So take a stamp before the call, and look only for records that are no younger.
 * Hold `lock`, through pmpi_lock(), around every function here but pmpi_requests_stamp(). */
#ifndef VT_PMPI_REQUESTS_H
#define VT_PMPI_REQUESTS_H

#include "pmpi/world.h"
#include "util/map.h"

/* The first member of every record. */
struct pmpi_request {
    uint64_t key;
    const void *variable; /* only compared, never read */
    uint64_t stamp;
    struct pmpi_request *older, *newer;
};

struct pmpi_requests {
    pthread_mutex_t lock;
    size_t record_size;
    struct vt_map newest; /* by key */
    struct pmpi_request *spare;
    uint64_t stamp;
};

#define PMPI_REQUESTS_OF(type)                                         \
    {                                                                  \
        .lock = PTHREAD_MUTEX_INITIALIZER, .record_size = sizeof(type) \
    }

VT_INLINE uint64_t pmpi_requests_stamp(const struct pmpi_requests *table)
{
    return __atomic_load_n(&table->stamp, __ATOMIC_RELAXED);
}

/* A new record, set only as far as its struct pmpi_request. NULL without memory. */
void *pmpi_requests_add(struct pmpi_requests *table, uint64_t key, const void *variable);

/* The record that the handle stood for at `stamp`, or NULL. */
void *pmpi_requests_find(const struct pmpi_requests *table, uint64_t key, const void *variable,
                         uint64_t stamp);

void pmpi_requests_remove(struct pmpi_requests *table, struct pmpi_request *request);

#endif
