/* The one replay of a whole trace, which yields its summary and all its links. */
#ifndef VT_VIEWER_RELATIONS_H
#define VT_VIEWER_RELATIONS_H

#include "analyzer/summary/summary.h"
#include "viewer/links.h"

/* The steps of `path` come last first. */
struct summary relations_find(struct trace *trace, const struct selection *whole,
                              struct links *operations, struct links *waits, struct links *path);

/* False if the retired operation stands for no link. */
bool relations_link_of(const struct trace *trace, const struct operation *operation,
                       union link *link);
void relations_link_of_wait(const struct trace *trace, const struct wait *wait, union link *link);

/* Leaves a note if links could not be written. */
void relations_check_file(struct trace *trace, const struct link_file *file);

/* A file without a name, in $TMPDIR. Sets `error` if there can be none. */
struct link_file relations_temporary_file(void);

#endif
