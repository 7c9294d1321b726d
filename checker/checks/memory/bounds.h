/* LOCAL:MEMORY:OUT_OF_BOUNDS and TYPE_MISMATCH: a buffer against the memory that it lies in.
 * The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_MEMORY_BOUNDS_H
#define VT_CHECKER_CHECKS_MEMORY_BOUNDS_H

#include "checker/checks/memory/memory.h"
#include "checker/engine/report/report.h"
#include "checker/facts/variables/home.h"

/* A report if the buffer, whose first byte is in `home`, leaves that. Else NULL. */
struct checker_report *checker_bounds_check(const struct pmpi_call *call,
                                            const struct checker_buffer *buffer,
                                            struct checker_home *home);

/* The same for a block of a v collective, against the home of the call's buffer argument. */
struct checker_report *checker_bounds_check_displaced(const struct pmpi_call *call,
                                                      const struct checker_buffer *block,
                                                      const void *argument);

/* The same for an argument that is no buffer. */
struct checker_report *checker_bounds_check_array(const struct pmpi_call *call,
                                                  const struct checker_array *array,
                                                  struct checker_home *home);

/* declared.c. Returns whether there is nothing more to find for this call site, variable and
 * datatype, whatever the count, the offset and the values. */
bool checker_declared_check(const struct pmpi_call *call, const struct checker_buffer *buffer,
                            const struct checker_home *home);

/* Whether the call takes a maximum or a minimum of the buffer's values. */
static inline bool checker_buffer_is_compared(const struct pmpi_call *call,
                                              const struct checker_buffer *buffer)
{
    return PMPI_HAS(call->function, op) && (call->args.op == MPI_MAX || call->args.op == MPI_MIN) &&
           (!buffer->written || call->args.sendbuf == MPI_IN_PLACE) &&
           !(call->function->flags & PMPI_PERSISTENT);
}

/* The type of all scalars of a new window's memory, if they surely are declared alike. Else NULL.
 */
const struct checker_shape *checker_declared_scalar(const struct pmpi_call *call, const void *base);

/* A report, still without its calls, if the datatype at `offset` into an array of `scalar` does not
 * fit that. `subject` names the array. */
struct checker_report *checker_declared_compare(const struct checker_type *type, int64_t offset,
                                                const struct checker_shape *scalar,
                                                const char *subject);

#endif
