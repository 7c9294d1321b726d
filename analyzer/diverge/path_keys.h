/* Numbers by which two traces know the same call path. Another build has other addresses, and may
 * have other lines, or lack the frames of tail calls; so as much of a path counts as both agree on.
 */
#ifndef VT_ANALYZER_DIVERGE_PATH_KEYS_H
#define VT_ANALYZER_DIVERGE_PATH_KEYS_H

#include "analyzer/model/trace.h"

struct path_keys {
    uint64_t *of_sites[2]; /* for each trace, by site */
    const char *basis;     /* what they are made of, in words; NULL for whole paths */
    int details;           /* private */
};

/* False if the traces seem to be of different programs. Else the caller frees `of_sites`. */
bool path_keys_choose(const struct trace *const traces[2], struct path_keys *keys);

/* The keys of a third trace's sites, made in the same way. The caller frees them. */
uint64_t *path_keys_like(const struct path_keys *keys, const struct trace *trace);

#endif
