/* Joins the front and the back end of a static library. */
#include "front/front.h"

#ifndef VT_MPI_ABI /* the build defines it */
#define VT_MPI_ABI ""
#endif

extern const struct pmpi_backend veritrace_backend;

const struct front_builtin front_builtin = {VT_MPI_ABI, &veritrace_backend};
