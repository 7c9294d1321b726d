/* What the call table says about an MPI function. The generator fills pmpi_functions[]. */
#ifndef VT_PMPI_FUNCTION_H
#define VT_PMPI_FUNCTION_H

#include "pmpi/generated/ids.h"
#include "util/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PMPI_MAX_PARAMS = 13
};

struct pmpi_call;

/* A parameter's value. Handles are stored whole and widened, as PMPI_KEY() does. */
union pmpi_value {
    int64_t integer;
    void *pointer;
    double real;
};

enum pmpi_passing {
    PMPI_BY_VALUE,
    PMPI_IN_ARRAY, /* a pointer to values that MPI reads */
    PMPI_OUT,      /* a pointer to one value that MPI writes */
    PMPI_IN_OUT,   /* a pointer to one value that MPI reads and may change */
    PMPI_OUT_ARRAY /* a pointer to values that MPI writes, or reads and changes */
};

struct pmpi_param {
    const char *name; /* as in the standard */
    uint8_t meaning;  /* enum pmpi_meaning: PMPI_IS_RANK, PMPI_IS_DATATYPE, ... */
    uint8_t passing;  /* enum pmpi_passing */
    uint8_t size;     /* of the argument where it is stored */
    uint16_t offset;  /* in struct pmpi_args */
};

/* The low bits are those of enum stf_operation_flag, so they go into records unchanged. */
enum pmpi_flag {
    PMPI_NONBLOCKING = 1,
    PMPI_SYNCHRONOUS = 2,
    PMPI_BUFFERED = 4,
    PMPI_READY = 8,
    PMPI_PARTITIONED = 16,
    PMPI_COLLECTIVE_IO = 32,
    PMPI_OPERATION_FLAGS = 63,

    PMPI_PERSISTENT = 1 << 6,
    PMPI_LARGE = 1 << 7,       /* a large-count form */
    PMPI_POLL = 1 << 8,        /* returns at once and says whether it found something */
    PMPI_ANYTIME = 1 << 9,     /* legal before MPI_Init and after MPI_Finalize */
    PMPI_NO_CODE = 1 << 10,    /* returns a value, not an error code */
    PMPI_CLOCK = 1 << 11,      /* only reads the time, so it does not end a run of failed polls */
    PMPI_COLLECTIVE = 1 << 12, /* no access, but collective over its file */
    PMPI_SHARED_POINTER = 1 << 13, /* uses the file's shared pointer */
    PMPI_CONVERTS = 1 << 14,       /* turns a handle or a status into a form outside C */
    PMPI_ANY_THREAD = 1 << 15,     /* any thread may call it, whatever the level */
    PMPI_TELLS_NOTHING = 1 << 16,  /* its end cannot show that an operation is complete */
    PMPI_HIDES_ORDER = 1 << 17,    /* from then on, ranks may order their work unseen */
    PMPI_NULL_ALLOWED = 1 << 18,   /* its first handle may be the null one */
    PMPI_FAULT_TOLERANT = 1 << 19, /* members that have failed take no part */
    PMPI_REMOVED = 1 << 20,        /* is no longer in the standard */
};

struct pmpi_function {
    const char *name;
    uint16_t id;     /* enum pmpi_id: PMPI_ID_MPI_Send_c */
    uint16_t base;   /* the id of the form with int counts: PMPI_ID_MPI_Send */
    uint8_t family;  /* enum pmpi_family: PMPI_FAMILY_send, ... */
    uint8_t subtype; /* within the family: a collective's enum stf_pattern, ... */
    uint8_t does;    /* enum pmpi_action: PMPI_DOES_seek, ... */
    uint8_t param_count;
    uint32_t flags;
    uint16_t related; /* the id that see= names, else its own */
    uint64_t fields;  /* which of struct pmpi_args are set */
    const struct pmpi_param *params;
    int (*trace)(struct pmpi_call *call); /* the family's code */
    int (*forward)(struct pmpi_call *call);
};

/* The position of the first parameter with that meaning, which the function must have. */
static inline int pmpi_position_of(const struct pmpi_function *function, enum pmpi_meaning meaning)
{
    int position = 0;
    while (function->params[position].meaning != meaning)
        position++;
    return position;
}

/* Indexed by enum pmpi_id. NULL for a function that this MPI lacks. */
extern const struct pmpi_function *const pmpi_functions[PMPI_FUNCTION_COUNT];

#endif
