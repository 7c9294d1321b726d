/* Gives the main thread a head start on OpenMP's workers. A call that is held shows only what other
 * threads do after its start, and a worker would often be done by then. So the first time that
 * workers come to a construct, they wait until a call is held, the main thread can do no more, or
 * time is up. If only the main thread may call MPI, so does the first thread to run a function. */
#ifndef VT_CHECKER_CHECKS_THREADS_HEAD_START_H
#define VT_CHECKER_CHECKS_THREADS_HEAD_START_H

/* From a family's start(), with the level of thread support. */
void checker_head_start_begin(int level);

#endif
