/* LOCAL:MPI:NOT_PORTABLE: what works with this MPI, but is not promised by the standard. */
#ifndef VT_CHECKER_CHECKS_PARAMS_PORTABILITY_H
#define VT_CHECKER_CHECKS_PARAMS_PORTABILITY_H

#include "checker/engine/family.h"

enum {
    CHECKER_PORTABLE_TAG_LIMIT = 32767
};

extern const struct checker_family checker_portability_family;

/* `call` uses a valid tag above that limit. */
void checker_portability_note_tag(const struct pmpi_call *call, int tag) VT_COLD;

/* `call` applies the predefined `operation` to MPI_CHAR. */
void checker_portability_note_char(const struct pmpi_call *call, const char *operation) VT_COLD;

#endif
