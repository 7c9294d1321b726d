/* An array of any length in a few megabytes of memory: the rest goes to a file in $TMPDIR. It
 * carries what a first pass over the events learns to a second one. */
#ifndef VT_ANALYZER_EXPORT_SPOOL_H
#define VT_ANALYZER_EXPORT_SPOOL_H

#include <stddef.h>
#include <stdint.h>

struct spool *spool_open(size_t item_size);

/* The item, which starts as zeros and may be changed. Valid until the next call. */
void *spool_at(struct spool *spool, uint64_t index);

/* Returns a message, for the caller to free, if items were lost. */
char *spool_close(struct spool *spool);

#endif
