/* What the x86-64 instructions before a call do. Only those that pass arguments are known: any
 * other may store. On other processors none is known. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_VARIABLES_INSTRUCTIONS_H
#define VT_CHECKER_FACTS_VARIABLES_INSTRUCTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CHECKER_MOST_OPERANDS = 24
};

/* All zeros is the effect of no code. */
struct checker_effects {
    bool may_store;     /* other than by pushing; a call may */
    uint16_t registers; /* a bit for DWARF's number of each that is named */
    int operand_count;
    int32_t operands[CHECKER_MOST_OPERANDS]; /* the offsets of those that are based on rbp */
};

/* Adds the effects of `size` bytes of code. A call of `callee` ends an earlier copy of the same
 * statement, so all before it is forgotten. */
void checker_instructions_read(const uint8_t *code, size_t size, const void *callee,
                               struct checker_effects *effects);

/* Whether the code begins with a conditional jump or a comparison of integers, perhaps after one
 * move. That is what follows the load by which a program polls. */
bool checker_instructions_decide(const uint8_t *code);

/* The target of the direct call that returns there, or NULL. */
const void *checker_instructions_callee(const uint8_t *return_address);

#endif
