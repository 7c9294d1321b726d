/* What the files of stftool share. A `char *` result is NULL, or an error for the caller to free.
 */
#ifndef VT_TOOLS_STFTOOL_H
#define VT_TOOLS_STFTOOL_H

#include "analyzer/export/ascii.h"
#include "config/settings.h"
#include "tools/reading.h"

struct stftool {
    struct reading reading;
    struct vt_settings settings;
    struct ascii ascii;
};

/* Fills ascii.requests. False after printing an error. */
bool stftool_parse_requests(struct stftool *tool);

/* Does what the --print-* flags ask for, and tells whether there were any. */
char *stftool_print_lists(const struct stftool *tool, bool *printed);

/* Writes `name`.sum.*; an empty `name` stands for the trace's. */
bool stftool_write_summaries(const char *trace, const char *name, char **error);

#endif
