/* The program's buffers: the LOCAL:MEMORY checks. All functions are thread-safe, do nothing for a
 * check that is off, never crash on a bad address and never touch device memory. */
#ifndef VT_CHECKER_CHECKS_MEMORY_MEMORY_H
#define VT_CHECKER_CHECKS_MEMORY_MEMORY_H

#include "checker/facts/memory/buffer.h"

/* Start it after the signal handlers are in place: it puts its own in front of them. */
extern const struct checker_family checker_memory_family;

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

/* While a check needs watchpoints, the dispatcher brackets with these every call in which MPI may
 * touch the buffers that it owns. */
void checker_memory_enter_mpi(void);
void checker_memory_leave_mpi(const struct pmpi_call *call);

#endif
