/* What ACTIVITY, STATE and SYMBOL say about the functions that have been defined. */
#ifndef VT_COLLECTOR_FILTER_NAMES_H
#define VT_COLLECTOR_FILTER_NAMES_H

#include "config/rules.h"

/* For vt_define_function(), with vt_lock() held. */
void vt_names_add(uint32_t function, const char *class_name, const char *name);

/* The effect on `function` when it begins inside `outer` (or 0) at the return address `caller` (or
 * NULL). Its levels are always set. Slow; do not hold vt_lock(). */
struct vt_state_effect vt_names_effect(uint32_t function, uint32_t outer, const void *caller);

#endif
