/* A call as a report shows it: function, arguments, stack and rank. */
#ifndef VT_CHECKER_ENGINE_REPORT_ORIGIN_H
#define VT_CHECKER_ENGINE_REPORT_ORIGIN_H

#include "checker/engine/report/stack.h"
#include "pmpi/call.h"

/* Plain data that owns nothing: copy it, keep it after the call has returned, drop it. */
struct checker_origin {
    const struct checker_stack *stack; /* or NULL */
    int32_t rank;                      /* in MPI_COMM_WORLD */
    uint16_t function;                 /* enum pmpi_id */
    bool from_fortran;
    bool portable; /* unpacked: predefined handles are numbers in our own table */
    union pmpi_value args[PMPI_MAX_PARAMS];
};

/* Describes `call`, which the calling thread must still be in, with its arguments as they are now.
 * A blocking call need not capture before it has something to report or to send. */
void checker_origin_capture(struct checker_origin *origin, const struct pmpi_call *call);

enum {
    CHECKER_ORIGIN_MAX_PACKED = 2048 /* the usual size is under 100 bytes */
};

/* Writes a form that another rank can unpack, and returns its size. `bytes` needs no alignment and
 * has room for CHECKER_ORIGIN_MAX_PACKED. The second leaves the stack out. */
size_t checker_origin_pack(const struct checker_origin *origin, void *bytes);
size_t checker_origin_pack_arguments(const struct checker_origin *origin, void *bytes);

/* Reads what checker_origin_pack() wrote and returns how many bytes that was, or 0 if `size` bytes
 * hold no origin. It takes a lock: keep the bytes, and unpack only to report. */
size_t checker_origin_unpack(struct checker_origin *origin, const void *bytes, size_t size);

/* Appends "MPI_Send(*buf=0x7ffc1000, count=4, ...)". */
void checker_origin_print(const struct checker_origin *origin, struct checker_text *text);

#endif
