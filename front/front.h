/* A front: the library that users preload or link. It exports every MPI name, knows no MPI, and
 * does nothing until one of those names is called. Then it finds the MPI in the process and loads
 * the back end that was built for it. */
#ifndef VT_FRONT_FRONT_H
#define VT_FRONT_FRONT_H

#include "pmpi/backend.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

/* The file name of this library's back end. */
extern const char front_backend_file[];

/* A static library has its back end linked in, and defines this. */
extern const struct front_builtin {
    const char *interface;
    const struct pmpi_backend *backend;
} front_builtin __attribute__((weak));

/* stubs.S: each stub takes FRONT_STUB_SIZE bytes, in the order of its index. */
#define FRONT_STUB_SIZE 16
extern const char front_stubs[];
void front_resolver(void);

/* Reached through the resolver. */
pmpi_target front_bind(unsigned index);

/* The stub of that name, or NULL. */
const char *front_stub(const char *name);

/* A stub whose calls reach `function`, which some library has under that name; or NULL. */
const char *front_stub_to(const char *name, const void *function);

/* The dlopen() handle of the MPI library, or NULL if none is loaded. */
void *front_find_mpi(void);

/* NULL, after a warning, if no back end suits that library. */
const struct pmpi_backend *front_load_backend(void *mpi);

/* Whether `address` is a front's function of that name, which the process would lack without it. */
bool front_is_only_stub(const char *name, const void *address);

/* Whether a front exports the name on behalf of a library that the program may lack: ROCTx or
 * OpenSHMEM. */
bool front_is_optional(const char *name);

/* Programs test weak references to see which functions there are. This nulls those with such a name
 * that lead only to a stub. */
void front_clear_weak_references(bool (*is_named)(const char *name));

#pragma GCC visibility pop

#endif
