/* Where the real numbers are in a datatype's packed form. All of this is thread-safe. */
#ifndef VT_PMPI_FINGERPRINTS_DATATYPES_H
#define VT_PMPI_FINGERPRINTS_DATATYPES_H

#include "pmpi/real.h"
#include "util/array.h"

enum pmpi_scalar {
    PMPI_OTHER_BYTES,
    PMPI_FLOATS,
    PMPI_DOUBLES,
    PMPI_LONG_DOUBLES,
    PMPI_QUADS
};

struct pmpi_scalar_run {
    enum pmpi_scalar kind;
    int64_t bytes;
};

struct pmpi_datatype {
    MPI_Datatype handle; /* a copy of ours, once the program has freed its own */
    bool is_copy;
    int references;
    int64_t size, extent;
    bool is_dense;         /* an array of it is its packed form */
    int64_t element_bytes; /* of the predefined type that it is made of; else its size */
    VT_ARRAY(struct pmpi_scalar_run) runs; /* an item repeats these until it is full */
};

/* NULL for the null handle, and without memory. Release the result. */
struct pmpi_datatype *pmpi_datatype_get(MPI_Datatype handle);
void pmpi_datatype_release(struct pmpi_datatype *type);

/* Before the program frees the type. */
void pmpi_datatype_forget(MPI_Datatype handle);

#endif
