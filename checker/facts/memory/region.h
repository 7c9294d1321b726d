/* From a buffer in MPI's terms to its addresses. */
#ifndef VT_CHECKER_FACTS_MEMORY_REGION_H
#define VT_CHECKER_FACTS_MEMORY_REGION_H

#include "checker/checks/memory/memory.h"

/* False if the buffer is empty or its layout is unknown. */
static inline bool checker_buffer_region(const struct checker_buffer *buffer,
                                         struct checker_region *region)
{
    if (!buffer->type || buffer->count <= 0 || buffer->type->layout.runs.count == 0)
        return false;
    *region = (struct checker_region){&buffer->type->layout, (intptr_t)buffer->base, buffer->count};
    return true;
}

#endif
