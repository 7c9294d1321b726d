/* PYTHON-LINES: lines of a Python program as call sites. They come as addresses that may be used
 * like return addresses; see util/script_lines.h. All of these keep errno. */
#ifndef VT_COLLECTOR_CORE_CALLPATH_PYTHON_H
#define VT_COLLECTOR_CORE_CALLPATH_PYTHON_H

#include <stdbool.h>

/* Whether PYTHON-LINES is on and works in this process. Only then may frames be asked for. */
bool vt_python_start(void);

/* Warns if it is on and does not work. Call it on one rank. */
void vt_python_report(void);

/* Stores the calling thread's lines, innermost first, and returns their number. Those of mpi4py
 * and of Python's own start-up and import code are left out. */
int vt_python_stack(const void **lines, int most);

/* The innermost line, or `native` if the thread is in none. */
const void *vt_python_caller(const void *native);

#endif
