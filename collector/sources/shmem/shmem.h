/* OpenSHMEM. The symmetric memory is one window over all PEs, and an active set is a communicator.
 */
#ifndef VT_COLLECTOR_SOURCES_SHMEM_SHMEM_H
#define VT_COLLECTOR_SOURCES_SHMEM_SHMEM_H

#include <stdbool.h>
#include <stdint.h>

/* Before the library starts: leads its own MPI calls past VeriTrace. */
void vt_shmem_prepare(void);

/* Bracket the call that starts it. */
void vt_shmem_enter(const char *name, const void *caller);
void vt_shmem_leave(void);

/* Once it has started and the trace is open. `finalized` runs at the end of shmem_finalize(). */
void vt_shmem_start(int pe, int pe_count, void (*finalized)(void));

enum shmem_family {
    SHMEM_PLAIN,
    SHMEM_RMA,        /* `subtype` is an enum stf_rma_access */
    SHMEM_SYNC,       /* an enum stf_rma_sync */
    SHMEM_COLLECTIVE, /* an enum stf_pattern */
    SHMEM_POLL,       /* the result that means "not yet" */
    SHMEM_FINALIZE
};

/* Positions count integer arguments from 1; 0 is none. */
struct shmem_function {
    uint8_t family, subtype;
    uint8_t element_size;
    uint8_t count_at, int_count_at, peer_at, set_at;
};

/* False for a name that is not recorded. */
__attribute__((visibility("hidden"))) bool shmem_describe(const char *name,
                                                          struct shmem_function *function);

#endif
