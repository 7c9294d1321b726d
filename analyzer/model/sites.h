/* Builds trace->sites from the SITE records of all processes. */
#ifndef VT_ANALYZER_MODEL_SITES_H
#define VT_ANALYZER_MODEL_SITES_H

#include "analyzer/model/trace.h"

struct site_table {
    struct trace *trace;
    struct trace_opening how;
    struct debug_names *debug_names;
    struct vt_map addresses, places, paths;
    id_list levels; /* for each address its places, outermost first, and then 0 */
};

void sites_begin(struct site_table *table, struct trace *trace, struct trace_opening how);

/* The id of a call below the site `caller`. Of `call`, only what a SITE record has is looked at,
 * as the trace's own strings. `build_id` is that of its module, or NULL. */
uint32_t sites_add(struct site_table *table, uint32_t caller, struct site call,
                   const char *build_id);

/* Completes the sites, and the names of the instructions. */
void sites_end(struct site_table *table);

#endif
