/* Communication that a program has reported through VT_log_*(). */
#ifndef VT_ANALYZER_REPLAY_LOGGED_H
#define VT_ANALYZER_REPLAY_LOGGED_H

#include "analyzer/replay/matcher.h"

/* Whether the trace may have any. Any rank can report another's part, and long after its start. */
bool logged_occurs(const struct trace *trace);

/* Fills in the finished operation of a LOGGED record. `call` has its thread, the function around it
 * and its time. False if it stands for none. */
bool logged_describe(const struct trace *trace, struct call call, const union event_keys *keys,
                     const int64_t *values, struct operation *operation);

/* Starts and finishes the operation that a LOGGED record of `thread` describes. Both happen at the
 * time of the record, so visitors see time run forward; only then does the start move back. */
void logged_replay(struct matcher *matcher, const struct thread *thread, const struct event *event);

#endif
