/* The table of checks, and which of them are switched on. Uses no MPI type. */
#ifndef VT_CHECKER_ENGINE_CHECKS_H
#define VT_CHECKER_ENGINE_CHECKS_H

#include "util/compiler.h"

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

/* What a check needs the rest of the checker to do. None of it is done unless a check that is on
 * needs it. */
enum checker_need {
    NEED_HEADERS = 1 << 0,    /* a header travels beside each message */
    NEED_AGREEMENT = 1 << 1,  /* the members of a collective call compare their arguments */
    NEED_BLOCKS = 1 << 2,     /* a collective's buffers are looked at, even without an agreement */
    NEED_WAIT_GRAPH = 1 << 3, /* blocked ranks ask one another what they wait for */
    NEED_CLOCKS = 1 << 4,     /* vector clocks */
    NEED_OWNERS = 1 << 5, /* the bytes that MPI owns are listed; an overlap explains changed data */
    NEED_DATA = 1 << 6,   /* buffers are read, under a handler for faults */
    NEED_VARIABLES = 1 << 7,    /* the variable or heap block of each buffer is looked up */
    NEED_WATCHPOINTS = 1 << 8,  /* the program's loads and stores are told from MPI's */
    NEED_WINDOWS = 1 << 9,      /* windows and their epochs are followed */
    NEED_FILES = 1 << 10,       /* open files are followed */
    NEED_NO_REQUESTS = 1 << 11, /* requests are followed for every check that lacks this */
    NEED_NO_HISTORY = 1 << 12   /* it goes on after memory has run out */
};

/* X(id, name, severity, preset, family, needs), in the order of the banner, with the GLOBAL ones
 * last. docs/checks.md explains each one. The interceptor calls checker_<family>_family, which may
 * be new: see family.h. */
#define CHECKER_CHECKS(X)                                                                         \
    X(EXIT_SIGNAL, "LOCAL:EXIT:SIGNAL", FATAL, ALWAYS, signals,                                   \
      NEED_NO_REQUESTS | NEED_NO_HISTORY)                                                         \
    X(EXIT_BEFORE_FINALIZE, "LOCAL:EXIT:BEFORE_MPI_FINALIZE", FATAL, ALWAYS, signals,             \
      NEED_NO_REQUESTS | NEED_NO_HISTORY)                                                         \
    X(CALL_FAILED, "LOCAL:MPI:CALL_FAILED", ERROR, ALWAYS, errors,                                \
      NEED_BLOCKS | NEED_NO_REQUESTS | NEED_NO_HISTORY)                                           \
    X(NOT_PORTABLE, "LOCAL:MPI:NOT_PORTABLE", WARNING, ALWAYS, portability, 0)                    \
    X(THREAD_LEVEL, "LOCAL:THREAD:LEVEL", ERROR, ALWAYS, threading, 0)                            \
    X(THREAD_REGION, "LOCAL:THREAD:PARALLEL_REGION", WARNING, ALWAYS, regions, NEED_NO_REQUESTS)  \
    X(THREAD_UNORDERED, "LOCAL:THREAD:UNORDERED_CALLS", ERROR, STRICT, thread_races, 0)           \
    X(THREAD_BUFFER, "LOCAL:THREAD:BUFFER_RACE", ERROR, STRICT, thread_races,                     \
      NEED_OWNERS | NEED_DATA | NEED_WATCHPOINTS | NEED_WINDOWS)                                  \
    X(MEMORY_OVERLAP, "LOCAL:MEMORY:OVERLAP", WARNING, ALWAYS, memory,                            \
      NEED_BLOCKS | NEED_OWNERS | NEED_WINDOWS | NEED_FILES)                                      \
    X(MEMORY_MODIFICATION, "LOCAL:MEMORY:ILLEGAL_MODIFICATION", ERROR, ALWAYS, memory,            \
      NEED_BLOCKS | NEED_DATA | NEED_WINDOWS | NEED_FILES)                                        \
    X(MEMORY_INACCESSIBLE, "LOCAL:MEMORY:INACCESSIBLE", ERROR, ALWAYS, memory,                    \
      NEED_BLOCKS | NEED_DATA | NEED_FILES)                                                       \
    X(MEMORY_ILLEGAL_ACCESS, "LOCAL:MEMORY:ILLEGAL_ACCESS", ERROR, VALGRIND_OR_STRICT, memory,    \
      NEED_BLOCKS | NEED_OWNERS | NEED_VARIABLES | NEED_WATCHPOINTS | NEED_WINDOWS | NEED_FILES)  \
    X(MEMORY_INITIALIZATION, "LOCAL:MEMORY:INITIALIZATION", ERROR, VALGRIND, memory,              \
      NEED_HEADERS | NEED_FILES)                                                                  \
    X(MEMORY_OUT_OF_BOUNDS, "LOCAL:MEMORY:OUT_OF_BOUNDS", ERROR, ALWAYS, memory,                  \
      NEED_BLOCKS | NEED_OWNERS | NEED_VARIABLES | NEED_WINDOWS | NEED_FILES)                     \
    X(MEMORY_TYPE_MISMATCH, "LOCAL:MEMORY:TYPE_MISMATCH", WARNING, ALWAYS, memory,                \
      NEED_BLOCKS | NEED_VARIABLES | NEED_WINDOWS | NEED_FILES)                                   \
    X(REQUEST_ILLEGAL_CALL, "LOCAL:REQUEST:ILLEGAL_CALL", ERROR, ALWAYS, p2p, 0)                  \
    X(REQUEST_NOT_FREED, "LOCAL:REQUEST:NOT_FREED", WARNING, ALWAYS, p2p, 0)                      \
    X(REQUEST_PREMATURE_FREE, "LOCAL:REQUEST:PREMATURE_FREE", WARNING, ALWAYS, p2p, 0)            \
    X(DATATYPE_NOT_FREED, "LOCAL:DATATYPE:NOT_FREED", WARNING, ALWAYS, types, NEED_NO_REQUESTS)   \
    X(COMM_NOT_FREED, "LOCAL:COMM:NOT_FREED", WARNING, ALWAYS, objects, 0)                        \
    X(GROUP_NOT_FREED, "LOCAL:GROUP:NOT_FREED", WARNING, ALWAYS, objects, 0)                      \
    X(OP_NOT_FREED, "LOCAL:OP:NOT_FREED", WARNING, ALWAYS, objects, 0)                            \
    X(WIN_NOT_FREED, "LOCAL:WIN:NOT_FREED", WARNING, ALWAYS, objects, 0)                          \
    X(FILE_NOT_FREED, "LOCAL:FILE:NOT_FREED", WARNING, ALWAYS, objects, 0)                        \
    X(INFO_NOT_FREED, "LOCAL:INFO:NOT_FREED", WARNING, ALWAYS, objects, 0)                        \
    X(KEYVAL_NOT_FREED, "LOCAL:KEYVAL:NOT_FREED", WARNING, ALWAYS, objects, 0)                    \
    X(BUFFER_INSUFFICIENT, "LOCAL:BUFFER:INSUFFICIENT_BUFFER", WARNING, ALWAYS, time,             \
      NEED_HEADERS | NEED_BLOCKS)                                                                 \
    X(RMA_EPOCH, "LOCAL:RMA:EPOCH", ERROR, ALWAYS, rma, NEED_WINDOWS)                             \
    X(IO_ILLEGAL_CALL, "LOCAL:IO:ILLEGAL_CALL", ERROR, ALWAYS, io, NEED_FILES)                    \
    X(DEADLOCK_HARD, "GLOBAL:DEADLOCK:HARD", FATAL, ALWAYS, deadlock,                             \
      NEED_HEADERS | NEED_WAIT_GRAPH | NEED_WINDOWS | NEED_FILES)                                 \
    X(DEADLOCK_POTENTIAL, "GLOBAL:DEADLOCK:POTENTIAL", WARNING, ALWAYS, p2p,                      \
      NEED_HEADERS | NEED_AGREEMENT | NEED_WAIT_GRAPH | NEED_DATA | NEED_WINDOWS)                 \
    X(DEADLOCK_NO_PROGRESS, "GLOBAL:DEADLOCK:NO_PROGRESS", WARNING, ALWAYS, deadlock,             \
      NEED_HEADERS | NEED_WAIT_GRAPH)                                                             \
    X(MSG_DATATYPE, "GLOBAL:MSG:DATATYPE:MISMATCH", ERROR, ALWAYS, p2p, NEED_HEADERS)             \
    X(MSG_CORRUPTED, "GLOBAL:MSG:DATA_TRANSMISSION_CORRUPTED", ERROR, ALWAYS, p2p,                \
      NEED_HEADERS | NEED_OWNERS | NEED_DATA)                                                     \
    X(MSG_PENDING, "GLOBAL:MSG:PENDING", WARNING, ALWAYS, p2p, NEED_HEADERS)                      \
    X(MSG_RACE, "GLOBAL:MSG:RACE", WARNING, STRICT, p2p,                                          \
      NEED_HEADERS | NEED_AGREEMENT | NEED_CLOCKS | NEED_WINDOWS | NEED_FILES)                    \
    X(RMA_OUT_OF_BOUNDS, "GLOBAL:RMA:OUT_OF_BOUNDS", ERROR, ALWAYS, rma, NEED_WINDOWS)            \
    X(RMA_RACE, "GLOBAL:RMA:RACE", WARNING, STRICT, rma,                                          \
      NEED_HEADERS | NEED_AGREEMENT | NEED_CLOCKS | NEED_DATA | NEED_WATCHPOINTS | NEED_WINDOWS | \
          NEED_FILES)                                                                             \
    X(IO_RACE, "GLOBAL:IO:RACE", WARNING, STRICT, io,                                             \
      NEED_HEADERS | NEED_AGREEMENT | NEED_CLOCKS | NEED_DATA | NEED_WINDOWS | NEED_FILES)        \
    X(COLLECTIVE_DATATYPE, "GLOBAL:COLLECTIVE:DATATYPE:MISMATCH", ERROR, ALWAYS, collective,      \
      NEED_AGREEMENT | NEED_FILES)                                                                \
    X(COLLECTIVE_CORRUPTED, "GLOBAL:COLLECTIVE:DATA_TRANSMISSION_CORRUPTED", ERROR, ALWAYS,       \
      collective, NEED_AGREEMENT | NEED_OWNERS | NEED_DATA | NEED_FILES)                          \
    X(COLLECTIVE_OPERATION, "GLOBAL:COLLECTIVE:OPERATION_MISMATCH", ERROR, ALWAYS, collective,    \
      NEED_AGREEMENT | NEED_FILES)                                                                \
    X(COLLECTIVE_SIZE, "GLOBAL:COLLECTIVE:SIZE_MISMATCH", ERROR, ALWAYS, collective,              \
      NEED_AGREEMENT | NEED_FILES)                                                                \
    X(COLLECTIVE_REDUCTION, "GLOBAL:COLLECTIVE:REDUCTION_OPERATION_MISMATCH", ERROR, ALWAYS,      \
      collective, NEED_AGREEMENT | NEED_FILES)                                                    \
    X(COLLECTIVE_ROOT, "GLOBAL:COLLECTIVE:ROOT_MISMATCH", ERROR, ALWAYS, collective,              \
      NEED_AGREEMENT | NEED_FILES)                                                                \
    X(COLLECTIVE_PARAMETER, "GLOBAL:COLLECTIVE:INVALID_PARAMETER", ERROR, ALWAYS, collective,     \
      NEED_AGREEMENT | NEED_FILES)                                                                \
    X(COLLECTIVE_COMM_FREE, "GLOBAL:COLLECTIVE:COMM_FREE_MISMATCH", WARNING, ALWAYS, collective,  \
      NEED_AGREEMENT | NEED_FILES)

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

static inline bool checker_any_on(uint64_t checks)
{
    return (checker_enabled & checks) != 0;
}

/* The checks whose rows have one of those needs. With a constant argument it is a constant. */
VT_INLINE uint64_t checker_checks_needing(unsigned wanted)
{
#define CHECKER_CHECK_IF_NEEDS(id, name, severity, preset, family, needs) \
    | (uint64_t)(((needs)&wanted) != 0) << CHECK_##id
    return 0 CHECKER_CHECKS(CHECKER_CHECK_IF_NEEDS);
#undef CHECKER_CHECK_IF_NEEDS
}

/* Whether a check that is on has one of them. */
VT_INLINE bool checker_needs(unsigned wanted)
{
    return checker_any_on(checker_checks_needing(wanted));
}

/* The checks whose names match `pattern`, in which * stops at a colon and ** does not. */
uint64_t checker_checks_matching(const char *pattern);

#endif
