/* Intel Trace Analyzer's filter expressions. docs/analysis.md gives the grammar. */
#ifndef VT_ANALYZER_MODEL_FILTER_H
#define VT_ANALYZER_MODEL_FILTER_H

#include "analyzer/model/trace.h"

enum filter_class {
    FILTER_FUNCTIONS,
    FILTER_MESSAGES,
    FILTER_COLLECTIVES,
    FILTER_CLASSES
};

/* What a filter can ask about an event. */
enum filter_field {
    FILTER_START,
    FILTER_END,
    FILTER_DURATION,
    FILTER_TAG,
    FILTER_SENT,
    FILTER_RECEIVED,
    FILTER_RANK, /* of a message: the sender */
    FILTER_PEER, /* the receiver or the root */
    FILTER_FUNCTION,
    FILTER_RECEIVING_FUNCTION,
    FILTER_COMM,
    FILTER_FIELDS
};

struct filter;

struct filter_error {
    size_t column; /* from 1, in bytes */
    char message[200];
};

/* NULL, with `*error` set, if the text is no filter. */
struct filter *filter_parse(const char *text, struct filter_error *error);
void filter_free(struct filter *filter);

/* Whether the filter, which may be NULL, can hide any event of the class. */
bool filter_restricts(const struct filter *filter, enum filter_class which);

/* For the first name in the filter that fits nothing in the trace, "names 'MPI_Sned', which is no
 * function or class of the trace", for the caller to free. Else NULL. */
char *filter_find_unknown_name(const struct filter *filter, const struct trace *trace);

/* Thread-safe. */
bool filter_passes(const struct filter *filter, enum filter_class which, const struct trace *trace,
                   const int64_t fields[FILTER_FIELDS]);

#endif
