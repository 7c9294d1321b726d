/* Moves and removes the files of a trace. At every moment the trace is whole under one name. */
#ifndef VT_ANALYZER_EXPORT_COMPONENTS_H
#define VT_ANALYZER_EXPORT_COMPONENTS_H

#include "stf/archive.h"

/* Whether the file is the index, or is named as a part of this run. A backup of the trace whose
 * name only starts alike is not. */
bool components_include(const struct stf_archive *archive, size_t file);

/* Whether `path` is another name for one of the trace's files. */
bool components_hold(const struct stf_archive *archive, const char *path);

/* Fails if a job is writing the trace `path`. Otherwise no job takes that name from now on. */
bool components_claim(const char *path, char **error);

/* The same for an open trace. Fails too if it was opened through a link to its index. */
bool components_claim_to_remove(const struct stf_archive *archive, char **error);

/* The protocol file that goes by the trace's name, for the caller to free. */
char *components_protocol(const char *path);

/* `target` is the new index; a trace of that name is replaced. */
bool components_move(const struct stf_archive *archive, const char *target, char **error);

bool components_remove(const struct stf_archive *archive, bool with_protocol, char **error);

#endif
