/* Recognises the x86-64 instructions that move a whole vector from memory. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_VECTOR_LOADS_H
#define VT_CHECKER_FACTS_ACCESS_VECTOR_LOADS_H

/* How many bytes the instruction that ends at `end` may have loaded, if it may be one; else 1.
 * Code cannot be read backwards with certainty, so in doubt it is one. */
int checker_vector_load_width(const void *end);

#endif
