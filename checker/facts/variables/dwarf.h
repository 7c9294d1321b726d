/* The variables that debug information knows of at a call. Results are kept for good. Without
 * libdw nothing is known. The caller holds the engine's lock. */
#ifndef VT_CHECKER_FACTS_VARIABLES_DWARF_H
#define VT_CHECKER_FACTS_VARIABLES_DWARF_H

#include "checker/facts/variables/shape.h"
#include "util/array.h"

enum {
    CHECKER_FROM_CFA = -1 /* in place of a register's DWARF number */
};

/* `file` may be NULL. */
struct checker_source_line {
    const char *file;
    int line;
};

struct checker_local {
    const char *name;
    const struct checker_shape *shape; /* of an element, if it `points` */
    int base;                          /* its address is this plus `offset` */
    int64_t offset;
    bool points;      /* its first word is the address of an array */
    bool in_register; /* it points, and that sum is its value */
    bool in_scope;
    bool is_optimised;
    bool may_share;    /* the compiler may have lent its place to a temporary */
    bool is_declared;  /* before the statement that its own function is at */
    bool is_container; /* it points to elements of its own: a std::vector, an allocatable array */
    bool is_fortran;
};

typedef VT_ARRAY(struct checker_local) checker_locals;

/* Those of the function that `return_address` is in, and of all that is inlined there. */
const checker_locals *checker_dwarf_locals(const void *return_address);

struct checker_frame_facts {
    struct checker_source_line statement; /* the innermost */
    bool is_fortran;
    /* The size of the largest variable that may lie in the frame at an unknown place. INT64_MAX for
     * an array, in an inlined statement, and for any compiler but gfortran. */
    int64_t largest_unplaced;
};

/* Of the function that `return_address` is in. Slow, and not kept. */
struct checker_frame_facts checker_dwarf_frame(const void *return_address);

/* A variable with a fixed address, as the symbol table has it. */
struct checker_static {
    const char *name; /* NULL if there is none */
    uintptr_t start, end;
};

struct checker_static checker_dwarf_static(const void *address);

/* Its shape, if the source file of that call declares it, and nothing else, there. Else NULL. */
const struct checker_shape *checker_dwarf_static_shape(const void *return_address,
                                                       const struct checker_static *variable);

#endif
