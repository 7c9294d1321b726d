/* The instructions of sampled functions, in order and with their counts. GPU code is stored in the
 * trace; CPU code is read from the program's files, if they are still those that ran. What cannot
 * be read becomes a note of the trace. */
#ifndef VT_ANALYZER_SAMPLES_ANNOTATION_H
#define VT_ANALYZER_SAMPLES_ANNOTATION_H

#include "analyzer/samples/samples.h"

/* Set the first two fields and zero the rest. */
struct annotator {
    struct trace *trace;
    const char *source_folder; /* where to look for source files first, or NULL */
    struct vt_map modules, sources;
};

struct annotated_instruction {
    struct instruction at;
    const struct hot_spot *samples; /* NULL if it has none */
};

typedef VT_ARRAY(struct annotated_instruction) annotation;

/* `function` is a row by function, and `instructions` are the rows by instruction of the same
 * query. The caller frees the items. */
annotation annotation_of_function(struct annotator *annotator, const struct hot_spot *function,
                                  const struct hot_spots *instructions);

/* Makes annotation_text() faster for many instructions, by reading them in the order of the files.
 */
void annotation_prepare(struct annotator *annotator, const struct hot_spots *instructions);

/* An instruction's disassembly, or "". */
const char *annotation_text(struct annotator *annotator, const struct instruction *at);

/* The text of its source line, or "". */
const char *annotation_source(struct annotator *annotator, const struct instruction *at);

void annotation_release(struct annotator *annotator);

#endif
