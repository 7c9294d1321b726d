/* Numbers by which two traces know the same call path. Another build has other addresses, and may
 * have other lines, or lack the frames of tail calls; so as much of a path counts as both agree on.
 */
#ifndef VT_ANALYZER_DIVERGE_PATH_KEYS_H
#define VT_ANALYZER_DIVERGE_PATH_KEYS_H

#include "analyzer/diverge/fingerprints.h"

struct path_keys {
    uint64_t *of_sites[2]; /* for each trace, by site */
    const char *basis;     /* what they are made of, in words; NULL for whole paths */
    bool is_one_build;

    /* Private. */
    int details;
    struct vt_map shared; /* the keys of paths that both traces have */
    struct vt_map merged; /* from a key to the one that replaces it */
};

/* False if the traces seem to be of different programs. */
bool path_keys_choose(const struct trace *const traces[2], struct path_keys *keys);
void path_keys_release(struct path_keys *keys);

/* A compiler turns calls into jumps, and makes one call of two. So two builds may have different
 * paths for the same call. This finds those that stand in for each other, as long as a thread does
 * the same in both runs. It may run for several threads at once. Afterwards, path_keys_merge()
 * gives them one key. */
void path_keys_learn(struct path_keys *keys, struct fingerprints readers[2]);
void path_keys_merge(struct path_keys *keys, const struct trace *const traces[2]);

/* The keys of a third trace's sites, made in the same way. The caller frees them. */
uint64_t *path_keys_like(const struct path_keys *keys, const struct trace *trace);

#endif
