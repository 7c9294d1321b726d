/* GLOBAL:RMA:RACE: which accesses to a window conflict. Without that check these functions only
 * pass clocks on. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_RMA_RACES_H
#define VT_CHECKER_CHECKS_RMA_RACES_H

#include "checker/checks/rma/window.h"

enum checker_window_access {
    CHECKER_GET,
    CHECKER_PUT,
    CHECKER_ATOMIC,
    CHECKER_BUFFER,    /* from here on they are local: the memory is the buffer of an MPI call */
    CHECKER_TOUCH,     /* a load or a store that covers the byte */
    CHECKER_POLL,      /* the same, but it looks like the load by which a program polls */
    CHECKER_STORE,     /* at some time between two calls */
    CHECKER_SEEN_STORE /* the same, with the stack of the first touch in that time */
};

void checker_window_races_start(void);
void checker_window_races_begin(struct checker_window *window);

struct checker_remote_access {
    const struct pmpi_call *call;
    const struct checker_buffer *target;
    struct checker_text *records; /* where to note it, or NULL */
    const struct checker_origin *origin;
    uint64_t contents;
    bool is_fenced;
};

/* Before MPI gets the operation. */
void checker_window_races_note(struct checker_window *window, struct checker_peer *peer,
                               const struct checker_remote_access *access);

/* Those accesses are complete now. */
void checker_window_races_send(const struct checker_window *window, const struct checker_peer *peer,
                               struct checker_text *records);

/* The buffers of a one-sided operation may lie in windows, and MPI uses them until the operation is
 * complete at the origin. The first function adds a buffer to a list, and the second ends them all.
 */
struct checker_buffer_use;
void checker_window_races_use(const struct checker_buffer *buffer,
                              const struct checker_origin *origin,
                              struct checker_buffer_use **uses);
void checker_window_races_end_uses(struct checker_buffer_use **uses);

/* The program itself has been at a region of this member's memory: appends the record. */
void checker_window_races_own(const struct checker_window *window, enum checker_window_access kind,
                              const struct checker_region *region,
                              const struct checker_stack *stack, struct checker_text *records);

#endif
