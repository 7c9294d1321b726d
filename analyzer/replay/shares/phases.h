/* What one share does in each phase of a window. Each phase begins with the notices in its inbox.
 */
#ifndef VT_ANALYZER_REPLAY_SHARES_PHASES_H
#define VT_ANALYZER_REPLAY_SHARES_PHASES_H

#include "analyzer/replay/shares/share.h"

/* The share takes over the batch, and returns one that it has used up, or NULL. */
struct batch *operations_add_batch(struct share_state *share, uint32_t thread, struct batch *batch);

/* Makes operations of the steps before the horizon. */
void operations_start(struct share_state *share);

void follow_take_notices(struct share_state *share);

/* The first round of a window, and each later one. */
void follow_begin(struct share_state *share);
void follow_go_on(struct share_state *share);

/* After the last round: no rank is on a list of waiters until the next window. */
void follow_end(struct share_state *share);

/* The time of the earliest step at which a rank is stopped in that state, or INT64_MAX. */
int64_t follow_earliest(const struct share_state *share, enum rank_state state);

/* The lowest rank that needs a mark at that time, or INT64_MAX. */
int64_t follow_lowest(const struct share_state *share, int64_t time);

/* Lets the rank take its next step without the marks that are missing. */
void follow_free(struct share_state *share, uint32_t rank);

#endif
