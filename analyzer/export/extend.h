/* Adds streams and their definitions to the ranks of a trace. */
#ifndef VT_ANALYZER_EXPORT_EXTEND_H
#define VT_ANALYZER_EXPORT_EXTEND_H

#include "analyzer/model/trace.h"

/* From these numbers on, a rank uses no id of a string, label, function or instruction, and no
 * stream. */
struct extend_room {
    int64_t first_id;
    uint32_t first_stream;
};

struct extend_room extend_room(const struct trace *trace, uint32_t rank);

/* Writes a copy of `trace` that also holds `additions`, which keep within that room and count in
 * their ranks' ticks. */
bool extend_trace(struct trace *trace, const struct stf_archive *additions, const char *path,
                  char **error);

#endif
