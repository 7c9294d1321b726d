/* Finds who may have waited for whom in one-sided communication. One share keeps the open epochs of
 * each window, and takes all its synchronisations in the order of time. Where one of them lets
 * another thread go on, that thread gets a copy of it: a release. */
#ifndef VT_ANALYZER_REPLAY_SHARES_EPOCHS_H
#define VT_ANALYZER_REPLAY_SHARES_EPOCHS_H

#include "analyzer/replay/shares/share.h"

/* The phase "start": an RMA_SYNC has started, or finished. */
void epochs_note(struct share_state *share, struct share_rank *rank,
                 struct shared_operation *operation);

/* The phase "match". */
void epochs_take_sync(struct share_state *share, const void *sync);
void epochs_arbitrate(struct share_state *share);

/* The phase "follow". */
void epochs_take_release(struct share_state *share, const struct operation_copy *copy);
void epochs_take_subscription(const void *subscription);

/* Returns a list of waiters to join if a cause is not `marked`. */
struct share_rank **epochs_find_causes(struct share_state *share, const struct operation *operation,
                                       struct causes *causes);
void epochs_pass(struct share_state *share, const struct operation *operation);

void epochs_release(struct share_state *share);

#endif
