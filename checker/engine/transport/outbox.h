/* Requests that nobody waits for, kept until they finish. The caller holds the engine's lock. */
#ifndef VT_CHECKER_ENGINE_TRANSPORT_OUTBOX_H
#define VT_CHECKER_ENGINE_TRANSPORT_OUTBOX_H

#include "pmpi/real.h"
#include "util/array.h"

struct checker_outbox_entry {
    MPI_Request request;
    void *data;
};

struct checker_outbox {
    void (*finished)(void *data, const MPI_Status *status); /* must not use the outbox */
    VT_ARRAY(struct checker_outbox_entry) entries;
    size_t calls_to_sweep;
};

/* Without memory the request is left to MPI, and `data` is never released. */
void checker_outbox_add(struct checker_outbox *outbox, MPI_Request request, void *data);

/* Tests every request. */
void checker_outbox_sweep(struct checker_outbox *outbox);

/* Sweeps so rarely that the cost per call is constant. */
void checker_outbox_tidy(struct checker_outbox *outbox);

/* Sweeps, and leaves the unfinished requests to MPI. */
void checker_outbox_abandon(struct checker_outbox *outbox);

#endif
