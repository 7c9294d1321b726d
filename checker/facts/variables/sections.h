/* The temporary copies that a Fortran compiler makes of array sections. All of this needs debug
 * information. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_VARIABLES_SECTIONS_H
#define VT_CHECKER_FACTS_VARIABLES_SECTIONS_H

#include "checker/facts/variables/source.h"

/* For memory that lies in the frame of that call, but in none of its known variables: the text of
 * the section whose copy it surely is, which lasts for good, or NULL. `position` is that of an MPI
 * call's argument, or CHECKER_ANY_POSITION for the call of another procedure. */
const char *checker_section_copied(const void *return_address, int position);

/* Whether that call statement has an argument that may need such a copy. */
bool checker_section_is_passed(const void *return_address);

/* Whether the call of free() that returns to `freed_by` only cleans up after one of those calls. */
bool checker_section_is_freed_at(const void *freed_by, const void *const *returns, int count);

#endif
