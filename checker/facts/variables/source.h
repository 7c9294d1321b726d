/* What the source text of a call says, where debug information alone leaves a doubt. Without the
 * source file the answer is no. */
#ifndef VT_CHECKER_FACTS_VARIABLES_SOURCE_H
#define VT_CHECKER_FACTS_VARIABLES_SOURCE_H

#include "checker/engine/text.h"
#include "checker/facts/variables/dwarf.h"

enum {
    CHECKER_ANY_POSITION = -1
};

/* Fills an empty text with the statement, less its blanks and ampersands. */
void checker_source_read(const struct checker_statement *statement, struct checker_text *text);

/* Such a text from that argument of the MPI call on, or "". */
const char *checker_source_argument(const char *text, int position);

/* Whether an argument of any call begins with `name`, or with its address, and has no cast; or
 * whether the argument at `position` of the MPI call does. */
bool checker_source_passes(const struct checker_statement *statement, const char *name,
                           int position);

#endif
