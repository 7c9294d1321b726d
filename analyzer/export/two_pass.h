/* A replay that knows, when a send or a collective starts, how it will end. It runs twice. */
#ifndef VT_ANALYZER_EXPORT_TWO_PASS_H
#define VT_ANALYZER_EXPORT_TWO_PASS_H

#include "analyzer/replay/replay.h"

struct operation_end {
    int64_t finished;              /* for a send: when its receive does */
    const struct thread *receiver; /* NULL if the message is not received in the trace */
};

static inline bool two_pass_is_received(const struct operation *operation)
{
    return operation->kind == STF_POST && operation->outcome == STF_COMPLETED;
}

/* The visitor's `started` finds a struct operation_end in `user_pointer` of each SEND and
 * COLLECTIVE, valid during that call. Their `user_number` counts them from 1. */
bool two_pass_run(struct trace *trace, const char *pass, const struct replay_visitor *visitor,
                  char **error);

#endif
