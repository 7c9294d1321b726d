/* Messages and requests: the GLOBAL:MSG, LOCAL:REQUEST and LOCAL:BUFFER checks. */
#ifndef VT_CHECKER_CHECKS_P2P_P2P_H
#define VT_CHECKER_CHECKS_P2P_P2P_H

#include "checker/checks/memory/memory.h"
#include "checker/engine/progress/meeting.h"

/* Handles sends, receives, probes and everything done to a request. List it last: it also takes
 * every other function that makes a request, if no family before it has. */
extern const struct checker_family checker_p2p_family;

/* What another family hangs on a request. Every member may be zero. */
struct checker_attachment {
    struct checker_companion *companion;

    /* Whom the request waits for. It must last until the companion is released, and is read only
     * while the request is active, so the companion's start() may count it up. */
    const struct checker_meeting *meeting;

    /* Copied. They are owned, and checked for overlap and modification, whenever the request is
     * active: do not call checker_memory_check_overlap() for them. */
    const struct checker_buffer *buffers;
    size_t buffer_count;
};

/* If set, it is told of the first `count` items of a send buffer before MPI reads them, and of a
 * receive buffer once MPI has written them. The engine's lock is held. */
typedef void checker_observer(const struct checker_buffer *buffer, int64_t count,
                              const struct checker_origin *origin);
extern checker_observer *checker_transfer_observer;

/* Takes charge of `*call->args.request`, which pmpi_forward() has just made. Every handler that
 * makes a request must call it, with a NULL attachment if it has none: MPI hands out one handle for
 * many finished requests, and this puts a handle of its own in such a one's place. Without memory
 * it releases the companion at once. */
void checker_request_adopt(struct pmpi_call *call, const struct checker_attachment *attachment);

/* The handler of any other function that makes a request. */
pmpi_interceptor checker_call_other;

#endif
