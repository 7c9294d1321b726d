/* The function on which a debugger can stop at each problem. It lives in libVTmc.so itself. */
#ifndef VT_CHECKER_ENGINE_REPORT_BREAKPOINT_H
#define VT_CHECKER_ENGINE_REPORT_BREAKPOINT_H

/* Called by the rank that finds a problem, before the report is printed. It does nothing. */
void MessageCheckingBreakpoint(const char *check, const char *severity, int rank,
                               const char *description);

#endif
