/* How a datatype was made, by the large-count calls where this MPI has them. */
#ifndef VT_PMPI_ENVELOPE_H
#define VT_PMPI_ENVELOPE_H

#include "pmpi/real.h"

struct pmpi_envelope {
    MPI_Count integers, addresses, counts, types;
    int combiner;
};

struct pmpi_envelope pmpi_envelope_of(MPI_Datatype handle);

/* Fills arrays of the sizes that the envelope gives. Returns MPI's error code. */
int pmpi_envelope_contents(MPI_Datatype handle, const struct pmpi_envelope *sizes, int *integers,
                           MPI_Aint *addresses, MPI_Count *counts, MPI_Datatype *types);

#endif
