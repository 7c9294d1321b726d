/* The texts by which users know a call site. */
#ifndef VT_ANALYZER_SITE_TEXT_H
#define VT_ANALYZER_SITE_TEXT_H

#include "analyzer/trace.h"

/* Sets `location`, `short_location` and `stack`. The site's caller must be in the trace. */
void site_write_texts(struct trace *trace, struct site *site);

#endif
