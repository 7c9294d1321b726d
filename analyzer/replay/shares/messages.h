/* Pairs sends with receives, in the receiver's share. All sends of a window are there before its
 * receives are looked at, so a receive takes the oldest send of its channel unless that is too
 * late to have been its message. */
#ifndef VT_ANALYZER_REPLAY_SHARES_MESSAGES_H
#define VT_ANALYZER_REPLAY_SHARES_MESSAGES_H

#include "analyzer/replay/shares/share.h"

/* The phase "start". `series` is not 0 for the parts that one thread logs for all ranks. */
void messages_start_send(struct share_state *share, struct shared_operation *send, uint64_t series);
void messages_finish_slowly(struct share_state *share, struct share_rank *rank,
                            struct shared_operation *operation);
void messages_skip_receives(struct share_state *share, uint32_t rank, uint64_t key, uint64_t count);
void messages_note_gap(struct share_state *share, uint32_t rank, int64_t time);
void messages_post_sends(struct share_state *share);

/* For a send, receive or probe that has its `channel`. */
VT_INLINE void messages_start(struct share_state *share, const struct share_rank *rank,
                              struct shared_operation *operation, uint64_t series)
{
    operation->home = rank->rank;
    if (VT_UNLIKELY(operation->is.channel == 0))
        return;
    if (operation->is.kind == STF_POST)
        MUST_PUSH(&share->actions,
                  (struct action){ACTION_POST, rank->rank, .operation = share_hold(operation)});
    else
        messages_start_send(share, operation, series);
}

VT_INLINE void messages_finish(struct share_state *share, struct share_rank *rank,
                               struct shared_operation *operation)
{
    const struct operation *is = &operation->is;
    if (VT_UNLIKELY(is->kind == STF_SEND ? operation->id != 0 : is->queued || is->channel == 0))
        messages_finish_slowly(share, rank, operation);
}

/* The phase "match". */
void messages_take_send(struct share_state *share, const struct operation_copy *copy);
void messages_take_end(struct share_state *share, const struct operation_copy *copy);
void messages_match(struct share_state *share);

/* The phase "follow". */
void messages_take_receive(struct share_state *share, const struct operation_copy *copy);

#endif
