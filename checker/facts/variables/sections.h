/* The temporary copies that a Fortran compiler makes of array sections and expressions. All of this
 * needs debug information. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_VARIABLES_SECTIONS_H
#define VT_CHECKER_FACTS_VARIABLES_SECTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Whether `size` bytes that lie in the frame of that call, but in none of its known variables,
 * surely are a copy that was made for the call. */
bool checker_section_is_copied(const void *return_address, int64_t size);

/* Whether that call's statement may make a copy. */
bool checker_section_is_passed(const void *return_address);

/* Whether the call of free() that returns to `freed_by` only cleans up after one of those calls. */
bool checker_section_is_freed_at(const void *freed_by, const void *const *returns, int count);

#endif
