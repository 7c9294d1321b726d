/* The program's buffers: the LOCAL:MEMORY checks. All functions are thread-safe, do nothing for a
 * check that is off, never crash on a bad address and never touch device memory. */
#ifndef VT_CHECKER_MEMORY_MEMORY_H
#define VT_CHECKER_MEMORY_MEMORY_H

#include "checker/types/types.h"

/* Start it after the signal handlers are in place: it puts its own in front of them. */
extern const struct checker_family checker_memory_family;

/* One piece of memory that a call names. A v or w collective has one for each peer. */
struct checker_buffer {
    const void *base;
    MPI_Count count;
    struct checker_type *type; /* if NULL, the buffer is ignored */
    bool written;              /* MPI writes it; else it only reads it */
};

static inline int64_t checker_buffer_bytes(const struct checker_buffer *buffer)
{
    return buffer->type ? buffer->count * buffer->type->size : 0;
}

/* Warns if one of the call's buffers overlaps one that an active request owns, or another of the
 * call's own, unless both are only read. Leave out what MPI_IN_PLACE stands for. Returns whether
 * it found an overlap, after which the contents of the buffers prove nothing. */
bool checker_memory_check_overlap(const struct pmpi_call *call,
                                  const struct checker_buffer *buffers, size_t count);

enum checker_reading {
    CHECKER_READ,
    CHECKER_NOT_READ,  /* device memory, or a layout too intricate: draw no conclusion */
    CHECKER_UNREADABLE /* a fault */
};

/* Sums the buffer's first `bytes` bytes in type map order, so that both ends of a transfer get the
 * same value whatever their layouts. Reports nothing. */
enum checker_reading checker_memory_checksum(const struct checker_buffer *buffer, int64_t bytes,
                                             uint64_t *checksum);

/* Tries a byte of each page of a buffer that MPI will read. False if it has reported
 * LOCAL:MEMORY:INACCESSIBLE: skip the operation and fail with MPI_ERR_BUFFER. */
bool checker_memory_check_readable(const struct pmpi_call *call,
                                   const struct checker_buffer *buffer);

/* Copies all of the buffer's bytes, in type map order, to `packed`. Reports nothing. */
enum checker_reading checker_memory_pack(const struct checker_buffer *buffer, void *packed);

/* While LOCAL:MEMORY:ILLEGAL_ACCESS is on, the dispatcher brackets every call with these, so that
 * Valgrind lets MPI touch the buffers that it owns. */
void checker_memory_enter_mpi(void);
void checker_memory_leave_mpi(void);

#endif
