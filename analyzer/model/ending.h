/* How a job ended, in words. */
#ifndef VT_ANALYZER_MODEL_ENDING_H
#define VT_ANALYZER_MODEL_ENDING_H

#include "analyzer/model/trace.h"

/* Whether the process finalised MPI, or did not use MPI and exited, and met no signal. */
bool ending_is_normal(const struct trace *trace, const struct process *process);
bool ending_all_normal(const struct trace *trace);

/* For trace_open(): lets each process that did not end normally, and its main thread, last until
 * its end. For one that was killed without a record of it, that is the end of the job. */
void ending_extend_times(struct trace *trace);

/* "normally", or "rank 1 was ended by signal 11 (SIGSEGV); ranks 0, 2-3 ...", the most telling
 * first. The caller frees it. */
char *ending_describe(const struct trace *trace);

/* "got signal 11 (SIGSEGV)". The caller frees it. */
char *ending_describe_one(const struct trace *trace, const struct process *process);

#endif
