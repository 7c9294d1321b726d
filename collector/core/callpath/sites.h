/* Defines the sites that call paths are chains of. All of these are thread-safe. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_SITES_H
#define VT_COLLECTOR_CORE_CALLPATH_SITES_H

#include "collector/core/callpath/unwind.h"
#include "stf/records.h"

#include <stdbool.h>
#include <stdint.h>

/* The site of a return address below the site `caller`, which may be 0. With `with_inlined`, each
 * function that the call was inlined into gets a site too. NVTX's own code gets none, so the
 * result may be `caller`. Sets `*was_named` if the address is new,
 * which can take milliseconds. Do not hold vt_lock(). */
uint32_t vt_define_level(const void *return_address, uint32_t caller, bool with_inlined,
                         bool *was_named);

/* The same for all levels of a walk. Returns the innermost site. */
uint32_t vt_define_walk(const struct vt_walk *walk, bool with_inlined, bool *was_named);

/* The site of a source line that the program names. */
uint32_t vt_define_line(const char *file, int line);

/* Or NULL. Brackets each look-up of names, which counters may leave out as our own work. */
extern void (*vt_sites_around_lookup)(bool begins);

#endif
