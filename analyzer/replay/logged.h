/* Communication that a program has reported through VT_log_*(). */
#ifndef VT_ANALYZER_REPLAY_LOGGED_H
#define VT_ANALYZER_REPLAY_LOGGED_H

#include "analyzer/replay/matcher.h"

/* Starts and finishes the operation that a LOGGED record of `thread` describes. Both happen at the
 * time of the record, so visitors see time run forward; only then does the start move back. */
void logged_replay(struct matcher *matcher, const struct thread *thread, const struct event *event);

#endif
