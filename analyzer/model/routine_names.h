/* From the names that compilers give functions to those that programmers wrote. Each result is the
 * trace's own string. */
#ifndef VT_ANALYZER_MODEL_ROUTINE_NAMES_H
#define VT_ANALYZER_MODEL_ROUTINE_NAMES_H

#include "analyzer/model/trace.h"

/* "module::routine" for a procedure of a Fortran module, from GNU's, Intel's or LLVM's compiler.
 * Any other name stays. */
const char *routine_names_readable(struct trace *trace, const char *name);

/* "ns::send" for "void ns::send<int>(int*) const", and "solve" for "solve._omp_fn.0". */
const char *routine_names_brief(struct trace *trace, const char *name);

#endif
