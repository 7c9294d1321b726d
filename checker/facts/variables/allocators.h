/* What the process does with its allocator, as the back end finds it. The caller holds the engine's
 * lock. */
#ifndef VT_CHECKER_FACTS_VARIABLES_ALLOCATORS_H
#define VT_CHECKER_FACTS_VARIABLES_ALLOCATORS_H

#include "checker/facts/variables/heap.h"

/* NULL unless heap blocks are followed. */
extern const struct checker_heap *checker_heap;

/* Follows the program's blocks from now on, and keeps the checker's own out of its heap. */
void checker_allocators_start(checker_free_listener *on_pinned_free);

/* Whether a module has freed or resized blocks unseen, or is bound so that it would, as one that is
 * loaded with RTLD_DEEPBIND is. Slow. */
bool checker_allocator_is_bypassed(void);

#endif
