/* What the libraries that only trace have in common. The checker does these things its own way. */
#ifndef VT_PMPI_TRACER_H
#define VT_PMPI_TRACER_H

#include <stdbool.h>

/* For struct pmpi_variant. */
bool pmpi_tracer_start(void);
void pmpi_tracer_opened(void);

#endif
