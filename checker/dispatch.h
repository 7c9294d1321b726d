/* The interceptor, which hands each MPI call to the families of checks. */
#ifndef VT_CHECKER_DISPATCH_H
#define VT_CHECKER_DISPATCH_H

/* Both are collective over the world. */
void checker_families_start(void);
void checker_families_finish(void);

#endif
