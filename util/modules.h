/* The executable and the shared libraries of this process. */
#ifndef VT_UTIL_MODULES_H
#define VT_UTIL_MODULES_H

#include <stdint.h>

struct vt_module {
    const char *name; /* as the loader has it: empty for the executable; NULL for no module */
    uintptr_t bias;   /* added to the addresses in its file */
};

/* Unlike dladdr(), this searches no symbol table and does not wait for a dlopen() to end. */
struct vt_module vt_module_at(const void *address);

#endif
