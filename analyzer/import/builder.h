/* Writes the trace of an import: an stf_writer, plus definitions that are made on first use.
 * Ticks are nanoseconds. */
#ifndef VT_ANALYZER_IMPORT_BUILDER_H
#define VT_ANALYZER_IMPORT_BUILDER_H

#include "stf/writer.h"
#include "util/map.h"

struct builder {
    struct stf_writer *writer;
    int64_t first_id; /* 1, unless it is raised before the first definition */

    /* Private. */
    const char *path;
    uint32_t world_size;
    struct vt_map ids;
};

/* If `*error` is set, closing leaves no file. */
bool builder_open(struct builder *builder, const char *path, uint32_t world_size, char **error);
bool builder_close(struct builder *builder, char **error);

/* Processes with different `clock`s may be slightly out of step, and readers allow for that. */
void builder_process(struct builder *builder, uint32_t rank, const char *host, int64_t pid,
                     uint64_t clock, int64_t realtime_ns);

/* Says that a process finished normally. */
void builder_end_process(struct builder *builder, uint32_t rank, int64_t time);

/* Stores an id for `key` among the rank's definitions of `kind`. True if it is new: then the caller
 * writes the definition. */
bool builder_is_new(struct builder *builder, uint32_t rank, enum stf_kind kind, uint64_t key,
                    int64_t *id);

/* Each returns the rank's id. `kind` is STF_STRING or STF_LABEL. */
int64_t builder_text(struct builder *builder, uint32_t rank, enum stf_kind kind, const char *text);
int64_t builder_function(struct builder *builder, uint32_t rank, const char *name,
                         const char *class_name, const char *domain);
int64_t builder_site(struct builder *builder, uint32_t rank, const char *file, int64_t line);

#endif
