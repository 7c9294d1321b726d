/* The formats of other tools; docs/exchange.md says what becomes what. A function that fails
 * leaves an earlier export as it was.
 * `most_polls` is that of timeline_open(). */
#ifndef VT_ANALYZER_EXPORT_EXPORT_H
#define VT_ANALYZER_EXPORT_EXPORT_H

#include "analyzer/model/selection.h"

/* Writes `folder`/`name`.otf2 and the files that go with it. Only in a build with HAVE_OTF2. */
bool export_otf2(struct trace *trace, int64_t most_polls, const char *folder, const char *name,
                 char **error);

/* Heeds the selection's interval and ranks. */
bool export_perfetto(struct trace *trace, int64_t most_polls, const struct selection *selection,
                     const char *path, char **error);

#endif
