/* MPI's predefined handles: their names, and which reductions fit which datatypes. */
#ifndef VT_CHECKER_ENGINE_PREDEFINED_H
#define VT_CHECKER_ENGINE_PREDEFINED_H

#include "pmpi/call.h"

struct checker_predefined {
    const char *name;
    uint8_t meaning; /* enum pmpi_meaning */
    bool null;
    /* The standard's groups of datatypes, as bits: the one that a datatype is in, or those that an
     * operation accepts. */
    uint8_t groups;
    uint64_t key;
};

/* Call it once, before the others. */
void checker_predefined_start(void);

/* NULL if `key` is no predefined handle of that kind. */
const struct checker_predefined *checker_predefined_find(enum pmpi_meaning meaning, uint64_t key);

/* A number that means the same in every process, and the way back (NULL for a bad number). */
int checker_predefined_number(const struct checker_predefined *handle);
const struct checker_predefined *checker_predefined_at(int number);

#endif
