/* Which variable or heap block an address belongs to. The caller holds the engine's lock, and is
 * inside the call that it names. Uses no MPI type. */
#ifndef VT_CHECKER_FACTS_VARIABLES_HOME_H
#define VT_CHECKER_FACTS_VARIABLES_HOME_H

#include "checker/engine/report/stack.h"
#include "checker/facts/types/layout.h"
#include "checker/facts/variables/allocators.h"
#include "checker/facts/variables/dwarf.h"

enum checker_home_kind {
    CHECKER_HOME_UNKNOWN,
    CHECKER_ON_HEAP,
    CHECKER_IN_FRAME, /* on the stack, in no variable that we know */
    CHECKER_IN_LOCAL,
    CHECKER_IN_STATIC
};

struct checker_home {
    enum checker_home_kind kind;
    struct checker_span span;
    const char *name;                   /* of a variable */
    const struct checker_local *local;  /* CHECKER_IN_LOCAL */
    const struct checker_return *frame; /* on the stack: its frame; the next is its caller's */
    bool is_unnamed; /* CHECKER_IN_FRAME: no variable of any scope is known to be there */
};

/* `caller` is the return address of the program's MPI call. */
void checker_home_find(const void *caller, int64_t address, struct checker_home *home);

/* Whether the place of a return address now lies inside another frame, which may not have
 * overwritten it yet. */
bool checker_return_is_covered(const void *caller, const struct checker_return *frame);

/* A second, slow look before a report on memory that starts at `address`. False if that may be
 * something else after all. A heap block may turn out to be larger: `home` is then put right. */
bool checker_home_confirm(struct checker_home *home, int64_t address);

/* Appends "the variable x of 8 bytes", or the like. */
void checker_home_print(const struct checker_home *home, struct checker_text *text);

/* What the program has declared memory to be. */
struct checker_declaration {
    const char *name;
    const struct checker_shape *shape;
    int64_t start;
    const struct checker_local *local;  /* or NULL */
    const struct checker_return *frame; /* of `local` */
};

/* Looks at the home, or else for a pointer into it that the caller has. Slow. */
bool checker_home_declaration(const void *caller, const struct checker_home *home, int64_t address,
                              struct checker_declaration *declaration);

/* Where the elements of a std::vector end, which may be before its block does. For any other
 * pointer, where the block ends. */
int64_t checker_declaration_end(const struct checker_declaration *declaration,
                                const struct checker_home *home);

/* Whether the memory surely is that variable, or the call surely got it from that pointer. Slower
 * still. */
bool checker_declaration_confirm(const struct checker_declaration *declaration);

#endif
