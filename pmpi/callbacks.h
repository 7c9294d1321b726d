/* The program's callbacks run inside MPI, where MPI calls are taken for the library's own and
 * ignored. So each is replaced by a trampoline that marks the thread as back in the program. */
#ifndef VT_PMPI_CALLBACKS_H
#define VT_PMPI_CALLBACKS_H

#include "pmpi/call.h"

void pmpi_wrap_callbacks(struct pmpi_call *call);

#endif
