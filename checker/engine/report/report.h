/* Building a report and handing it in.
 *
 *   struct checker_report *report = checker_report_new(CHECK_MSG_DATATYPE);
 *   checker_report_text(report, "The message holds %s, but %s is expected.", sent, wanted);
 *   checker_report_origin(report, &sender, "It was sent at:");
 *   checker_report_call(report, call, "It was received at:");
 *   if (checker_report_emit(report))
 *       return checker_fail(call, MPI_ERR_TYPE);
 *
 * Every function accepts a NULL report and does nothing. All are thread-safe and keep errno. */
#ifndef VT_CHECKER_ENGINE_REPORT_REPORT_H
#define VT_CHECKER_ENGINE_REPORT_REPORT_H

#include "checker/engine/checks.h"
#include "util/compiler.h"

struct checker_origin;
struct checker_report;
struct checker_stack;
struct pmpi_call;

/* A report of the check's usual severity. NULL if the check is off, or without memory. */
struct checker_report *checker_report_new(enum checker_check check) VT_COLD;

void checker_report_set_severity(struct checker_report *report, enum checker_severity severity);

/* Adds description lines; "\n" separates them. */
void checker_report_text(struct checker_report *report, const char *format, ...) VT_PRINTF(2, 3);

/* Adds a line that ends in a colon, then the call with its arguments and its stack. The line of
 * another rank's call gets "[<rank>] " in front. */
void checker_report_origin(struct checker_report *report, const struct checker_origin *origin,
                           const char *format, ...) VT_PRINTF(3, 4);

/* The same for the call that this thread is in. */
void checker_report_call(struct checker_report *report, const struct pmpi_call *call,
                         const char *format, ...) VT_PRINTF(3, 4);

/* As checker_report_origin(), for reports on many ranks. Calls with the same function, stack and
 * line of text are shown once, with "[0-3,8] " in front and the first one's arguments. */
void checker_report_member(struct checker_report *report, const struct checker_origin *origin,
                           const char *format, ...) VT_PRINTF(3, 4);

/* Adds a line that ends in a colon, and a stack that belongs to no MPI call. */
void checker_report_stack(struct checker_report *report, const struct checker_stack *stack,
                          const char *introduction);

/* Whether emitting it now would end the job. */
bool checker_report_ends_job(struct checker_report *report);

/* Frees a report that is not wanted after all. */
void checker_report_drop(struct checker_report *report);

/* Counts, prints and frees the report. Returns false if it was NULL or a suppression file hides it:
 * then treat the operation as correct.
 *
 * It does not return from a fatal report, or from one that reaches CHECK-MAX-ERRORS or
 * CHECK-MAX-REPORTS: it ends the job, and polls for control messages meanwhile. Hold no lock that
 * the engine needs. While MPI_Finalize checks for leaks it always returns.
 *
 * Reports count as the same fault, and are printed once with a count and a rank list, if they have
 * the same check, format strings and stacks. See also checker/engine/report/place.h. */
bool checker_report_emit(struct checker_report *report);

/* Emits `report`, which may be NULL, as soon as this thread lets go of the engine's lock. */
void checker_report_on_unlock(struct checker_report *report);

/* Emits those now, for a thread that dies before it can release the lock. */
void checker_report_emit_held_back(void);

#endif
