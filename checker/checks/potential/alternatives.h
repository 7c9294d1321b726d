/* The replay keeps the pairs of sends and receives that the real run made. Without buffering, a
 * receive from any source or one in another thread might have taken another message, and so a cycle
 * that it could break is no deadlock. Where the tables here are full, they answer that there is an
 * alternative, and the summary says so. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_ALTERNATIVES_H
#define VT_CHECKER_CHECKS_POTENTIAL_ALTERNATIVES_H

#include "checker/checks/potential/replay.h"

void checker_alternatives_add_wildcard(struct checker_dependency *receive);
void checker_alternatives_remove_wildcard(const struct checker_dependency *receive);

/* Whether the replay has begun, and not passed, a receive from any source that `envelope` fits. */
bool checker_alternatives_could_take(const struct checker_replay *replay,
                                     struct checker_envelope envelope);

/* The receive with that place among all has got a message. */
void checker_alternatives_received(struct checker_envelope envelope, uint64_t order);

/* A receive from any source that has not been passed asks for this. The next function answers for
 * it from now on. */
void checker_alternatives_keep(struct checker_envelope asked);

/* Whether a later receive has got a message that fits `asked` and does not come from `source`. */
bool checker_alternatives_were_sent(struct checker_envelope asked, int source, uint64_t order);

/* A thread sends or receives with this communicator and tag. */
void checker_alternatives_use(struct checker_envelope envelope, bool sends, int thread);

/* Whether more than one has. */
bool checker_alternatives_share(struct checker_envelope envelope, bool sends);

#endif
