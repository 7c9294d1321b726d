/* The program's buffers: the LOCAL:MEMORY checks. All functions are thread-safe, do nothing for a
 * check that is off, never crash on a bad address and never touch device memory. */
#ifndef VT_CHECKER_CHECKS_MEMORY_MEMORY_H
#define VT_CHECKER_CHECKS_MEMORY_MEMORY_H

#include "checker/facts/types/types.h"

/* Start it after the signal handlers are in place: it puts its own in front of them. */
extern const struct checker_family checker_memory_family;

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

/* In a buffer of predefined integers of at most 8 bytes: the index and the bits of the first whose
 * top bit is set, or -1. */
int64_t checker_memory_find_top_bit(const struct checker_buffer *buffer, uint64_t *bits);

/* An argument that is no buffer, such as a status or an array of counts. */
struct checker_array {
    const void *start;
    int64_t length, item_size;
    const char *name;
    bool may_be_unfilled; /* so too little room is only a warning */
};

/* The next six return false if they have reported an error: skip the operation and fail with
 * MPI_ERR_BUFFER. Hold no lock. */

/* Tries a byte of each page, if MPI will read the buffer. */
bool checker_memory_check_readable(const struct pmpi_call *call,
                                   const struct checker_buffer *buffer);

/* Compares the buffer with the variable or the heap block that it starts in. */
bool checker_memory_check_place(const struct pmpi_call *call, const struct checker_buffer *buffer);

bool checker_memory_check_array(const struct pmpi_call *call, const struct checker_array *array);

/* For a block that a displacement has taken away from the call's buffer `argument`. */
bool checker_memory_check_displaced(const struct pmpi_call *call,
                                    const struct checker_buffer *block, const void *argument);

static inline bool checker_memory_check(const struct pmpi_call *call,
                                        const struct checker_buffer *buffer)
{
    return checker_memory_check_readable(call, buffer) && checker_memory_check_place(call, buffer);
}

/* Tries the first byte of memory that MPI is to use as it likes, such as that of a window. */
bool checker_memory_check_mapped(const struct pmpi_call *call, const void *base, int64_t size);

/* The check of place for a buffer that MPI may fill only in part, which gives a warning at most.
 * Returns how many bytes surely fit if not all do, else INT64_MAX. */
int64_t checker_memory_check_room(const struct pmpi_call *call,
                                  const struct checker_buffer *buffer);

/* Whether host memory surely has nothing at that address. */
bool checker_memory_is_unmapped(int64_t address);

/* Copies all of the buffer's bytes, in type map order, to `packed`. Reports nothing. */
enum checker_reading checker_memory_pack(const struct checker_buffer *buffer, void *packed);

/* The way back, for the first `bytes` bytes of a buffer that has been read before. */
void checker_memory_unpack(const struct checker_buffer *buffer, const void *packed, int64_t bytes);

/* While LOCAL:MEMORY:ILLEGAL_ACCESS is on, the dispatcher brackets every call with these, so that
 * MPI may touch the buffers that it owns. */
void checker_memory_enter_mpi(void);
void checker_memory_leave_mpi(const struct pmpi_call *call);

#endif
