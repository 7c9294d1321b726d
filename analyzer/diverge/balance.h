/* Which payloads a rank has equally often in two runs, on whichever of its threads. Threads share
 * their work as timing has it, and a new thread may get the stream of one that has ended. */
#ifndef VT_ANALYZER_DIVERGE_BALANCE_H
#define VT_ANALYZER_DIVERGE_BALANCE_H

#include "analyzer/diverge/fingerprints.h"

struct balance *balance_open(void);
void balance_add(struct balance *balance, int side, const struct cursor *cursor,
                 const struct fingerprint *seen);

/* After the last addition. Frees most of the memory. */
void balance_finish(struct balance *balance);

/* False for a call that only the main thread makes, as the order of those counts. The memory is
 * bounded, so the more payloads differ, the more often it is wrongly false. */
bool balance_is_even(const struct balance *balance, const struct cursor *cursor,
                     const struct fingerprint *seen);

void balance_release(struct balance *balance); /* or NULL */

#endif
