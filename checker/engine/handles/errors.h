/* The program's error handlers. Its own handlers and MPI_ERRORS_RETURN stay in place. Wherever it
 * has MPI_ERRORS_ARE_FATAL, MPI has a stand-in that returns, so a real call never aborts.
 *
 * A family just returns the code of a real call that failed. MPI has then run the program's
 * handler; if that was the stand-in, the dispatcher reports LOCAL:MPI:CALL_FAILED, unless the call
 * has emitted an error report of its own. Communicators of our own need MPI_ERRORS_RETURN. */
#ifndef VT_CHECKER_ENGINE_HANDLES_ERRORS_H
#define VT_CHECKER_ENGINE_HANDLES_ERRORS_H

#include "checker/engine/family.h"

/* Whether an error in `call` would end the job without the checker. If not, a local fault is the
 * program's to handle: do not report it. */
bool checker_errors_are_fatal(const struct pmpi_call *call);

/* Fails a call that MPI did not fail: runs the program's handler for the call's communicator,
 * window or file, unless that is a fatal one, and returns `code`. */
int checker_fail(const struct pmpi_call *call, int code) VT_COLD;

/* The same for a call that the checker has reported, and that MPI does not get. The request or
 * communicator that it should have made becomes null, so that the program can go on. */
int checker_refuse(const struct pmpi_call *call, int code) VT_COLD;

/* For a report, which may be NULL, on a call that MPI may or may not fail. If errors are fatal the
 * first emits it, and returns whether to refuse the call. If not, the program may count on MPI's
 * error code, so the second emits it only if MPI has let the call pass. */
struct checker_report;
bool checker_errors_object(const struct pmpi_call *call, struct checker_report **report);
void checker_errors_conclude(struct checker_report *report, int code);

/* MPICH 5.0 returns MPI_SUCCESS from a call whose error handler has run. Given what the last real
 * call has returned, this gives what it should have. */
int checker_errors_recover_code(int code);

static inline int checker_errors_code(int code)
{
    return PMPI_MAY_BE_MPICH_5 ? checker_errors_recover_code(code) : code;
}

/* Says that a report, of any rank, covers the failure of the current call. */
void checker_errors_covered(void);

/* Or NULL. MPI has failed a wait or a test: whether another report turns out to cover that. */
extern bool (*checker_errors_is_explained)(void);

/* Puts the stand-ins in place. Follows the calls that get and set handlers. */
extern const struct checker_family checker_errors_family;

/* Gives the stand-ins to the communicators of MPI_Init, and takes them back. */
void checker_errors_adopt_world(void);
void checker_errors_release_world(void);

/* For the dispatcher: gives the stand-in to the communicator or window that `call` has made. */
void checker_errors_adopt(const struct pmpi_call *call);

/* For the dispatcher: a stand-in has run during `call`, which returns `code`. */
void checker_errors_raised(const struct pmpi_call *call, int code) VT_COLD;

#endif
