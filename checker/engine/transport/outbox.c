#include "checker/engine/transport/outbox.h"

enum {
    FEWEST_CALLS_TO_SWEEP = 4
};

void checker_outbox_add(struct checker_outbox *outbox, MPI_Request request, void *data)
{
    if (!VT_ARRAY_PUSH(&outbox->entries, (struct checker_outbox_entry){request, data}))
        PMPI_REAL(Request_free)(&request);
}

void checker_outbox_sweep(struct checker_outbox *outbox)
{
    size_t kept = 0;
    for (size_t i = 0; i < outbox->entries.count; i++) {
        struct checker_outbox_entry entry = outbox->entries.items[i];
        MPI_Status status;
        int done = 0;
        if (PMPI_REAL(Test)(&entry.request, &done, &status) == MPI_SUCCESS && !done) {
            outbox->entries.items[kept++] = entry;
            continue;
        }
        if (entry.request != MPI_REQUEST_NULL) /* a persistent one */
            PMPI_REAL(Request_free)(&entry.request);
        outbox->finished(entry.data, &status);
    }
    outbox->entries.count = kept;
    outbox->calls_to_sweep = kept + FEWEST_CALLS_TO_SWEEP;
}

void checker_outbox_tidy(struct checker_outbox *outbox)
{
    if (outbox->entries.count > 0 && outbox->calls_to_sweep-- == 0)
        checker_outbox_sweep(outbox);
}

void checker_outbox_abandon(struct checker_outbox *outbox)
{
    checker_outbox_sweep(outbox);
    for (size_t i = 0; i < outbox->entries.count; i++)
        PMPI_REAL(Request_free)(&outbox->entries.items[i].request);
    outbox->entries.count = 0;
}
