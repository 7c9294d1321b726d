/* The command's side of stf/question.h. */
#ifndef VT_ANALYZER_MODEL_ASKING_H
#define VT_ANALYZER_MODEL_ASKING_H

#include "analyzer/model/running.h"

/* Asks, and waits for the ranks that may be alive. Adds their nodes' answers to the snapshot, and
 * sets `question` or `why_not_asked`. */
void asking_collect(const struct trace *trace, bool with_stacks, struct running *running);

/* Adds a copy of the file `path` under the name `name`. False if it cannot be read. */
bool asking_add_copy(stf_snapshot *snapshot, const char *path, const char *name);

#endif
