/* The name by which the program knows a buffer, from the debug information of its frames. */
#ifndef VT_UTIL_VARIABLE_NAME_H
#define VT_UTIL_VARIABLE_NAME_H

#include <stdint.h>

struct vt_variable {
    char name[128];  /* "u" or "grid->cells"; empty if none is known */
    uint64_t offset; /* of the address, in the variable or in the array that it points to */
};

/* Looks at the calling thread's frames from the return address `caller` outwards, and at the global
 * variables. A variable counts for more than a parameter. It can take milliseconds. */
struct vt_variable vt_variable_at(const void *address, const void *caller);

#endif
