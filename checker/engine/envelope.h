/* The envelope of a message, or what a receive asks for. */
#ifndef VT_CHECKER_ENGINE_ENVELOPE_H
#define VT_CHECKER_ENGINE_ENVELOPE_H

#include <stdbool.h>
#include <stdint.h>

/* In a receive, `source` and `tag` may be CHECKER_ANY. */
struct checker_envelope {
    uint64_t identity; /* of the communicator */
    int32_t source;    /* as the communicator counts */
    int32_t tag;
};

enum {
    CHECKER_ANY = -1
};

static inline bool checker_envelope_fits(struct checker_envelope wanted,
                                         struct checker_envelope given)
{
    return wanted.identity == given.identity &&
           (wanted.source == CHECKER_ANY || wanted.source == given.source) &&
           (wanted.tag == CHECKER_ANY || wanted.tag == given.tag);
}

#endif
