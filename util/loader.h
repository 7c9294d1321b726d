/* Using the dynamic loader without the program noticing. */
#ifndef VT_UTIL_LOADER_H
#define VT_UTIL_LOADER_H

/* Any call of dlopen(), dlsym() or dlclose() discards the error that the program has yet to fetch
 * with dlerror(), and frees the text that it has fetched. This sets both aside until the end of the
 * enclosing block, and then discards our own errors. It keeps errno over the block too. */
#define VT_KEEP_DLERROR()                                                                          \
    const struct vt_dlerror vt_kept_dlerror __attribute__((cleanup(vt_dlerror_restore), unused)) = \
        vt_dlerror_hide()

struct vt_dlerror {
    void *result;
    int saved_errno;
};

struct vt_dlerror vt_dlerror_hide(void);
void vt_dlerror_restore(const struct vt_dlerror *kept);

/* The C library's dlsym(). For MPI's names, that of a front answers with the front's stubs. */
typedef void *vt_dlsym(void *library, const char *name);
vt_dlsym *vt_libc_dlsym(void);

#endif
