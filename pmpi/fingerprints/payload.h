/* What one side of an operation gives or gets, and the record of its fingerprint. */
#ifndef VT_PMPI_FINGERPRINTS_PAYLOAD_H
#define VT_PMPI_FINGERPRINTS_PAYLOAD_H

#include "pmpi/call.h"
#include "pmpi/fingerprints/datatypes.h"
#include "stf/records.h"

struct pmpi_piece {
    const char *start;
    int64_t count;
    struct pmpi_datatype *type;
};

/* All zeros is empty. */
struct pmpi_payload {
    bool exists; /* there is a record, even if there are no pieces */
    enum stf_kind record;
    int flags;
    uint32_t comm;
    int peer, tag;
    struct pmpi_piece first; /* its type is NULL if there are none */
    VT_ARRAY(struct pmpi_piece) more;
};

/* While MPI starts. */
void pmpi_payload_start(void);

/* Adds `count` items at `offset` bytes and `items` extents from `buffer`. */
void pmpi_payload_add(struct pmpi_payload *payload, const void *buffer, int64_t offset,
                      int64_t items, int64_t count, MPI_Datatype handle);
void pmpi_payload_release(struct pmpi_payload *payload);

/* Reads up to `bytes` of it, and records it. Keeps errno and the floating-point state. */
void pmpi_payload_record(const struct pmpi_call *call, const struct pmpi_payload *payload,
                         enum stf_fingerprint_role role, uint32_t ticket, int64_t bytes);

#endif
