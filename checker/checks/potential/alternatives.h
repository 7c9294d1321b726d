/* The replay keeps the pairs of sends and receives that the real run made. Without buffering, a
 * receive from any source or one in another thread might have taken another message, and so a cycle
 * that it could break is no deadlock. Where the tables here cannot tell envelopes apart, they
 * answer that there is a rival. The caller holds the engine's lock. */
#ifndef VT_CHECKER_CHECKS_POTENTIAL_ALTERNATIVES_H
#define VT_CHECKER_CHECKS_POTENTIAL_ALTERNATIVES_H

#include "checker/checks/potential/replay.h"

void checker_rivals_add_wildcard(struct checker_dependency *receive);
void checker_rivals_remove_wildcard(const struct checker_dependency *receive);

/* Whether the replay has begun, and not passed, a receive from any source that `envelope` fits. */
bool checker_rivals_could_take(const struct checker_replay *replay,
                               struct checker_address envelope);

/* The receive with that place among all has got a message. */
void checker_rivals_received(struct checker_address envelope, uint64_t order);

/* Whether a later receive has got a message that fits `asked` and does not come from `source`. */
bool checker_rivals_were_sent(struct checker_address asked, int source, uint64_t order);

/* A thread sends or receives with this communicator and tag. */
void checker_rivals_use(struct checker_address envelope, bool sends, int thread);

/* Whether more than one has. */
bool checker_rivals_share(struct checker_address envelope, bool sends);

#endif
