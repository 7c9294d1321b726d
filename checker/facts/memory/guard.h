/* LOCAL:MEMORY:ILLEGAL_ACCESS without Valgrind: guards a buffer that MPI is to fill.
 *
 * Where it can be arranged, MPI fills a stage in its place. Then any change to the buffer is the
 * program's, whenever the data arrives, and its pages can be closed. Watchpoints add the line for
 * its first bytes. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_MEMORY_GUARD_H
#define VT_CHECKER_FACTS_MEMORY_GUARD_H

#include "checker/engine/report/origin.h"
#include "checker/facts/memory/buffer.h"

struct checker_guard;

/* Whether this process uses guards. */
bool checker_guards_are_on(void);

/* `owner` and the buffer's type must outlast it. NULL if the buffer cannot be guarded. */
struct checker_guard *checker_guard_new(const struct checker_buffer *buffer,
                                        const struct checker_origin *owner);

/* Room for the buffer's bytes in type map order, or NULL: then MPI must get the buffer itself. */
void *checker_guard_stage(struct checker_guard *guard, const struct pmpi_call *call);

/* Another operation uses the buffer too, so it proves nothing. */
void checker_guard_relax(struct checker_guard *guard);

/* Reports what has happened to the buffer, unless `call` is NULL. Only the first call acts. */
void checker_guard_check(struct checker_guard *guard, const struct pmpi_call *call);

/* Moves the first `written` bytes from the stage, if there is one, and frees the guard. */
void checker_guard_end(struct checker_guard *guard, int64_t written);

/* The spans that other processes can reach, in which nothing is staged. */
extern bool (*checker_guard_is_exposed)(struct checker_span span);

#endif
