/* What the code of a call's statement does before the call, as far as the line table tells which
 * code that is. A temporary is made by the statement that passes it, so one that stores nothing
 * passes none. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_VARIABLES_STATEMENT_H
#define VT_CHECKER_FACTS_VARIABLES_STATEMENT_H

#include "checker/facts/variables/instructions.h"

/* It includes the statements from which the call is inlined. Without debug information it may
 * store, and names nothing. The result is kept for good. */
const struct checker_effects *checker_statement_effects(const void *return_address);

#endif
