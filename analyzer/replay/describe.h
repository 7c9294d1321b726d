/* Fills in an operation from the record that starts it.
 */
#ifndef VT_ANALYZER_REPLAY_DESCRIBE_H
#define VT_ANALYZER_REPLAY_DESCRIBE_H

#include "analyzer/model/event.h"
#include "analyzer/model/operation.h"

static inline void describe_other(const struct trace *trace, const union event_keys *keys,
                                  const int64_t *values, struct operation *operation)
{
    switch (operation->kind) {
    case STF_COLLECTIVE:
        operation->comm = (uint32_t)keys->collective.comm;
        operation->type = (int32_t)keys->collective.pattern;
        operation->object = (uint32_t)keys->collective.function;
        operation->peer = (int32_t)keys->collective.root;
        operation->sent = keys->collective.sent;
        operation->received = keys->collective.received;
        operation->flags = keys->collective.flags;
        break;
    case STF_RMA:
        operation->sent = keys->rma.sent;
        operation->received = keys->rma.received;
        operation->flags = keys->rma.flags;
        /* fall through */
    case STF_RMA_SYNC:
        operation->object = (uint32_t)keys->rma.window;
        operation->comm = trace->windows.items[operation->object].comm;
        operation->type = (int32_t)keys->rma.access;
        operation->peer = (int32_t)keys->rma.target;
        break;
    case STF_IO:
        operation->object = (uint32_t)keys->io.file;
        operation->comm = trace->files.items[operation->object].comm;
        operation->type = (int32_t)keys->io.access;
        *(operation->type == STF_WRITE ? &operation->sent : &operation->received) = keys->io.bytes;
        operation->flags = keys->io.flags;
        operation->tag = values[0];
        break;
    default:
        break;
    }
}

VT_INLINE void describe(const struct trace *trace, const union event_keys *keys,
                        const int64_t *values, struct operation *operation)
{
    if (operation->kind != STF_SEND && operation->kind != STF_POST &&
        operation->kind != STF_PROBE) {
        describe_other(trace, keys, values, operation);
        return;
    }
    operation->comm = (uint32_t)keys->send.comm;
    operation->peer = (int32_t)keys->send.peer;
    operation->tag = keys->send.tag;
    if (operation->kind == STF_POST)
        operation->flags = keys->post.flags;
    if (operation->kind == STF_SEND) {
        operation->sent = keys->send.bytes;
        operation->flags = keys->send.flags;
    }
}

#endif
