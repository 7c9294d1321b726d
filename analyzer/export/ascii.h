/* A trace as text, one record a line. docs/stftool.md describes the lines. */
#ifndef VT_ANALYZER_EXPORT_ASCII_H
#define VT_ANALYZER_EXPORT_ASCII_H

#include "analyzer/model/trace.h"

#include <stdio.h>

enum ascii_topic {
    ASCII_ENTEREXIT,
    ASCII_MESSAGES,
    ASCII_COLLOPS,
    ASCII_COUNTERS,
    ASCII_FILEIO,
    ASCII_SCOPES,
    ASCII_ERRORS,
    ASCII_RMA,
    ASCII_ALL /* as the topic of a record: one that only a request for all selects */
};

/* An event is printed if any request has it, or if there is none. */
struct ascii_request {
    enum ascii_topic topic;
    bool *ranks;
    char *class_name; /* of the function that the event is in; NULL for any */
    int64_t start, end;
};

struct ascii {
    FILE *out;
    struct trace *trace;
    bool extended; /* also the records that standard VTF lacks */
    bool matched;  /* one line for a whole message or collective */
    bool names;    /* in place of ids */
    bool ticks;    /* statistics are in nanoseconds, not seconds */
    VT_ARRAY(struct ascii_request) requests;
};

void ascii_write_definitions(const struct ascii *ascii);

bool ascii_write_events(const struct ascii *ascii, char **error);

/* False if the trace has none. */
bool ascii_write_statistics(const struct ascii *ascii);

void ascii_write_symbol(const struct ascii *ascii, size_t function);

/* The number of a thread; 0 for a negative rank. */
uint64_t ascii_cpu(int64_t rank, uint32_t thread);

/* Text without quotes. The characters in `also` become \xNN, as control characters do. */
void ascii_put_escaped(const struct ascii *ascii, const char *text, const char *also);

/* The parts of a line. Each starts with a space. */
void ascii_put_text(const struct ascii *ascii, const char *text);
void ascii_put_cpu(const struct ascii *ascii, int64_t rank, uint32_t thread);
void ascii_put_id(const struct ascii *ascii, enum stf_kind kind, int64_t id);

/* Each field of any kind, with its name. `local` is the process whose ids the keys are, or NULL if
 * they are those of the trace. */
void ascii_put_fields(const struct ascii *ascii, enum stf_kind kind, const int64_t *keys,
                      const int64_t *values, const struct process *local);

#endif
