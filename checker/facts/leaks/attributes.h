/* The program's attributes of MPI_COMM_SELF and MPI_COMM_WORLD. MPI_Finalize runs their delete
 * callbacks, which may free objects; those of MPI_COMM_WORLD run after checking has ended. */
#ifndef VT_CHECKER_FACTS_LEAKS_ATTRIBUTES_H
#define VT_CHECKER_FACTS_LEAKS_ATTRIBUTES_H

#include "checker/engine/family.h"

extern const struct checker_family checker_attributes_family;

/* Whether the program may still have any on `comm`, which is one of the two. */
bool checker_attributes_remain(MPI_Comm comm);

/* Deletes those of MPI_COMM_SELF, newest first, as MPI_Finalize does. Hold no lock. */
void checker_attributes_delete_on_self(void);

#endif
