/* The MPI library's own functions. Our code never calls MPI_* or PMPI_* by name, since both
 * names lead back to the front. */
#ifndef VT_PMPI_REAL_H
#define VT_PMPI_REAL_H

#include "pmpi/backend.h"
#include "pmpi/have.h" /* HAVE_MPI_Send and so on, for each name that mpi.h declares */
#include "pmpi/mpi_headers.h"

#include <stdint.h>

/* Indexed by enum pmpi_id. NULL where the library in this process lacks the function. */
extern pmpi_target pmpi_library[PMPI_FUNCTION_COUNT];

/* PMPI_REAL(Comm_rank)(comm, &rank) */
#define PMPI_REAL(name) ((__typeof__(&PMPI_##name))pmpi_library[PMPI_ID_MPI_##name])

/* Any handle as a map key: handles are ints in MPICH and pointers in Open MPI. */
#define PMPI_KEY(handle) ((uint64_t)(intptr_t)(handle))

#endif
