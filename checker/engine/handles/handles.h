/* Which communicators, groups, operations, windows, files and infos the program has freed.
 * A handle that we never saw made is never taken to be freed. Thread-safe. */
#ifndef VT_CHECKER_ENGINE_HANDLES_HANDLES_H
#define VT_CHECKER_ENGINE_HANDLES_HANDLES_H

#include "checker/engine/report/origin.h"

/* Whether the function makes or frees such a handle. */
bool checker_handles_concern(const struct pmpi_function *function);

/* The handle that a call is about to free. */
struct checker_handle {
    bool known;
    uint8_t meaning;
    uint64_t key;
};

/* Around a call of such a function; the second only if it succeeded. */
void checker_handles_before(const struct pmpi_call *call, struct checker_handle *given);
void checker_handles_after(const struct pmpi_call *call, const struct checker_handle *given);

/* An MPI_File_open has failed, and need not have set its handle. Unless that is an open file's, it
 * counts as freed by that call. */
void checker_handles_note_unopened(const struct pmpi_call *call);

/* Whether the handle is freed. If so, and `freed_at` is not NULL, also gives the call that did it.
 */
bool checker_handles_freed(enum pmpi_meaning meaning, uint64_t key,
                           struct checker_origin *freed_at);

/* How often the program has been given the handle and not freed it; 0 if that is unknown. */
int64_t checker_handles_count(enum pmpi_meaning meaning, uint64_t key);

/* Whether it is neither null nor freed. */
bool checker_handles_usable(enum pmpi_meaning meaning, uint64_t key);

/* The handle that parameter `position` holds or points to. False if the pointer is NULL. */
bool checker_handles_read(const struct pmpi_call *call, int position, uint64_t *key);

#endif
