/* Works out a datatype's signature and layout from what MPI says about it. */
#ifndef VT_CHECKER_FACTS_TYPES_DECODE_H
#define VT_CHECKER_FACTS_TYPES_DECODE_H

#include "checker/facts/types/types.h"
#include "pmpi/envelope.h"

/* A new reference, or NULL without memory. */
struct checker_type *checker_type_decode(MPI_Datatype handle);

/* Whether a datatype with this combiner has no parts, and must not be freed. */
bool checker_combiner_is_predefined(int combiner);

#endif
