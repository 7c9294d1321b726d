/* libVT: traces, and does nothing else. */
#include "pmpi/call.h"

static bool start(void)
{
    return true;
}

const struct pmpi_variant pmpi_variant = {.start = start};
