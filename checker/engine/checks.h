/* The table of checks, and which of them are switched on. Uses no MPI type. */
#ifndef VT_CHECKER_ENGINE_CHECKS_H
#define VT_CHECKER_ENGINE_CHECKS_H

#include <stdbool.h>
#include <stdint.h>

enum checker_severity {
    CHECKER_WARNING, /* a leak or a portability problem; the program goes on */
    CHECKER_ERROR,   /* the program can go on only by skipping the operation */
    CHECKER_FATAL    /* the run has to end */
};

/* When a check is on, unless a CHECK rule names it. */
enum checker_preset {
    CHECKER_ALWAYS,
    CHECKER_VALGRIND, /* under Valgrind, and never without it */
    CHECKER_STRICT,   /* costly: only if a rule asks for it */
    CHECKER_VALGRIND_OR_STRICT
};

/* X(id, name, severity, preset), in the order of the banner. docs/checks.md explains each one. */
#define CHECKER_CHECKS(X)                                                                    \
    X(EXIT_SIGNAL, "LOCAL:EXIT:SIGNAL", FATAL, ALWAYS)                                       \
    X(EXIT_BEFORE_FINALIZE, "LOCAL:EXIT:BEFORE_MPI_FINALIZE", FATAL, ALWAYS)                 \
    X(CALL_FAILED, "LOCAL:MPI:CALL_FAILED", ERROR, ALWAYS)                                   \
    X(NOT_PORTABLE, "LOCAL:MPI:NOT_PORTABLE", WARNING, ALWAYS)                               \
    X(THREAD_LEVEL, "LOCAL:THREAD:LEVEL", ERROR, ALWAYS)                                     \
    X(MEMORY_OVERLAP, "LOCAL:MEMORY:OVERLAP", WARNING, ALWAYS)                               \
    X(MEMORY_MODIFICATION, "LOCAL:MEMORY:ILLEGAL_MODIFICATION", ERROR, ALWAYS)               \
    X(MEMORY_INACCESSIBLE, "LOCAL:MEMORY:INACCESSIBLE", ERROR, ALWAYS)                       \
    X(MEMORY_ILLEGAL_ACCESS, "LOCAL:MEMORY:ILLEGAL_ACCESS", ERROR, VALGRIND_OR_STRICT)       \
    X(MEMORY_INITIALIZATION, "LOCAL:MEMORY:INITIALIZATION", ERROR, VALGRIND)                 \
    X(MEMORY_OUT_OF_BOUNDS, "LOCAL:MEMORY:OUT_OF_BOUNDS", ERROR, ALWAYS)                     \
    X(MEMORY_TYPE_MISMATCH, "LOCAL:MEMORY:TYPE_MISMATCH", WARNING, ALWAYS)                   \
    X(REQUEST_ILLEGAL_CALL, "LOCAL:REQUEST:ILLEGAL_CALL", ERROR, ALWAYS)                     \
    X(REQUEST_NOT_FREED, "LOCAL:REQUEST:NOT_FREED", WARNING, ALWAYS)                         \
    X(REQUEST_PREMATURE_FREE, "LOCAL:REQUEST:PREMATURE_FREE", WARNING, ALWAYS)               \
    X(DATATYPE_NOT_FREED, "LOCAL:DATATYPE:NOT_FREED", WARNING, ALWAYS)                       \
    X(COMM_NOT_FREED, "LOCAL:COMM:NOT_FREED", WARNING, ALWAYS)                               \
    X(GROUP_NOT_FREED, "LOCAL:GROUP:NOT_FREED", WARNING, ALWAYS)                             \
    X(OP_NOT_FREED, "LOCAL:OP:NOT_FREED", WARNING, ALWAYS)                                   \
    X(WIN_NOT_FREED, "LOCAL:WIN:NOT_FREED", WARNING, ALWAYS)                                 \
    X(FILE_NOT_FREED, "LOCAL:FILE:NOT_FREED", WARNING, ALWAYS)                               \
    X(INFO_NOT_FREED, "LOCAL:INFO:NOT_FREED", WARNING, ALWAYS)                               \
    X(KEYVAL_NOT_FREED, "LOCAL:KEYVAL:NOT_FREED", WARNING, ALWAYS)                           \
    X(BUFFER_INSUFFICIENT, "LOCAL:BUFFER:INSUFFICIENT_BUFFER", WARNING, ALWAYS)              \
    X(RMA_EPOCH, "LOCAL:RMA:EPOCH", ERROR, ALWAYS)                                           \
    X(IO_ILLEGAL_CALL, "LOCAL:IO:ILLEGAL_CALL", ERROR, ALWAYS)                               \
    X(DEADLOCK_HARD, "GLOBAL:DEADLOCK:HARD", FATAL, ALWAYS)                                  \
    X(DEADLOCK_POTENTIAL, "GLOBAL:DEADLOCK:POTENTIAL", WARNING, ALWAYS)                      \
    X(DEADLOCK_NO_PROGRESS, "GLOBAL:DEADLOCK:NO_PROGRESS", WARNING, ALWAYS)                  \
    X(MSG_DATATYPE, "GLOBAL:MSG:DATATYPE:MISMATCH", ERROR, ALWAYS)                           \
    X(MSG_CORRUPTED, "GLOBAL:MSG:DATA_TRANSMISSION_CORRUPTED", ERROR, ALWAYS)                \
    X(MSG_PENDING, "GLOBAL:MSG:PENDING", WARNING, ALWAYS)                                    \
    X(MSG_RACE, "GLOBAL:MSG:RACE", WARNING, STRICT)                                          \
    X(RMA_OUT_OF_BOUNDS, "GLOBAL:RMA:OUT_OF_BOUNDS", ERROR, ALWAYS)                          \
    X(RMA_RACE, "GLOBAL:RMA:RACE", WARNING, STRICT)                                          \
    X(IO_RACE, "GLOBAL:IO:RACE", WARNING, STRICT)                                            \
    X(COLLECTIVE_DATATYPE, "GLOBAL:COLLECTIVE:DATATYPE:MISMATCH", ERROR, ALWAYS)             \
    X(COLLECTIVE_CORRUPTED, "GLOBAL:COLLECTIVE:DATA_TRANSMISSION_CORRUPTED", ERROR, ALWAYS)  \
    X(COLLECTIVE_OPERATION, "GLOBAL:COLLECTIVE:OPERATION_MISMATCH", ERROR, ALWAYS)           \
    X(COLLECTIVE_SIZE, "GLOBAL:COLLECTIVE:SIZE_MISMATCH", ERROR, ALWAYS)                     \
    X(COLLECTIVE_REDUCTION, "GLOBAL:COLLECTIVE:REDUCTION_OPERATION_MISMATCH", ERROR, ALWAYS) \
    X(COLLECTIVE_ROOT, "GLOBAL:COLLECTIVE:ROOT_MISMATCH", ERROR, ALWAYS)                     \
    X(COLLECTIVE_PARAMETER, "GLOBAL:COLLECTIVE:INVALID_PARAMETER", ERROR, ALWAYS)            \
    X(COLLECTIVE_COMM_FREE, "GLOBAL:COLLECTIVE:COMM_FREE_MISMATCH", WARNING, ALWAYS)

#define CHECKER_CHECK_ID(id, ...) CHECK_##id,
enum checker_check {
    CHECKER_CHECKS(CHECKER_CHECK_ID) CHECKER_CHECK_COUNT
};
#undef CHECKER_CHECK_ID

struct checker_check_info {
    const char *name;
    enum checker_severity severity;
    enum checker_preset preset;
};

extern const struct checker_check_info checker_checks[CHECKER_CHECK_COUNT];

/* One bit per check. MPI_Init makes it the same on all ranks, before any family is started, and it
 * never changes afterwards: protocols may depend on it. */
extern uint64_t checker_enabled;

#define CHECKER_BIT(check) (UINT64_C(1) << (check))

static inline bool checker_on(enum checker_check check)
{
    return (checker_enabled & CHECKER_BIT(check)) != 0;
}

/* checker_any_on(CHECKER_BIT(a) | CHECKER_BIT(b)) */
static inline bool checker_any_on(uint64_t checks)
{
    return (checker_enabled & checks) != 0;
}

/* The checks whose names match `pattern`, in which * stops at a colon and ** does not. */
uint64_t checker_checks_matching(const char *pattern);

#endif
