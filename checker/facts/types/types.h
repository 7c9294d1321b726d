/* What the checker knows of each MPI datatype. All functions are thread-safe. */
#ifndef VT_CHECKER_FACTS_TYPES_TYPES_H
#define VT_CHECKER_FACTS_TYPES_TYPES_H

#include "checker/engine/family.h"
#include "checker/facts/types/layout.h"
#include "checker/facts/types/signature.h"

/* Follows the calls that make, commit and free datatypes. LOCAL:DATATYPE:NOT_FREED. */
extern const struct checker_family checker_types_family;

enum checker_type_state {
    CHECKER_TYPE_USABLE, /* predefined, committed, or made where we could not see it */
    CHECKER_TYPE_UNCOMMITTED,
    CHECKER_TYPE_FREED
};

/* Calls no MPI function, so any value of `handle` is safe. */
enum checker_type_state checker_type_state(MPI_Datatype handle);

/* How often the program has been given the handle with that key and not freed it; 0 if unknown. */
int64_t checker_type_handle_count(uint64_t key);

/* Copies the call that made the datatype, or that freed it if it is freed. False if unknown. */
struct checker_origin;
bool checker_type_origin(MPI_Datatype handle, struct checker_origin *origin);

struct checker_type {
    struct checker_signature *signature;
    struct checker_layout layout;
    int64_t size;         /* in bytes */
    uint64_t fingerprint; /* a hash of the signature and the layout */
    bool predefined;
    bool padded;                 /* it holds a long double, whose spare bytes MPI need not copy */
    bool displaced;              /* the program has worked out some of its offsets itself */
    _Atomic int64_t sound_count; /* so many items are known not to overlap one another */
    _Atomic int references;
};

/* `handle` must be a valid datatype. The result lasts until the program frees that, unless you
 * hold it. NULL for MPI_DATATYPE_NULL, a freed datatype, or without memory: check nothing then. */
struct checker_type *checker_type_of(MPI_Datatype handle);

/* Both accept NULL. */
void checker_type_hold(struct checker_type *type);
void checker_type_release(struct checker_type *type);

#endif
