#include "pmpi/envelope.h"

struct pmpi_envelope pmpi_envelope_of(MPI_Datatype handle)
{
    struct pmpi_envelope found = {.combiner = MPI_COMBINER_NAMED};
#ifdef HAVE_MPI_Type_get_envelope_c
    if (PMPI_REAL(Type_get_envelope_c)) {
        PMPI_REAL(Type_get_envelope_c)
        (handle, &found.integers, &found.addresses, &found.counts, &found.types, &found.combiner);
        return found;
    }
#endif
    int sizes[3] = {0};
    PMPI_REAL(Type_get_envelope)(handle, &sizes[0], &sizes[1], &sizes[2], &found.combiner);
    return (struct pmpi_envelope){sizes[0], sizes[1], 0, sizes[2], found.combiner};
}

int pmpi_envelope_contents(MPI_Datatype handle, const struct pmpi_envelope *sizes, int *integers,
                           MPI_Aint *addresses, MPI_Count *counts, MPI_Datatype *types)
{
#ifdef HAVE_MPI_Type_get_contents_c
    if (PMPI_REAL(Type_get_contents_c))
        return PMPI_REAL(Type_get_contents_c)(handle, sizes->integers, sizes->addresses,
                                              sizes->counts, sizes->types, integers, addresses,
                                              counts, types);
#endif
    (void)counts;
    return PMPI_REAL(Type_get_contents)(handle, (int)sizes->integers, (int)sizes->addresses,
                                        (int)sizes->types, integers, addresses, types);
}
