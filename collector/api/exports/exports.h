/* The files of this folder go into every library that programs link with, so that a preloaded one
 * takes over from a linked one. With VT_NULL_LIBRARY they make libVTnull, which has no collector:
 * the compiler drops the calls of it. With VT_CS_LIBRARY they go into libVTcs, which has no MPI. */
#ifndef VT_COLLECTOR_API_EXPORTS_EXPORTS_H
#define VT_COLLECTOR_API_EXPORTS_EXPORTS_H

#include "collector/api/api.h"

#include <stddef.h>

#ifndef VT_NULL_LIBRARY
#define VT_NULL_LIBRARY 0
#endif

#ifndef VT_CS_LIBRARY
#define VT_CS_LIBRARY 0
#endif

#define CALLER __builtin_return_address(0)

/* The result of `call`, or in libVTnull `instead`. */
#define RUN_OR(instead, call) (VT_NULL_LIBRARY ? (instead) : (call))
#define RUN(call) RUN_OR(VT_OK, call)

/* For the functions that only libVTcs has. */
#define RUN_IN_CS(call) (VT_CS_LIBRARY ? (call) : RUN(VT_ERR_NOTIMPLEMENTED))

/* Stores the number that `call` gives in `*out`, or 0 if it fails, and yields the error code. */
#define GIVE_OR(instead, out, call) ((out) ? give(out, RUN_OR(instead, call)) : VT_ERR_BADARG)
#define GIVE_HANDLE(out, call) GIVE_OR(VT_MAX_USERCODE + 1, out, call)

static inline int give(int *out, int result)
{
    *out = result < 0 ? 0 : result;
    return result < 0 ? -result : VT_OK;
}

#endif
