#include "checker/p2p/p2p.h"

/* Requests are not followed yet. */
void checker_request_adopt(struct pmpi_call *call, const struct checker_attachment *attachment)
{
    (void)call;
    (void)attachment;
}

const struct checker_family checker_p2p_family = {0};
