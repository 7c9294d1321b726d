/* The attributes of MPI_COMM_SELF, in a job that a session began. MPICH deletes them only once no
 * session is open, and there the checker has one of its own. Their callbacks would run after
 * checking has ended, and find MPI finalized. */
#ifndef VT_CHECKER_SELF_ATTRIBUTES_H
#define VT_CHECKER_SELF_ATTRIBUTES_H

#include "checker/engine/family.h"

extern const struct checker_family checker_self_attributes_family;

/* Deletes the program's, newest first, as MPI_Finalize does. Hold no lock. */
void checker_self_attributes_delete(void);

/* Whether the program may still have any. */
bool checker_self_attributes_remain(void);

#endif
