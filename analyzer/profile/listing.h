/* The events of a trace as flat entries in the order of their start, each with its duration.
 * To list a new kind of record, give it a case in list_event(). */
#ifndef VT_ANALYZER_PROFILE_LISTING_H
#define VT_ANALYZER_PROFILE_LISTING_H

#include "analyzer/model/selection.h"

#define ENTRY_BLANK INT64_MIN /* a number that does not apply */

struct entry {
    const struct thread *thread;
    const char *kind;   /* "call", "send", ... */
    const char *status; /* "" if it ended normally, else "unfinished", "cancelled", ... */
    const char *object; /* a file's path, or "" */
    uint32_t function, site, comm;
    uint32_t depth; /* the number of calls and ranges around it */
    int64_t time, duration;
    int64_t peer, tag, bytes, sent, received, offset, count;
    uint32_t counter; /* of a sample, whose name is `object` */
    long double value;
    const struct instruction *sampled; /* NULL unless the entry is a PC sample */
    uint32_t colour;                   /* of a range or mark */
    int64_t launch;                    /* ties GPU work to its launch; or 0 */
    struct {
        const char *label; /* NULL unless the entry is an attribute of `function` */
        enum stf_attribute_type type;
        int64_t value; /* of a text: its position among the trace's labels */
    } attribute;
};

void listing_run(struct trace *trace, const struct selection *selection,
                 void (*emit)(void *context, const struct entry *entry), void *context);

#endif
