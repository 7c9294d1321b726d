/* What the ranks settle in MPI_Init. */
#ifndef VT_CHECKER_SETUP_H
#define VT_CHECKER_SETUP_H

/* Fills checker_job, gives all ranks the options of rank 0, and prints the banner. Collective. */
void checker_setup(void);

#endif
