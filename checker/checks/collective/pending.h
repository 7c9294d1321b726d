/* What goes along with the request of a nonblocking or persistent collective. */
#ifndef VT_CHECKER_CHECKS_COLLECTIVE_PENDING_H
#define VT_CHECKER_CHECKS_COLLECTIVE_PENDING_H

#include "checker/checks/collective/part.h"

/* Hands the request that `call` has made to checker/checks/p2p/. `part` is NULL if the members do
 * not meet. With `audited`, its outgoing blocks have been summed. */
void checker_pending_adopt(struct pmpi_call *call, struct checker_part *part, bool audited,
                           const struct checker_buffer *buffers, size_t buffer_count);

#endif
