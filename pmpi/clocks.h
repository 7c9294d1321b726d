/* Measures the clocks of a job against rank 0's, and records the result for the reader to apply.
 * The lowest rank of each clock takes part. A job on one clock exchanges nothing. */
#ifndef VT_PMPI_CLOCKS_H
#define VT_PMPI_CLOCKS_H

#include "pmpi/placement.h"

/* Whether ranks may wait for each other here on their own accord after MPI_Init: periodically, and
 * in MPI_Finalize. That would hide them from the checker's search for deadlocks. */
extern bool pmpi_clocks_may_wait;

/* Collective over MPI_COMM_WORLD. Synchronises now, and arranges for the later times. */
void pmpi_clocks_start(const struct pmpi_placement *placement);

#endif
