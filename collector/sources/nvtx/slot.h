/* The library offers itself to NVTX as it is loaded. */
#ifndef VT_COLLECTOR_SOURCES_NVTX_SLOT_H
#define VT_COLLECTOR_SOURCES_NVTX_SLOT_H

/* Names this library in NVTX's variable, unless another tool is named. It may be called before any
 * constructor of ours has run. */
void vt_nvtx_offer_library(void);

#endif
