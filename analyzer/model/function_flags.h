/* What a function means, where its definition does not say: in traces of earlier releases, in
 * imports, and for the calls of OpenMP, OpenSHMEM, CUDA and HIP, which have no row in pmpi/table/.
 */
#ifndef VT_ANALYZER_MODEL_FUNCTION_FLAGS_H
#define VT_ANALYZER_MODEL_FUNCTION_FLAGS_H

#include "analyzer/model/trace.h"

/* The flags of a FUNCTION record that lacks STF_FLAGS_STATED. */
int64_t function_flags_by_name(const struct function *function);

#endif
