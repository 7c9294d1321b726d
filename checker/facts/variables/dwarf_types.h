/* From DWARF's types to shapes. Only in builds with libdw. Not thread-safe. */
#ifndef VT_CHECKER_FACTS_VARIABLES_DWARF_TYPES_H
#define VT_CHECKER_FACTS_VARIABLES_DWARF_TYPES_H

#include "checker/facts/variables/dwarf.h"

#include <elfutils/libdw.h>

/* NULL if the entry has none. */
const char *checker_dwarf_text(Dwarf_Die *die, unsigned attribute);

/* Of a row of the line table, which may be NULL. */
struct checker_source_line checker_dwarf_line(Dwarf_Line *row);

/* The call that an inlined subroutine stands for. */
struct checker_source_line checker_dwarf_inlined_at(Dwarf_Die *unit, Dwarf_Die *inlined);

/* The shape of a variable or a member. Never NULL. */
const struct checker_shape *checker_dwarf_shape(Dwarf_Die *owner);

enum checker_form {
    CHECKER_FORM_OTHER,     /* a scalar, or any pointer */
    CHECKER_FORM_AGGREGATE, /* an array, a string or a record */
    CHECKER_FORM_CONTAINER  /* an allocatable array, or a std::vector */
};

enum checker_form checker_dwarf_form(Dwarf_Die *variable);

/* If the variable's first word is the address of its data, as with a pointer, a std::vector or a
 * Fortran array descriptor, the shape of an element of that. Else NULL. */
const struct checker_shape *checker_dwarf_pointee(Dwarf_Die *variable);

#endif
