/* Bringing the findings of all ranks together: in MPI_Finalize, or when an error ends the job. */
#ifndef VT_CHECKER_ENGINE_REPORT_STOP_H
#define VT_CHECKER_ENGINE_REPORT_STOP_H

#include "checker/engine/family.h"

/* Its finish() prints the summary, so it is listed right after the progress engine. */
extern const struct checker_family checker_stop_family;

/* Ends the job with status 1, after the other ranks have had their say. `reason` may be NULL. */
_Noreturn void checker_stop(const char *reason);

/* For checks that run behind the program. Either may be NULL, and no lock is held. */
extern struct checker_stop_hooks {
    void (*before_summary)(void); /* on the rank that reports for the job */
    void (*poll)(void);           /* on each rank that has stopped, about once a millisecond */
} checker_stop_hooks;

/* Whether this process has stopped or is being aborted. */
bool checker_is_stopping(void);

/* Stops this rank too, if another has stopped and this one has waited `waited` seconds in vain. */
void checker_stop_poll(double waited);

/* The program calls MPI_Abort: says what is left to say, and returns. */
void checker_stop_for_abort(void);

#endif
