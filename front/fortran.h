/* The wrappers of the Fortran bindings, which tell the back end when one begins and ends. A binding
 * takes pointers and the lengths of strings only, so one wrapper serves all that have as many. It
 * reads no word beyond them: the next ones on the stack are the program's variables. */
#ifndef VT_FRONT_FORTRAN_H
#define VT_FRONT_FORTRAN_H

#define FRONT_FEWEST_WORDS 6 /* these are in registers */
#define FRONT_MOST_WORDS 14
#define FRONT_FORTRAN_COUNTS(X) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)

#ifndef __ASSEMBLER__
#include "pmpi/backend.h"

#pragma GCC visibility push(hidden)

/* By the index of a stub. An entry is set before its stub leads to a wrapper. */
extern struct front_binding {
    _Atomic pmpi_target function; /* written last and read first */
    const char *c_name;
    enum pmpi_id id;
} front_bindings[];

/* The target for the stub of a binding with `words` arguments. */
pmpi_target front_fortran_wrapper(const struct pmpi_backend *backend, unsigned words,
                                  bool returns_real);

#pragma GCC visibility pop

#endif
#endif
