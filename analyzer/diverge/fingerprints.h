/* Reads the fingerprints of one thread, each with the call that it belongs to. */
#ifndef VT_ANALYZER_DIVERGE_FINGERPRINTS_H
#define VT_ANALYZER_DIVERGE_FINGERPRINTS_H

#include "analyzer/model/cursor.h"

struct counted_call {
    uint32_t function, site; /* `function` is 0 for no call */
    int64_t number;          /* among the thread's calls on that path, from 1 */
    int64_t time;
};

struct not_finite {
    int64_t nans, infinities;
    int64_t first, last, positions; /* as in util/payload_digest.h */
    uint32_t variable;              /* a label */
    int64_t start;                  /* the variable's element at which the buffer starts, or -1 */
};

struct fingerprint {
    uint64_t key;              /* of its path and role */
    uint64_t id;               /* the same in both runs for the n-th one with that key */
    struct counted_call call;  /* that began the operation */
    struct counted_call where; /* that read the data: a later one for a nonblocking receive */
    enum stf_fingerprint_role role;
    enum stf_kind record;
    uint32_t comm;
    int32_t peer, pattern, flags;
    int64_t tag, bytes, hash;
    double sum, magnitude;
    struct not_finite not_finite;
};

/* What to pass over. */
struct ignoring {
    const char *const *patterns; /* ends with NULL, or is NULL */
    struct vt_map paths;         /* from fingerprints_path_key() */
};

/* Set the first four fields and zero the rest. */
struct fingerprints {
    struct cursor *cursor;
    const uint64_t *site_keys;       /* or NULL for the ids of the sites */
    const struct ignoring *ignoring; /* or NULL */
    bool only_global_results;        /* of reductions over all ranks */

    unsigned ignored; /* the fingerprints_channel() of all that the thread gave on ignored paths */

    /* Private. */
    VT_ARRAY(struct fingerprint) ready; /* of one call */
    size_t taken;
    VT_ARRAY(struct path_count) paths;
    VT_ARRAY(uint64_t) ordinals;
    struct vt_map path_positions, ordinal_positions, expected;
    struct not_finite not_finite;
    int32_t target, pattern;
};

/* A bit that stands for messages, collectives, windows or files. */
unsigned fingerprints_channel(const struct fingerprint *seen);

/* Valid until the next call. NULL after the last. */
const struct fingerprint *fingerprints_next(struct fingerprints *reader);
void fingerprints_close(struct fingerprints *reader);

uint64_t fingerprints_path_key(const struct trace *trace, const uint64_t *site_keys,
                               struct counted_call call);

/* Whether a pattern names any function, routine, file, module or "file:line" of the trace. */
bool fingerprints_match_any(const struct trace *trace, const char *pattern);

#endif
