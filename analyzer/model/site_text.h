/* The texts by which users know a call site. */
#ifndef VT_ANALYZER_MODEL_SITE_TEXT_H
#define VT_ANALYZER_MODEL_SITE_TEXT_H

#include "analyzer/model/trace.h"

/* Sets `location`, `short_location` and `level`. */
void site_text_write(struct trace *trace, struct site *site);

/* "function (file:line) < its caller (file:line) < ...", for the caller to free. */
char *site_text_stack(const struct trace *trace, uint32_t id);

#endif
