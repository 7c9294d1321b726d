/* Names for what is in a record. With them an export carries a kind that it has no form for. */
#ifndef VT_ANALYZER_EXPORT_FIELDS_H
#define VT_ANALYZER_EXPORT_FIELDS_H

#include "analyzer/model/event.h"

struct field {
    char name[24];
    enum stf_kind refers_to; /* the kind of definition that it holds an id of, or 0 */
};

/* `position` counts through the kind's keys, then its values. Not thread-safe. */
const struct field *fields_at(enum stf_kind kind, unsigned position);

/* The name of the trace's object `id` of that kind; NULL if such objects have none. */
const char *fields_object_name(const struct trace *trace, enum stf_kind kind, int64_t id);

/* A named value, for people to read. */
struct detail {
    const char *name;
    enum stf_attribute_type type;
    int64_t value;
    const char *text; /* of STF_ATTRIBUTE_TEXT */
};

/* The fields of an event, less its function and site; for an ATTRIBUTE, the one value that it
 * stands for. Returns their number. */
size_t fields_details(const struct trace *trace, const struct thread *thread,
                      const struct event *event, struct detail out[STF_MAX_KEYS + STF_MAX_VALUES]);

static inline double fields_double(int64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* "warning", "error" or "fatal". */
const char *fields_severity(int64_t severity);

/* NULL for plain ASCII. Else a copy, for the caller to free, with invalid UTF-8 as \xNN. */
char *fields_repair_text(const char *text);

/* Never empty. For the caller to free. */
char *fields_thread_name(const struct thread *thread);

#endif
