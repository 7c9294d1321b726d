/* libVT: traces, and does nothing else. */
#include "pmpi/call.h"
#include "pmpi/tracer.h"

const struct pmpi_variant pmpi_variant = {.start = pmpi_tracer_start, .opened = pmpi_tracer_opened};
