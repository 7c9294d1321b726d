/* An operation against its target: bounds and types. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_RMA_TARGET_H
#define VT_CHECKER_CHECKS_RMA_TARGET_H

#include "checker/checks/rma/window.h"

void checker_targets_start(void);

/* The target buffer. Its base is an offset into the target's memory, or an address in a dynamic
 * window. */
struct checker_buffer checker_target_of(const struct checker_window *window,
                                        const struct pmpi_call *call);

/* A report of an error, with its class in `*error`, or NULL. Warnings follow on unlock, and only
 * the target can check the bounds of a dynamic window. */
struct checker_report *checker_target_check(struct checker_window *window,
                                            const struct pmpi_call *call,
                                            const struct checker_buffer *origin,
                                            const struct checker_buffer *target,
                                            const struct checker_buffer *result, int *error);

#endif
