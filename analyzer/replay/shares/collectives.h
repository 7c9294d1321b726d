/* Gathers the members of collectives. Each share that has members of a communicator keeps its own
 * record of each collective, and tallies keep those alike:
 *
 *   start    TALLY to all      how many members have started and finished here, and when
 *            ROOT to all       of a broadcast or scatter
 *   match    MEMBER to all     usually one, once all have started: the share's last, whose mark
 *                              stands for all of the share's. But every member is sent for a scan,
 *                              or if one has finished before another started. */
#ifndef VT_ANALYZER_REPLAY_SHARES_COLLECTIVES_H
#define VT_ANALYZER_REPLAY_SHARES_COLLECTIVES_H

#include "analyzer/replay/shares/share.h"

/* The phase "start". */
void collectives_start(struct share_state *share, struct shared_operation *member,
                       uint64_t sequence, int64_t persistent);
void collectives_finish(struct share_state *share, struct shared_operation *member);
void collectives_post_tallies(struct share_state *share);

/* The phase "match". */
void collectives_take_tally(struct share_state *share, const void *tally);
void collectives_take_root(struct share_state *share, const struct operation_copy *copy);
void collectives_post_members(struct share_state *share);

/* The phase "follow". The last returns a list of waiters to join if the cause is not `marked`. */
void collectives_take_member(struct share_state *share, const struct operation_copy *copy);
void collectives_arrange(struct share_state *share);
void collectives_note_mark(struct share_state *share, const struct shared_operation *member);
void collectives_pass(struct share_state *share, struct shared_operation *member);
struct share_rank **collectives_find_cause(const struct shared_operation *member,
                                           struct causes *causes);

void collectives_release(struct share_state *share);

#endif
