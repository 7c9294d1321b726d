/* Errors of a command that a launcher starts once per rank. */
#ifndef VT_TOOLS_JOB_ERROR_H
#define VT_TOOLS_JOB_ERROR_H

/* Prints `line` unless another rank has the same to say. For a process that is about to exit: under
 * a launcher it takes a few seconds at most. */
void job_error_print(const char *line);

#endif
