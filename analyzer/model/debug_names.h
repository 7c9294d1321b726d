/* Names and lines that a job could not read, from the debug files of the same builds. A file is
 * used only if its build id is the one in the trace. */
#ifndef VT_ANALYZER_MODEL_DEBUG_NAMES_H
#define VT_ANALYZER_MODEL_DEBUG_NAMES_H

#include "analyzer/model/trace.h"

enum {
    DEBUG_NAMES_MOST_LEVELS = 32
};

struct debug_names;

/* `folders` ends with NULL, or is NULL. They are searched at every depth, and may be files. */
struct debug_names *debug_names_begin(struct trace *trace, const char *const *folders);

/* Leaves a note if the folders were of no use. */
void debug_names_end(struct debug_names *names);

/* Fills in what a call without a line stands for: itself, then each function that it was inlined
 * into. Returns their number, which is at least 1. `build_id` is hexadecimal, or NULL. */
size_t debug_names_of_call(struct debug_names *names, const struct site *call, const char *build_id,
                           struct site levels[DEBUG_NAMES_MOST_LEVELS]);

/* Completes an instruction that has no line. Call it after all calls have been named, whose
 * modules tell the build ids that a server needs. */
void debug_names_of_instruction(struct debug_names *names, struct instruction *instruction);

#endif
