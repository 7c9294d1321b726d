/* Writes a new trace out of the blocks of others. Events are copied as they are stored, so kinds
 * that this release does not know, gaps and the marks of a job that died all survive. */
#ifndef VT_ANALYZER_EXPORT_COPY_H
#define VT_ANALYZER_EXPORT_COPY_H

#include "analyzer/model/trace.h"

struct copy_layout {
    int64_t ranks_per_file; /* 0: everything goes into the index file */
    bool by_host;
    bool recompress;
    enum stf_codec codec; /* for what is compressed anew */
};

struct copy;

/* `definition` sees each record of stream 0, and passes on what it wants with copy_define(). */
struct copy_editor {
    void *context;
    void (*definition)(void *context, struct copy *copy, uint32_t rank, enum stf_kind kind,
                       int64_t *keys, const char *text);
};

/* Failures are kept for copy_finish(). */
struct copy *copy_begin(const char *path, uint32_t world_size, bool incomplete,
                        struct copy_layout layout);

/* Adds all of `trace`, with its rank 0 as `first_rank`. `editor` may be NULL. */
void copy_trace(struct copy *copy, struct trace *trace, uint32_t first_rank,
                const struct copy_editor *editor);

/* Adds the streams of events alone, to the same ranks. */
void copy_events(struct copy *copy, const struct stf_archive *archive);

/* For an editor. `keys` holds as many as the kind has. */
void copy_define(struct copy *copy, enum stf_kind kind, const int64_t *keys, const char *text);

/* Replaces any trace of that name in one step, or leaves everything as it was. Frees `copy`. */
bool copy_finish(struct copy *copy, char **error);

#endif
