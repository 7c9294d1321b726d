/* Reports before a signal ends the process. Only signals that would end it anyway are caught,
 * as far as HANDLE-SIGNALS allows, and afterwards they take the course that they would have taken:
 * a handler of the program's own is left alone, and MPI's still prints its backtrace. The program
 * does not see our handlers. */
#ifndef VT_COLLECTOR_CORE_FAILURE_SIGNALS_H
#define VT_COLLECTOR_CORE_FAILURE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Runs in the signal handler, on our own stack. */
typedef void vt_signal_reporter(const siginfo_t *info);

/* Call once, after MPI has installed its handlers. With ALTSTACK, the calling thread gets a signal
 * stack unless it has one. */
void vt_signals_catch(vt_signal_reporter *say);

/* Of a signal that may be caught. */
const char *vt_signal_name(int number);

/* Whether an instruction caused the signal, so that si_addr means something. */
bool vt_signal_is_fault(const siginfo_t *info);

#endif
