/* The hash of a payload, and enough about its real numbers to tell how much two of them differ. The
 * result does not depend on the processor, or on the program's floating-point state. */
#ifndef VT_UTIL_PAYLOAD_DIGEST_H
#define VT_UTIL_PAYLOAD_DIGEST_H

#include "util/checksum.h"

#include <stdbool.h>

/* All zeros is empty. */
struct vt_digest {
    uint64_t hash;
    /* Of the finite numbers. In the sum they have weights from 1 to 2 by their place, so that it
     * shows a change of order too; the first has weight 1. */
    double sum, magnitude;

    /* The others. `first` and `last` are elements, of the NaNs if there are any. `positions` is the
     * sum of their elements, which tells where one more has appeared. */
    int64_t nans, infinities;
    int64_t first, last, positions;

    /* Set these to say which element the next byte belongs to. `position` counts the bytes. */
    int64_t first_element;
    size_t position, element_bytes;
    bool has_quads; /* the next numbers are Fortran's real(16), which long double may not be */
};

/* `width` is the size of the real numbers that the bytes hold, or 0 if they hold none. This raises
 * no floating-point exception. */
void vt_digest_add(struct vt_digest *digest, const char *bytes, size_t size, size_t width);

#endif
