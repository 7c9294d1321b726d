/* Finds one call among those that start in a selection. Runs of polls and marks count as calls. */
#ifndef VT_VIEWER_SEARCH_H
#define VT_VIEWER_SEARCH_H

#include "analyzer/model/selection.h"
#include "util/json.h"

struct instance {
    bool found;
    uint32_t thread, function, site;
    int64_t start, end;
    int64_t overhead; /* VeriTrace's own work inside it, which does not make it longer */
};

/* `functions` has a flag for each function of the trace. */
struct instance search_first(struct trace *trace, const struct selection *selection,
                             const bool *functions);

/* Replaces each instance that is not yet found with the longest call of its function at its site.
 * Function 0 stands for VeriTrace's own work. */
void search_longest(struct trace *trace, const struct selection *selection,
                    struct instance *instances, size_t count);

/* Null unless it was found. */
void instance_put(struct vt_json *json, const char *key, const struct instance *instance);

#endif
