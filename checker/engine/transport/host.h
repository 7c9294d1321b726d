/* The ranks of this host, and memory that they share. */
#ifndef VT_CHECKER_ENGINE_TRANSPORT_HOST_H
#define VT_CHECKER_ENGINE_TRANSPORT_HOST_H

#include "pmpi/real.h"

#include <stddef.h>

extern struct checker_host {
    int size, place;
    int *ranks; /* in the world, rising */
} checker_host;

/* Both are collective over `world`. Memory can be shared in between. */
void checker_host_open(MPI_Comm world);
void checker_host_close(void);

/* The index of a world rank in checker_host.ranks, or -1. Only after checker_host_open(). */
int checker_host_place_of(int rank);

/* Collective over the host. Zeroed memory that lasts for good, or NULL on all of its ranks. */
void *checker_host_share(size_t size);

#endif
