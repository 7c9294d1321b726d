/* Recognises the x86-64 loads of which the program may use only a part, or nothing: those of whole
 * vectors, and those that a compiler has made in place of a branch. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_ACCESS_LOADS_H
#define VT_CHECKER_FACTS_ACCESS_LOADS_H

#include <stdbool.h>

struct checker_load {
    int width;           /* of the vector, in bytes; else 1 */
    bool is_taken_apart; /* elements are picked from a vector, at once or soon after */
    bool is_conditional; /* a flag or a mask decides whether what it has loaded is used */
    bool is_masked;      /* it may be a store too. Some processors count the bytes left out */
};

/* Describes the instruction that ends at `end`. Code is not decoded with certainty, so each member
 * says what may be so. */
struct checker_load checker_load_describe(const void *end);

#endif
