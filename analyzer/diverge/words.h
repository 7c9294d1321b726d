/* A divergence in words. The caller frees each text. */
#ifndef VT_ANALYZER_DIVERGE_WORDS_H
#define VT_ANALYZER_DIVERGE_WORDS_H

#include "analyzer/diverge/divergence.h"

const char *words_cause_name(enum divergence_cause cause);

/* One sentence on the first row, or on there being none. */
char *words_verdict(const struct divergence *divergence);

/* "MPI_Send at app.c:12, call 3". */
char *words_call(const struct trace *trace, struct counted_call call);

char *words_cause(const struct divergence *divergence, const struct divergence_row *row);

/* How the data differs, or which element is not finite; NULL if there is nothing to say. */
char *words_size(const struct divergence *divergence, const struct divergence_row *row);

#endif
