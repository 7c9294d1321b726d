/* What ACTIVITY, STATE and SYMBOL say about the functions that have been defined. */
#ifndef VT_COLLECTOR_CORE_STREAMS_NAMES_H
#define VT_COLLECTOR_CORE_STREAMS_NAMES_H

#include "config/rules.h"
#include "util/map.h"

struct vt_verdict {
    bool shown;
    uint8_t folding; /* enum vt_folding */
    bool has_levels; /* a rule gives its call path these, in place of PCTRACE's: */
    bool is_set;     /* always, so that no verdict is all zeros */
    uint16_t skip, depth;
};

/* One thread's verdicts so far. All zeros is empty. */
struct vt_decisions {
    struct vt_map known;
    unsigned generation;
    bool by_caller;
};

/* For vt_define_function(), with vt_lock() held. */
void vt_names_add(uint32_t function, const char *class_name, const char *name);

/* Before the collector starts: hides what `shows` refuses, whatever the rules say. */
void vt_names_restrict(bool (*shows)(const char *class_name, const char *name));

/* Outdates all verdicts: the settings have changed. */
void vt_names_reconsider(void);

/* The verdict on `function` when it begins inside `outer` (or 0) at the return address `caller` (or
 * NULL). Slow; do not hold vt_lock(). */
struct vt_verdict vt_names_judge(uint32_t function, uint32_t outer, const void *caller);

/* The same, remembered. Keeps errno. */
struct vt_verdict vt_names_decide(struct vt_decisions *decisions, uint32_t function, uint32_t outer,
                                  const void *caller);

#endif
