/* For a user of the cache that unwinds by itself, and has its own meaning for `site`. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_REMEMBER_H
#define VT_COLLECTOR_CORE_CALLPATH_REMEMBER_H

#include "collector/core/callpath/cache.h"

void vt_paths_remember(struct vt_paths *paths, uint64_t key, const struct vt_walk *walk,
                       uint32_t site);

#endif
