/* An array of any length in a few megabytes of memory: the rest goes to a file in $TMPDIR. It
 * carries what a first pass over the events learns to a second one. */
#ifndef VT_ANALYZER_EXPORT_SPOOL_H
#define VT_ANALYZER_EXPORT_SPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spool *spool_open(size_t item_size);

/* The item, which starts as zeros and may be changed. Valid until the next call. */
void *spool_at(struct spool *spool, uint64_t index);

/* Fails if items were lost. */
bool spool_close(struct spool *spool, char **error);

#endif
