/* The program's buffers, and how to read them. All functions are thread-safe, never crash on a bad
 * address and never touch device memory. */
#ifndef VT_CHECKER_FACTS_MEMORY_BUFFER_H
#define VT_CHECKER_FACTS_MEMORY_BUFFER_H

#include "checker/facts/types/types.h"

/* One piece of memory that a call names. A v or w collective has one for each peer. */
struct checker_buffer {
    const void *base;
    MPI_Count count;
    struct checker_type *type; /* if NULL, the buffer is ignored */
    bool written;              /* MPI writes it; else it only reads it */
};

/* The datatype of an empty buffer may be junk. */
static inline struct checker_buffer checker_buffer_of(const void *base, MPI_Count count,
                                                      MPI_Datatype datatype, bool written)
{
    return (struct checker_buffer){base, count, count > 0 ? checker_type_of(datatype) : NULL,
                                   written};
}

static inline int64_t checker_buffer_bytes(const struct checker_buffer *buffer)
{
    return buffer->type ? buffer->count * buffer->type->size : 0;
}

/* False if the buffer is empty or its layout is unknown. */
static inline bool checker_buffer_region(const struct checker_buffer *buffer,
                                         struct checker_region *region)
{
    if (!buffer->type || buffer->count <= 0 || buffer->type->layout.runs.count == 0)
        return false;
    *region = (struct checker_region){&buffer->type->layout, (intptr_t)buffer->base, buffer->count};
    return true;
}

enum checker_reading {
    CHECKER_READ,
    CHECKER_NOT_READ,  /* device memory, or a layout too intricate: draw no conclusion */
    CHECKER_UNREADABLE /* a fault */
};

/* Sums the buffer's first `bytes` bytes in type map order, so that both ends of a transfer get the
 * same value whatever their layouts. Reports nothing. */
enum checker_reading checker_memory_checksum(const struct checker_buffer *buffer, int64_t bytes,
                                             uint64_t *checksum);

/* In a buffer of predefined integers of at most 8 bytes: the index and the bits of the first whose
 * top bit is set, or -1. */
int64_t checker_memory_find_top_bit(const struct checker_buffer *buffer, uint64_t *bits);

/* Whether host memory surely has nothing at that address. */
bool checker_memory_is_unmapped(int64_t address);

/* Copies all of the buffer's bytes, in type map order, to `packed`. Reports nothing. */
enum checker_reading checker_memory_pack(const struct checker_buffer *buffer, void *packed);

/* The way back, for the first `bytes` bytes of a buffer that has been read before. */
void checker_memory_unpack(const struct checker_buffer *buffer, const void *packed, int64_t bytes);

/* Tries a byte of each page. If the buffer is unreadable, `*fault` is where. */
enum checker_reading checker_memory_try(const struct checker_buffer *buffer, void **fault);

#endif
