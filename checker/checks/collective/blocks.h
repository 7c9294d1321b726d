/* The data of a collective operation, as blocks that go from one rank to another. What the standard
 * calls insignificant on this rank is never looked at. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_BLOCKS_H
#define VT_CHECKER_CHECKS_COLLECTIVE_BLOCKS_H

#include "checker/checks/memory/memory.h"
#include "checker/checks/params/params.h"

enum {
    CHECKER_EVERY_PEER = -1, /* the same block goes to all, or is combined from all */
    CHECKER_NO_PEER = -2     /* it only stands for memory */
};

struct checker_block {
    struct checker_buffer buffer; /* not empty */
    uint64_t checksum;
    int peer; /* as a message on the communicator would name it, or one of the above */
    bool incoming;
    bool borrowed; /* it has no memory of its own, as with MPI_IN_PLACE */
};

/* It points into itself, so it must stay in place. */
struct checker_blocks {
    struct checker_block *items;
    size_t count, capacity;
    bool incomplete; /* memory ran out, or a datatype is unknown */
    struct checker_block few[2];
};

static inline void checker_blocks_init(struct checker_blocks *blocks)
{
    blocks->items = blocks->few;
    blocks->count = 0;
    blocks->capacity = VT_COUNT_OF(blocks->few);
    blocks->incomplete = false;
}

void checker_blocks_free(struct checker_blocks *blocks);

/* Checks the root, buffers, counts, datatypes and reduction of a call of the family `collective`,
 * and adds its blocks. False at the first fault. */
bool checker_blocks_describe(struct checker_blocks *blocks, const struct pmpi_call *call,
                             const struct checker_comm *comm, struct checker_fault *fault);

/* Writes the memory of the blocks to `buffers`, which has room for one each, joining neighbours.
 * Returns how many there are. */
size_t checker_blocks_memory(const struct checker_blocks *blocks, struct checker_buffer *buffers);

#endif
