/* Where a finding lies, as the stacks in its body tell. Uses no MPI type.
 *
 * Several calls lie in the innermost function that holds them all, and their place is the frames
 * from there inwards. The place of a single call, or of equal stacks, is the innermost frame. */
#ifndef VT_CHECKER_ENGINE_REPORT_PLACE_H
#define VT_CHECKER_ENGINE_REPORT_PLACE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    CHECKER_PLACE_STACKS = 8 /* further ones are ignored */
};

struct checker_place {
    uint64_t key;
    bool in_library; /* all of its frames are in shared libraries */

    /* Where calls conflict within one function, few frames tell one fault from another: those of
     * the place, and unless that is in a library, the line that called it. This is their hash. It
     * is 0 if any frame may matter, as for a single call. */
    uint64_t fault;
    int depths[CHECKER_PLACE_STACKS]; /* how many frames of each stack are in `fault`, or in `key`
                                       */
};

struct checker_place checker_place_of(const char *body);

/* Whether a module's path is that of a shared library. */
bool checker_is_library(const char *module);

#endif
