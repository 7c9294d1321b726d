/* A counter's value as a table cell. */
#ifndef VT_TOOLS_COUNTERS_H
#define VT_TOOLS_COUNTERS_H

#include "analyzer/model/trace.h"
#include "tools/table.h"

/* Blank unless `value` is finite. */
void counters_put_value(struct table *table, const struct counter *counter, long double value);

#endif
