/* Waits whose two sides share no message or collective: blocking probes and one-sided epochs.
 * The step that ends such a wait leaves a mark with the thread that may be waiting for it.
 * Only analyzer/waits/causality.c needs this. */
#ifndef VT_ANALYZER_WAITS_RELEASES_H
#define VT_ANALYZER_WAITS_RELEASES_H

#include "analyzer/waits/causality.h"

/* `mark` is the start of `operation`. */
void releases_start(struct causality *causality, const struct operation *operation,
                    const struct mark *mark);

/* Hands over the mark of that kind which `operation` may have waited for, or one of no thread. */
struct mark releases_take(struct causality *causality, const struct operation *operation,
                          enum wait_kind kind);

void releases_finish(struct causality *causality, const struct operation *operation);

#endif
