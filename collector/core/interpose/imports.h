/* Leads the calls that modules make to other modules through the trampoline, by rewriting their
 * global offset tables. What no rule asks for is left as it is, and costs nothing. */
#ifndef VT_COLLECTOR_CORE_INTERPOSE_IMPORTS_H
#define VT_COLLECTOR_CORE_INTERPOSE_IMPORTS_H

#include "collector/core/files/image.h"
#include "collector/core/interpose/trampoline.h"
#include "util/array.h"

typedef VT_ARRAY(struct vt_image) vt_images;

/* Both run inside dl_iterate_phdr(), one thread at a time, and must not call the loader. */
struct vt_import_rule {
    /* Or NULL. Sees all modules, in the order of loading, whenever there are new ones. They stay
     * valid for the calls of `choose` that follow. */
    void (*scan_modules)(const vt_images *images);

    /* Whether to intercept the function `hook->name` for `importer`; if so, it fills in the hook.
     * A `target` that it leaves NULL becomes whatever the call would have reached. */
    bool (*choose)(const struct vt_image *importer, struct vt_hook *hook);

    bool sees_mpi; /* it is asked about the modules of the MPI library too */
};

/* Applies a rule to all modules, now and as more are loaded. The first rule to choose a
 * function has it. False on a processor for which there is no trampoline. */
bool vt_imports_add(const struct vt_import_rule *rule);

/* The same for a rule that `option` asks for, and that must not see VeriTrace's own calls. Rank 0
 * warns if that cannot be done. */
bool vt_imports_add_for(const char *option, const struct vt_import_rule *rule, int rank);

/* Whether the image is a part of the C library or of VeriTrace. */
bool vt_image_is_basic(const struct vt_image *image);

/* The same for the MPI library, with what it is built on. Only the image's name counts. */
bool vt_image_is_of_mpi(const struct vt_image *image);

#endif
