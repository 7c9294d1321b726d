/* An exchange in which each rank knows whom it writes to, but not who writes to it. A rank's memory
 * and traffic depend only on its own messages, and on the logarithm of the number of ranks. */
#ifndef VT_PMPI_SPARSE_EXCHANGE_H
#define VT_PMPI_SPARSE_EXCHANGE_H

#include "pmpi/real.h"

#include <stddef.h>

/* An array of structures of one type, whose first member is an int: the rank to deliver it to. */
struct pmpi_messages {
    void *items;
    size_t count;
};

/* Collective over `comm`, which has no other use meanwhile. Returns the messages for this rank, in
 * any order, for the caller to free. Each has `size` bytes. */
struct pmpi_messages pmpi_sparse_exchange(MPI_Comm comm, struct pmpi_messages outgoing,
                                          size_t size);

#endif
