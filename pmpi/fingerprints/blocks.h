/* The blocks that a process gives and gets in a collective. An argument that MPI ignores on this
 * process is never looked at, and neither is a block that MPI leaves alone. */
#ifndef VT_PMPI_FINGERPRINTS_BLOCKS_H
#define VT_PMPI_FINGERPRINTS_BLOCKS_H

#include "pmpi/comms.h"
#include "pmpi/fingerprints/payload.h"

void pmpi_collective_payloads(const struct pmpi_call *call, const struct pmpi_comm *comm,
                              struct pmpi_payload *given, struct pmpi_payload *gotten);

#endif
