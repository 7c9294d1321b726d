/* A pool of compressors, as many as there have been threads flushing at once. */
#ifndef VT_COLLECTOR_CORE_STREAMS_PACKING_H
#define VT_COLLECTOR_CORE_STREAMS_PACKING_H

#include "stf/chunk.h"

/* NULL without memory. */
struct stf_packer *vt_packer_take(void);

/* Takes NULL too. */
void vt_packer_return(struct stf_packer *packer);

#endif
