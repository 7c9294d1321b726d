/* Tells the caches of code addresses when a library goes. dlclose() does the same for any caller,
 * which dlopen() does not, so that is left alone. */
#include "util/modules.h"

#include <dlfcn.h>

typedef int closer(void *handle);

static int close_library(void *handle)
{
    static closer *_Atomic next;
    if (next == NULL)
        next = (closer *)dlsym(RTLD_NEXT, "dlclose");
    return vt_modules_close(next, handle);
}

/* The linker is asked for the first name, since a sanitizer's runtime has the second too. */
closer front_dlclose __attribute__((alias("close_library")));
closer dlclose __attribute__((weak, alias("close_library")));
