/* The grammar of the paths that nvtxScopeRegister takes. Needs no NVTX header. */
#ifndef VT_COLLECTOR_SOURCES_NVTX_SCOPE_PATH_H
#define VT_COLLECTOR_SOURCES_NVTX_SCOPE_PATH_H

#include <stdbool.h>
#include <stddef.h>

struct nvtx_scope_node {
    const char *text; /* in the path, with its key and its escapes */
    size_t length;
    char meaning[128]; /* of a GPU or CPU form, in words; else empty */
};

/* Reads the next node and moves `*path` past it. False at the end, and at a fault, which is then
 * described in `*fault`. */
bool nvtx_scope_path_next(const char **path, struct nvtx_scope_node *node, const char **fault);

#endif
