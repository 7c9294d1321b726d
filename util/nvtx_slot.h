/* NVTX has room for one tool: the library that an environment variable names. */
#ifndef VT_UTIL_NVTX_SLOT_H
#define VT_UTIL_NVTX_SLOT_H

#include <stdlib.h>
#include <string.h>

#define VT_NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define VT_NVTX_LIBRARY "libVTcore.so"

/* The library of the tool that holds the slot, or NULL if that is none or a VeriTrace. */
static inline const char *vt_nvtx_other_tool(void)
{
    const char *path = getenv(VT_NVTX_VARIABLE);
    if (path == NULL || path[0] == '\0' || strncmp(basename(path), "libVT", strlen("libVT")) == 0)
        return NULL;
    return path;
}

/* Leaves the slot to another tool that has it. */
static inline void vt_nvtx_take_slot(const char *library)
{
    if (vt_nvtx_other_tool() == NULL)
        setenv(VT_NVTX_VARIABLE, library, 1);
}

#endif
