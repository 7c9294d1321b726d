/* What a front does for the entry points of the sources, the files entry*.c that are linked into it
 * since the program calls them by name. */
#ifndef VT_COLLECTOR_CORE_ENTRY_POINTS_H
#define VT_COLLECTOR_CORE_ENTRY_POINTS_H

#include <stdbool.h>

/* Another library starts and ends MPI without MPI_Init and MPI_Finalize. */
enum vt_foreign_stage {
    VT_FOREIGN_STARTING,
    VT_FOREIGN_STARTED,
    VT_FOREIGN_ENDED
};

#pragma GCC visibility push(hidden)

/* What `name` would be without this front, even in a library loaded with RTLD_LOCAL; or NULL. */
void *front_find_next(const char *name);

/* Whether the address is in a front, this one or another. */
bool front_owns(const void *address);

/* Returns whether that library's calls can be traced; if not, no later stage follows. */
bool front_follow(enum vt_foreign_stage stage);

#pragma GCC visibility pop

#endif
